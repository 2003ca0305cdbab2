//! Adds an element to a list in a manifest.

use super::outside::Request;
use super::step::{Step, grouped};
use crate::Error;
use crate::side::{Side, Site};
use crate::sides::Sides;
use crate::syntax::{Entry, Item, places_among_tables, places_in_brackets};
use crate::template::Input;
use crate::text::newline;

/// How a side writes a list.
#[derive(PartialEq, Eq)]
enum Form {
    Absent,
    /// The brackets open at this offset of the file.
    Brackets(usize),
    Tables,
    /// It comes from another template, or from an expression on this line.
    Outside(Option<usize>),
    /// The key, on this line, is not a list.
    Wrong(usize),
}

fn form(side: &Side, key: &str) -> Form {
    let Some(list) = side.find(key) else {
        return if side.values.partial { Form::Outside(None) } else { Form::Absent };
    };
    match list {
        _ if list.is_bracketed() => Form::Brackets(side.rendering.source_near(list.value.start)),
        Entry { item: Item::Implied, .. } if !side.list(key).is_empty() => Form::Tables,
        _ if matches!(side.site(list), Site::Outside(_)) => Form::Outside(Some(side.line(list))),
        _ => Form::Wrong(side.line(list)),
    }
}

/// Adds an element to the list `key` on the sides `lacking` it. Its `fields` have their values as
/// they stand in a file. Between brackets, a lone field is written as just its value.
pub fn add(
    step: &mut Step,
    sides: &Sides,
    lacking: &[usize],
    key: &str,
    fields: &[(&str, String)],
) -> Result<(), Error> {
    let lines: Vec<_> = fields.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    let element = match fields {
        [(_, value)] => value.clone(),
        _ => format!("{{ {} }}", lines.join(", ")),
    };
    for (form, members) in grouped(sides, lacking, |side| form(side, key)) {
        match form {
            Form::Absent => step.add(sides, &members, key, &format!("[{element}]"))?,
            Form::Brackets(_) => step.insert(sides, &members, key, &element, |side| {
                let list = side.find(key).filter(|list| list.is_bracketed());
                list.map_or(Vec::new(), |list| places_in_brackets(&side.rendering.text, list))
            })?,
            Form::Tables => {
                let table = lines.join(newline(&sides.source, 0));
                step.insert(sides, &members, key, &table, |side| {
                    places_among_tables(&side.rendering.text, &side.entries, key)
                })?;
            }
            Form::Outside(line) => {
                let literal = format!("[{element}, ...]");
                step.requests.push(Request::text(Input::Expression, key, line, "", &literal));
            }
            Form::Wrong(line) => {
                let cause = format!("`{key}` is not a list; make it one");
                return Err(Error::Unsafe { line: Some(line), cause });
            }
        }
    }
    Ok(())
}
