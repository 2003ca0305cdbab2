//! TOML's lists, between brackets or as tables under `[[key]]` headers.

use std::ops::Range;

use toml_edit::{Document, Value};

use super::{Entry, Item, Place, below, child};
use crate::text::{indentation, line_end, newline};

/// Makes a value a document of its own, which keeps its spans.
const STAND_IN: &str = "a=";

/// One element of a list.
pub struct Element {
    key: String,
    /// The element itself if it is a string, and else its fields that are.
    pub strings: Vec<Entry>,
}

impl Element {
    /// The string `name`, and its entry. An element that is itself a string has the empty name.
    pub fn field(&self, name: &str) -> Option<(&str, &Entry)> {
        let is_named = |entry: &&Entry| below(&entry.key, &self.key).unwrap_or_default() == name;
        let entry = self.strings.iter().find(is_named)?;
        Some((entry.item.text()?, entry))
    }
}

/// The elements of the list `key`, in order.
pub fn elements(entries: &[Entry], key: &str) -> Vec<Element> {
    if let Some(list) = entries.iter().find(|entry| entry.key == key && entry.is_bracketed()) {
        return bracketed(list).unwrap_or_default();
    }
    let element = |table: &[Entry]| Element {
        key: table[0].key.clone(),
        strings: table.iter().filter(|entry| entry.item.text().is_some()).cloned().collect(),
    };
    tables(entries, key).map(element).collect()
}

fn bracketed(list: &Entry) -> Option<Vec<Element>> {
    let Item::Other(written) = &list.item else { return None };
    let document = Document::parse([STAND_IN, written].concat()).ok()?;
    let string = |key: String, value: &Value| {
        let in_file = |at| list.value.start + at - STAND_IN.len();
        let span = value.span().map(|Range { start, end }| in_file(start)..in_file(end))?;
        Entry::new(key, Item::Text(value.as_str()?.into()), 0, span.clone(), span).ok()
    };
    let element = |(index, value): (usize, &Value)| {
        let key = format!("{}[{index}]", list.key);
        let fields = value.as_inline_table().into_iter().flatten();
        let fields = fields.filter_map(|(name, field)| string(child(&key, name), field));
        Element { strings: fields.chain(string(key.clone(), value)).collect(), key }
    };
    Some(document.as_table().iter().next()?.1.as_array()?.iter().enumerate().map(element).collect())
}

/// Each `[[key]]` header, with the entries under it.
fn tables<'a>(entries: &'a [Entry], key: &'a str) -> impl Iterator<Item = &'a [Entry]> {
    let is_header = move |entry: &Entry| {
        entry.item == Item::Header
            && below(&entry.key, key)
                .is_some_and(|rest| rest.starts_with('[') && !rest.contains('.'))
    };
    (0..entries.len()).filter(move |&at| is_header(&entries[at])).map(move |at| {
        let inside = |entry: &&Entry| below(&entry.key, &entries[at].key).is_some();
        &entries[at..=at + entries[at + 1..].iter().take_while(inside).count()]
    })
}

/// Where an element may go in `list`, which is between brackets. It goes first, because that place
/// is before every condition and loop in the list, and needs no comma from a neighbour.
pub fn places_in_brackets(text: &str, list: &Entry) -> Vec<Place> {
    let open = list.value.start;
    let place = |range: Range<usize>, gap: &str, after: &str| Place {
        before: [&text[range.clone()], gap].concat(),
        after: after.into(),
        range,
    };
    let end = line_end(text, open);
    let rest = text[open + 1..end].trim_start();
    let mut places = Vec::new();
    if rest.is_empty() || rest.starts_with('#') {
        let next = text.len() - text[end..].trim_start().len();
        let deeper = if text[next..].starts_with(']') { "  " } else { "" };
        let gap = [newline(text, end), indentation(text, next), deeper].concat();
        places.push(place(open..end, &gap, ","));
    } else if rest.starts_with(']') {
        places.push(place(open..open + 1, "", ""));
    }
    places.push(place(open..open + 1, "", ", "));
    places
}

/// Where the fields of another `[[key]]` table may go: after each of the others, from the last.
pub fn places_among_tables(text: &str, entries: &[Entry], key: &str) -> Vec<Place> {
    let ends = tables(entries, key).filter_map(|table| table.iter().map(|entry| entry.end).max());
    let mut ends: Vec<_> = ends.collect();
    ends.reverse();
    ends.extend(ends.first().map(|_| text.trim_end().len()));
    let after = |end| {
        let newline = newline(text, end);
        Place::new(line_end(text, end), format!("{newline}{newline}[[{key}]]{newline}"), "")
    };
    ends.into_iter().map(after).collect()
}
