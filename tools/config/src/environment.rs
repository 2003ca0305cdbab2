//! The environment variables that a config gives its program. Three runtimes have a place for them:
//!
//! | Runtime | Form |
//! |---|---|
//! | Gramine | `loader.env.NAME = "value"`, `{ value = "value" }` or `{ passthrough = true }` |
//! | Occlum | `"env": { "default": ["NAME=value"] }` |
//! | EGo | `"env": [{ "name": "NAME", "value": "value", "fromHost": false }]` |

use std::collections::HashSet;

use crate::Runtime;
use crate::side::Side;
use crate::sides::Sides;
use crate::syntax::{Entry, Item, below, child};

/// One variable of a side.
pub struct Variable<'a> {
    pub name: &'a str,
    /// `None` if the file leaves it to the host.
    pub value: Option<&'a str>,
    /// The entry that holds the value, or else one that declares the variable.
    pub entry: &'a Entry,
}

/// How a file states a variable.
pub struct Spelling {
    /// The text that an existing entry must hold.
    pub text: String,
    /// The key of a new entry.
    pub key: String,
    /// The value of a new entry, as it stands in the file.
    pub literal: String,
}

pub fn variables(runtime: Runtime, side: &Side) -> Vec<Variable<'_>> {
    let entries = side.entries.iter();
    match runtime {
        Runtime::Gramine => entries.filter_map(gramine).collect(),
        Runtime::Occlum => entries.filter_map(occlum).collect(),
        Runtime::Ego => {
            side.entries.split(|entry| entry.scope == "env".len()).filter_map(ego).collect()
        }
        _ => Vec::new(),
    }
}

fn gramine(entry: &Entry) -> Option<Variable<'_>> {
    let rest = below(&entry.key, "loader.env")?;
    let (name, value) = match rest.split_once('.') {
        None => (rest, Some(entry.item.text()?)),
        Some((name, "value")) => (name, Some(entry.item.text()?)),
        Some((name, "passthrough")) => (name, None),
        Some(_) => return None,
    };
    Some(Variable { name, value, entry }).filter(|_| !name.starts_with('"'))
}

fn occlum(entry: &Entry) -> Option<Variable<'_>> {
    below(&entry.key, "env.default")?;
    let (name, value) = entry.item.text()?.split_once('=')?;
    Some(Variable { name, value: Some(value), entry })
}

/// Reads the `fields` that follow one element of the list.
fn ego(fields: &[Entry]) -> Option<Variable<'_>> {
    let field = |name| {
        fields.iter().rfind(|entry| entry.key.starts_with("env[") && entry.key.ends_with(name))
    };
    let named = field("].name")?;
    let from_host = field("].fromhost").filter(|entry| entry.item == Item::Flag(true));
    let value = field("].value").filter(|_| from_host.is_none());
    Some(Variable {
        name: named.item.text()?,
        value: value.and_then(|entry| entry.item.text()),
        entry: value.unwrap_or(named),
    })
}

/// The variables that every side sets to the same text, with no Jinja left in it.
pub fn literals(sides: &Sides) -> Vec<(String, String)> {
    let of = |side| {
        variables(sides.runtime, side).into_iter().filter_map(
            move |Variable { name, value, entry }| {
                let plain = side.is_known(&entry.name)
                    && side.is_known(&entry.value)
                    && !side.written(entry).contains("{{");
                Some((name, value?)).filter(|_| plain || sides.runtime != Runtime::Gramine)
            },
        )
    };
    let mut common: Vec<_> = of(&sides.all[0]).collect();
    for side in &sides.all[1..] {
        let here: HashSet<_> = of(side).collect();
        common.retain(|variable| here.contains(variable));
    }
    common.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// How to set `name` on this side. `None` if the runtime has no place for variables.
pub fn spell(runtime: Runtime, side: &Side, name: &str, value: &str) -> Option<Spelling> {
    let next_in = |list: &str| {
        let elements = side.entries.iter().filter(|entry| entry.scope == list.len());
        format!("{list}[{}]", elements.filter(|entry| below(&entry.key, list).is_some()).count())
    };
    let quote = |text: &str| quote(runtime, text);
    let text = if runtime == Runtime::Occlum { format!("{name}={value}") } else { value.into() };
    let (key, literal) = match runtime {
        Runtime::Gramine => (child("loader.env", name), quote(&text)),
        Runtime::Occlum => (next_in("env.default"), quote(&text)),
        Runtime::Ego => (
            next_in("env"),
            format!("{{ \"name\": {}, \"value\": {} }}", quote(name), quote(value)),
        ),
        _ => return None,
    };
    Some(Spelling { text, key, literal })
}

/// `text` as a string of JSON or TOML. In a template, it has no brace that could open a tag.
pub fn quote(runtime: Runtime, text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    match runtime {
        Runtime::Gramine => json.replace('{', "\\u007B").replace('\x7f', "\\u007F"),
        _ => json,
    }
}
