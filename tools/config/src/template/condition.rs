//! The tests that a template makes on values from outside.

/// A test with no `and`, `or` or `not` in it, such as `env.get('EDMM', '0') == '1'`.
#[derive(Clone, Debug)]
pub struct Condition {
    /// What is tested, in a form that does not depend on spelling.
    pub(super) subject: String,
    /// The constant that the subject is compared with. Without one, the test is for truth.
    pub(super) equals: Option<String>,
    /// The test in Jinja.
    pub(super) text: String,
    /// The same for its opposite.
    pub(super) negation: String,
    /// It uses no name that the template binds, so it means the same everywhere in the file.
    pub portable: bool,
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        self.subject == other.subject && self.equals == other.equals
    }
}

impl Condition {
    /// Whether the two cannot both hold.
    pub fn excludes(&self, other: &Self) -> bool {
        self.subject == other.subject
            && self.equals.as_ref().zip(other.equals.as_ref()).is_some_and(|(a, b)| a != b)
    }

    /// Jinja that is true when the condition `holds`, or when it does not.
    pub fn text(&self, holds: bool) -> &str {
        if holds { &self.text } else { &self.negation }
    }
}

/// The conditions that are taken to hold. All others are taken not to.
#[derive(Clone, Debug, Default)]
pub struct Assumptions(Vec<Condition>);

impl Assumptions {
    pub fn holds(&self, condition: &Condition) -> bool {
        self.0.contains(condition)
    }

    /// These and `condition`, less any that it excludes.
    pub fn and(&self, condition: &Condition) -> Self {
        let kept = self.0.iter().filter(|old| *old != condition && !old.excludes(condition));
        Self(kept.chain([condition]).cloned().collect())
    }

    pub fn conditions(&self) -> &[Condition] {
        &self.0
    }
}

impl PartialEq for Assumptions {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.0.iter().all(|condition| other.holds(condition))
    }
}
