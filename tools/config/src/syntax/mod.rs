//! The file formats. Each reads text into a flat list of entries that know where they stand, and
//! says where a new entry may go. None writes a file out again, so an edit is always a splice.

mod json;
mod lines;
mod list;
mod snippet;
mod toml;
mod xml;

use std::cmp::Reverse;
use std::ops::Range;

pub use self::list::{Element, elements, places_among_tables, places_in_brackets};

/// Every entry holds its whole key, so this bounds both nesting and memory.
const LONGEST_KEY: usize = 256;

/// The format of a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// TOML that comes out of a Jinja template. New keys are dotted.
    Manifest,
    /// TOML in which new keys go under a header of their own.
    Cargo,
    /// Strict JSON.
    Json,
    /// The children of `<EnclaveConfiguration>`.
    Xml,
    /// `Key=Value` lines.
    Lines,
}

impl Syntax {
    /// The entries of `text`. A table comes just before its contents.
    pub fn read(self, text: &str) -> Result<Vec<Entry>, Fault> {
        match self {
            Self::Manifest | Self::Cargo => toml::read(text),
            Self::Json => json::read(text),
            Self::Xml => xml::read(text),
            Self::Lines => lines::read(text),
        }
    }

    /// The places where `key`, which `entries` lack, may be added. The most natural comes first.
    pub fn places(self, text: &str, entries: &[Entry], key: &str) -> Vec<Place> {
        match self {
            Self::Manifest => toml::places(text, entries, key),
            Self::Cargo => toml::places_under_header(text, entries, key),
            Self::Json => Vec::from_iter(json::place(text, entries, key)),
            Self::Xml => Vec::from_iter(xml::place(text, entries, key)),
            Self::Lines => vec![lines::place(text, entries, key)],
        }
    }
}

/// One key and its value.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The path from the root, such as `env.default[0]`. The root itself is the empty key.
    pub key: String,
    pub item: Item,
    /// The length of the key of the header, braces or brackets that the entry stands under.
    pub scope: usize,
    /// The last part of the key, as written.
    pub name: Range<usize>,
    /// The value as written, with its quotes.
    pub value: Range<usize>,
    /// Where the entry ends, after any closing tag.
    pub end: usize,
}

/// A value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// A string. Formats without types have nothing else.
    Text(String),
    /// An integer that is not negative.
    Integer(u64),
    Flag(bool),
    /// Any other value without entries of its own, as written.
    Other(String),
    /// A table or list between braces or brackets, or an element with children.
    Enclosed,
    /// A TOML table with a header. Its span is that of the header.
    Header,
    /// A TOML table that exists only as a part of longer keys.
    Implied,
}

impl Item {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn has_entries(&self) -> bool {
        matches!(self, Self::Enclosed | Self::Header | Self::Implied)
    }
}

/// Where and how to add an entry: `before`, the value and `after` take the place of `range`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub range: Range<usize>,
    pub before: String,
    pub after: String,
}

impl Place {
    pub fn new(at: usize, before: String, after: impl Into<String>) -> Self {
        Self { range: at..at, before, after: after.into() }
    }
}

/// Why a text cannot be read, and the offset of the fault.
#[derive(Debug)]
pub struct Fault {
    pub at: usize,
    pub cause: String,
}

impl Fault {
    fn new(at: usize, cause: impl Into<String>) -> Self {
        Self { at, cause: cause.into() }
    }
}

impl Entry {
    /// Whether it is a TOML list between brackets.
    pub fn is_bracketed(&self) -> bool {
        matches!(&self.item, Item::Other(written) if written.starts_with('['))
    }

    fn new(
        key: String,
        item: Item,
        scope: usize,
        name: Range<usize>,
        value: Range<usize>,
    ) -> Result<Self, Fault> {
        if key.len() > LONGEST_KEY {
            let cause =
                format!("the key, with its tables, is past the limit of {LONGEST_KEY} bytes");
            return Err(Fault::new(name.start, cause));
        }
        Ok(Self { key, item, scope, name, end: value.end, value })
    }
}

/// The key of `name` in `table`. An unusual name is quoted, so that its dots are not separators.
pub fn child(table: &str, name: &str) -> String {
    let bare = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let dot = if table.is_empty() { "" } else { "." };
    if !name.is_empty() && name.chars().all(bare) {
        format!("{table}{dot}{name}")
    } else {
        format!("{table}{dot}{name:?}")
    }
}

/// The rest of `key`, if it is nested in `table`.
pub fn below<'a>(key: &'a str, table: &str) -> Option<&'a str> {
    let rest = key.strip_prefix(table).filter(|rest| !rest.is_empty())?;
    if table.is_empty() || rest.starts_with('[') { Some(rest) } else { rest.strip_prefix('.') }
}

/// Whether `key` is `table`, or is nested in it.
pub fn within(key: &str, table: &str) -> bool {
    key == table || below(key, table).is_some()
}

/// The innermost header, braces or brackets that `key` belongs under.
fn scope_of<'a>(entries: &'a [Entry], key: &str) -> Option<&'a Entry> {
    let opens = |entry: &&Entry| matches!(entry.item, Item::Enclosed | Item::Header);
    entries.iter().filter(opens).rfind(|entry| below(key, &entry.key).is_some())
}

/// The entries directly under `scope`, starting with the one that `key` would best follow: a plain
/// value in the same table, with a similar name, late in the file.
fn neighbours<'a>(entries: &'a [Entry], scope: &str, key: &str) -> Vec<&'a Entry> {
    let mut found: Vec<_> = (entries.iter())
        .filter(|entry| !matches!(entry.item, Item::Header | Item::Implied))
        .filter(|entry| entry.scope == scope.len() && below(&entry.key, scope).is_some())
        .collect();
    found.sort_by_cached_key(|entry| {
        let common = entry.key.bytes().zip(key.bytes()).take_while(|(a, b)| a == b);
        let tables = common.clone().filter(|(byte, _)| *byte == b'.').count();
        let plain = !matches!(entry.item, Item::Enclosed | Item::Other(_));
        // The digits of an index say nothing about a name.
        let letters = common.take_while(|(byte, _)| *byte != b'[').count();
        Reverse((tables, plain, letters, entry.end))
    });
    found
}
