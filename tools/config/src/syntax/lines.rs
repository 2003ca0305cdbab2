//! `Key=Value` lines, as `oesign` reads them. A `#` starts a comment only at the start of a line.

use super::{Entry, Fault, Item, Place, child, neighbours};
use crate::text::{indentation, line_end, newline, range_of};

const SEPARATORS: [char; 3] = ['=', ' ', '\t'];

pub fn read(text: &str) -> Result<Vec<Entry>, Fault> {
    let entry = |line: &str| {
        let (name, rest) = line.split_once(SEPARATORS).unwrap_or_default();
        let value = rest.trim_start_matches(SEPARATORS);
        if name.is_empty() || value.is_empty() {
            return Err(Fault::new(range_of(text, line).start, "expected Key=Value"));
        }
        // A comment after the value makes it one that `oesign` refuses, but must survive an edit.
        let word = value.split('#').next().unwrap_or(value).trim_end();
        let item = Item::Text(value.into());
        Entry::new(child("", name), item, 0, range_of(text, name), range_of(text, word))
    };
    let lines = text.lines().map(|line| line.trim_matches([' ', '\t']));
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(entry).collect()
}

pub fn place(text: &str, entries: &[Entry], key: &str) -> Place {
    let Some(neighbour) = neighbours(entries, "", key).first().copied() else {
        let newline = newline(text, 0);
        return if text.is_empty() || text.ends_with('\n') {
            Place::new(text.len(), format!("{key}="), newline)
        } else {
            Place::new(text.len(), format!("{newline}{key}="), "")
        };
    };
    let Entry { name, value, .. } = neighbour;
    let separator = if &text[name.end..value.start] == " = " { " = " } else { "=" };
    let before = [newline(text, value.end), indentation(text, name.start), key, separator].concat();
    Place::new(line_end(text, value.end), before, "")
}
