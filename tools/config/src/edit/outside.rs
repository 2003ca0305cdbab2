//! What to pass in when a value comes from outside the file.

use std::fmt;

use super::Proposal;
use super::step::Step;
use crate::Runtime;
use crate::environment::quote;
use crate::sides::Sides;
use crate::template::Input;

/// A value for the user to supply. It prints as a sentence.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Outside {
    /// How it reaches the config.
    pub route: Route,
    /// What to pass. It is quoted for a POSIX shell unless the route is [`Route::Elsewhere`].
    pub argument: String,
    /// The line that takes the value, if one does.
    pub line: Option<usize>,
}

/// How a value reaches a config from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    /// An argument of `gramine-manifest`: `-Dname=value`.
    Define,
    /// The environment of `gramine-manifest`: `NAME=value`.
    Environment,
    /// A variable that the build substitutes: `NAME=value`.
    Build,
    /// The environment of the host that starts the enclave: `NAME=value`.
    Host,
    /// A command for scripts that generate `Occlum.json` anew: `jq 'filter' Occlum.json`.
    Jq,
    /// A parent template or an expression that only its owner can change: `key = value`.
    Elsewhere,
}

impl fmt::Display for Outside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice = match self.route {
            Route::Define => "Pass this to gramine-manifest",
            Route::Environment => "Set this in the environment of gramine-manifest",
            Route::Build => "Set this variable of the build",
            Route::Host => "Set this on the host that starts the enclave",
            Route::Jq => "If a script generates Occlum.json, an edit is lost; filter it there",
            Route::Elsewhere if self.line.is_some() => "Make the expression in the file give",
            Route::Elsewhere => "Set this in the template that this one extends or includes",
        };
        write!(f, "{advice}: {}", self.argument)
    }
}

/// A goal's need for a value from outside.
pub struct Request {
    pub input: Input,
    pub key: String,
    pub line: Option<usize>,
    /// When two keys take the same input, the larger number serves both.
    pub number: u64,
    /// The value without quotes.
    pub bare: String,
    /// The value as it would stand in the file.
    pub literal: String,
}

pub fn gather(sides: &Sides, proposal: &Proposal, steps: &[Step]) -> Vec<Outside> {
    let mut requests: Vec<&Request> = Vec::new();
    for new in steps.iter().flat_map(|step| &step.requests) {
        let same = |old: &Request| {
            old.input == new.input && (new.input != Input::Expression || old.key == new.key)
        };
        match requests.iter_mut().find(|old| same(old)) {
            Some(old) if old.number < new.number => *old = new,
            Some(_) => {}
            None => requests.push(new),
        }
    }
    let jq = (sides.runtime == Runtime::Occlum).then(|| jq(sides, proposal));
    requests.into_iter().map(Request::answer).chain(jq).collect()
}

impl Request {
    /// A request for a value that is not a number.
    pub fn text(input: Input, key: &str, line: Option<usize>, bare: &str, literal: &str) -> Self {
        Self { input, key: key.into(), line, number: 0, bare: bare.into(), literal: literal.into() }
    }

    fn answer(&self) -> Outside {
        let assign = |name| format!("{}={}", shell(name), shell(&self.bare));
        let (route, argument) = match &self.input {
            Input::Define(name) => (Route::Define, format!("-D{}", assign(name))),
            Input::Environment(name) => (Route::Environment, assign(name)),
            Input::Build(name) => (Route::Build, assign(name)),
            Input::Host(name) => (Route::Host, assign(name)),
            Input::Expression => (Route::Elsewhere, format!("{} = {}", self.key, self.literal)),
        };
        Outside { route, argument, line: self.line }
    }
}

/// Sets every value, changed or not, because the generated file may differ from this one.
fn jq(sides: &Sides, proposal: &Proposal) -> Outside {
    let file = &sides.all[0].values;
    let wants = sides.runtime.dialect().wants(&proposal.recommended(sides), file);
    let settings = (wants.iter().filter(|want| !want.implied || file.has(want.key)))
        .map(|want| format!(".{} = {}", want.key.name, want.key.notation.literal(want.number)));
    let variables = proposal.environment.iter().map(|(name, value)| {
        let [prefix, variable] =
            ["", value].map(|value| quote(sides.runtime, &format!("{name}={value}")));
        format!(".env.default |= [(.[]? | select(startswith({prefix}) | not)), {variable}]")
    });
    let filter = settings.chain(variables).collect::<Vec<_>>().join(" | ");
    Outside { route: Route::Jq, argument: format!("jq {} Occlum.json", shell(&filter)), line: None }
}

/// No quoting can carry a NUL, but a variable that holds one has been refused by now.
fn shell(word: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into()
}
