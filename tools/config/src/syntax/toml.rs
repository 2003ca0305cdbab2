//! TOML. An array is one entry, but an array of tables is an entry for each table.

use std::ops::Range;

use toml_edit::{Document, TableLike, Value};

use super::{Entry, Fault, Item, Place, below, child, neighbours, scope_of};
use crate::text::{indentation, line_end, newline};

pub fn read(text: &str) -> Result<Vec<Entry>, Fault> {
    let document = Document::parse(text).map_err(|error| {
        Fault::new(error.span().unwrap_or_default().start, format!("bad TOML: {}", error.message()))
    })?;
    let mut reader = Reader { text, entries: Vec::new() };
    reader.table(document.as_table(), "", 0)?;
    Ok(reader.entries)
}

struct Reader<'a> {
    text: &'a str,
    entries: Vec<Entry>,
}

impl Reader<'_> {
    fn table(&mut self, table: &dyn TableLike, path: &str, scope: usize) -> Result<(), Fault> {
        for (name, node) in table.iter() {
            let key = child(path, name);
            let name = table.key(name).and_then(toml_edit::Key::span).unwrap_or_default();
            let span = node.span().unwrap_or(name.clone());
            let item = self.item(node, span.clone());
            let inner = if item == Item::Implied { scope } else { key.len() };
            self.entries.push(Entry::new(key.clone(), item, scope, name.clone(), span)?);
            if let Some(table) = node.as_table_like() {
                self.table(table, &key, inner)?;
            }
            for (index, table) in node.as_array_of_tables().into_iter().flatten().enumerate() {
                let key = format!("{key}[{index}]");
                let span = table.span().unwrap_or_default();
                self.entries.push(Entry::new(
                    key.clone(),
                    Item::Header,
                    scope,
                    name.clone(),
                    span,
                )?);
                self.table(table, &key, key.len())?;
            }
        }
        Ok(())
    }

    fn item(&self, node: &toml_edit::Item, span: Range<usize>) -> Item {
        match node.as_value() {
            Some(Value::String(text)) => Item::Text(text.value().clone()),
            Some(Value::Integer(number)) if *number.value() >= 0 => {
                Item::Integer(number.value().unsigned_abs())
            }
            Some(Value::Boolean(flag)) => Item::Flag(*flag.value()),
            Some(Value::InlineTable(table)) if table.is_dotted() => Item::Implied,
            Some(Value::InlineTable(_)) => Item::Enclosed,
            Some(_) => Item::Other(self.text[span].to_owned()),
            None => match node.as_table() {
                Some(table) if !table.is_implicit() && !table.is_dotted() => Item::Header,
                _ => Item::Implied,
            },
        }
    }
}

/// TOML lets a dotted key stand only under the innermost header or braces that are on its path.
pub fn places(text: &str, entries: &[Entry], key: &str) -> Vec<Place> {
    let scope = scope_of(entries, key);
    let path = scope.map_or("", |scope| &scope.key);
    let assignment = format!("{} = ", below(key, path).unwrap_or(key));
    let neighbours = neighbours(entries, path, key);
    let next_line = |entry: &Entry| {
        let (newline, indentation) =
            (newline(text, entry.end), indentation(text, entry.name.start));
        Place::new(line_end(text, entry.end), format!("{newline}{indentation}{assignment}"), "")
    };
    match scope {
        Some(braces) if braces.item == Item::Enclosed => vec![match neighbours.first() {
            Some(neighbour) => Place::new(neighbour.end, format!(", {assignment}"), ""),
            None => Place::new(braces.value.start + 1, assignment, ""),
        }],
        Some(header) => neighbours.into_iter().chain([header]).map(next_line).collect(),
        None => {
            let mut places: Vec<_> = neighbours.into_iter().map(next_line).collect();
            // A file with headers and nothing above them gets one more header.
            if places.is_empty() && !entries.is_empty() {
                places
                    .extend(key.split_once('.').map(|(table, name)| new_table(text, table, name)));
            }
            places.push(Place::new(0, assignment, newline(text, 0)));
            places
        }
    }
}

/// Like [`places`], but a table that does not exist yet gets a header at the end of the file.
/// There is no place if the outermost table is missing too, as it is in a Cargo workspace's root.
pub fn places_under_header(text: &str, entries: &[Entry], key: &str) -> Vec<Place> {
    let (table, name) = key.rsplit_once('.').unwrap_or_default();
    let in_braces = scope_of(entries, key).is_some_and(|scope| scope.item == Item::Enclosed);
    if in_braces || entries.iter().any(|entry| entry.key == table) {
        return places(text, entries, key);
    }
    let place = new_table(text, table, name);
    Vec::from_iter(entries.iter().any(|entry| below(key, &entry.key).is_some()).then_some(place))
}

fn new_table(text: &str, table: &str, name: &str) -> Place {
    let end = line_end(text, text.trim_end().len());
    let newline = newline(text, end);
    Place::new(end, format!("{newline}{newline}[{table}]{newline}{name} = "), "")
}
