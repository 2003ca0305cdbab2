//! Strict JSON, with an object at the root.

use std::ops::Range;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde::de::IgnoredAny;

use super::{Entry, Fault, Item, Place, below, child, neighbours, scope_of};
use crate::text::{indentation, line_before, newline};

/// `serde_json`, which Occlum uses too, decides what is JSON. The lenient parser only adds spans.
pub fn read(text: &str) -> Result<Vec<Entry>, Fault> {
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| {
        let earlier = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        Fault::new(earlier.map(str::len).sum(), format!("bad JSON: {cause}"))
    })?;
    let parsed = parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default())
        .map_err(|error| Fault::new(error.range().start, format!("bad JSON: {}", error.kind())))?;
    let Some(root @ Value::Object(_)) = parsed.value else {
        return Err(Fault::new(0, "expected a JSON object"));
    };
    let mut reader = Reader { text, entries: Vec::new() };
    reader.value(&root, "", 0, span(&root))?;
    Ok(reader.entries)
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

struct Reader<'a> {
    text: &'a str,
    entries: Vec<Entry>,
}

impl Reader<'_> {
    fn value(
        &mut self,
        node: &Value,
        key: &str,
        scope: usize,
        name: Range<usize>,
    ) -> Result<(), Fault> {
        let written = &self.text[span(node)];
        let item = match node {
            Value::StringLit(text) => Item::Text(text.value.to_string()),
            Value::BooleanLit(flag) => Item::Flag(flag.value),
            Value::Object(_) | Value::Array(_) => Item::Enclosed,
            _ => written.parse().map_or_else(|_| Item::Other(written.into()), Item::Integer),
        };
        self.entries.push(Entry::new(key.into(), item, scope, name, span(node))?);
        for member in node.as_object().iter().flat_map(|object| &object.properties) {
            let inner = child(key, member.name.as_str());
            self.value(&member.value, &inner, key.len(), span(&member.name))?;
        }
        for (index, element) in node.as_array().iter().flat_map(|list| &list.elements).enumerate() {
            self.value(element, &format!("{key}[{index}]"), key.len(), span(element))?;
        }
        Ok(())
    }
}

/// Makes the objects and lists on the way to `key`, in place of a `null` if there is one.
/// There is no place if any other value is in the way.
pub fn place(text: &str, entries: &[Entry], key: &str) -> Option<Place> {
    let scope = scope_of(entries, key)?;
    let rest = below(key, &scope.key)?;
    if rest.starts_with('[') != text[scope.value.clone()].starts_with('[') {
        return None;
    }
    let neighbours = neighbours(entries, &scope.key, key);
    let layout = Layout::new(text, entries, neighbours.first().copied());
    if let Some(obstacle) = neighbours.iter().find(|entry| below(key, &entry.key).is_some()) {
        let (before, after) = layout.container(below(key, &obstacle.key)?);
        let place = Place { range: obstacle.value.clone(), before, after };
        return (obstacle.item == Item::Other("null".into())).then_some(place);
    }
    let (before, after) = layout.member(rest);
    Some(match neighbours.first() {
        Some(neighbour) => Place::new(neighbour.end, format!(",{}{before}", layout.gap), after),
        None => Place::new(scope.value.start + 1, before, after),
    })
}

/// The white space around new members.
struct Layout<'a> {
    /// What separates members: a space, or a new line and its indentation.
    gap: String,
    /// What each level of nesting adds to that.
    step: &'a str,
}

impl<'a> Layout<'a> {
    fn new(text: &'a str, entries: &[Entry], neighbour: Option<&Entry>) -> Self {
        match neighbour.map(|neighbour| neighbour.name.start) {
            Some(at) if line_before(text, at).trim().is_empty() => Self {
                gap: [newline(text, at), indentation(text, at)].concat(),
                step: indentation(text, entries[1].name.start),
            },
            _ => Self { gap: " ".into(), step: "" },
        }
    }

    /// The text before and after a value at `path`, as a member of an existing container.
    fn member(&self, path: &str) -> (String, String) {
        if path.starts_with('[') {
            return Default::default();
        }
        let (name, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
        let (before, after) = match rest {
            "" => Default::default(),
            _ => self.container(rest.trim_start_matches('.')),
        };
        (format!("\"{name}\": {before}"), after)
    }

    /// The same, with a new container around it.
    fn container(&self, path: &str) -> (String, String) {
        let (open, close) = if path.starts_with('[') { ('[', ']') } else { ('{', '}') };
        let inner = Self { gap: self.gap.clone() + self.step, step: self.step };
        let (before, after) = inner.member(path);
        (format!("{open}{}{before}", inner.gap), format!("{after}{}{close}", self.gap))
    }
}
