//! A config on one side of its conditions: its entries, and where in the file each came from.
//! A file that is not a template has just one side.

use std::ops::Range;
use std::sync::Arc;

use crate::dialect::{Key, State, Values};
use crate::syntax::{Element, Entry, Item, Place, elements};
use crate::template::{Assumptions, Input, Origin, Rendering};
use crate::text::Lines;
use crate::{Error, Runtime};

/// What has to change for a value to change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Site {
    /// This text of the file, which is the whole value with any quotes.
    Whole(Range<usize>),
    /// This text of the file, which ends up between quotes that are written elsewhere.
    Quoted(Range<usize>),
    /// Something outside the file.
    Outside(Input),
    /// Several parts of the template, or one that has other uses.
    Tangled,
}

pub struct Side {
    pub assumed: Assumptions,
    pub rendering: Rendering,
    pub entries: Vec<Entry>,
    pub values: Values,
    runtime: Runtime,
    lines: Arc<Lines>,
}

impl Side {
    /// Parses `rendering`, which came from a file with these `lines`.
    pub fn read(
        runtime: Runtime,
        assumed: Assumptions,
        rendering: Rendering,
        lines: Arc<Lines>,
    ) -> Result<Self, Error> {
        let dialect = runtime.dialect();
        let mut entries = dialect.syntax().read(&rendering.text).map_err(|fault| {
            let held: Vec<_> = assumed.conditions().iter().map(|held| held.text(true)).collect();
            let when = if held.is_empty() { "" } else { ", when " };
            let cause = [&fault.cause, when, &held.join(" and ")].concat();
            Error::Syntax { line: lines.at(rendering.source_near(fault.at)), cause }
        })?;
        if dialect.vocabulary().any_case {
            for Entry { key, .. } in &mut entries {
                let known =
                    dialect.keys().iter().find(|known| known.name.eq_ignore_ascii_case(key));
                *key = known.map_or_else(|| key.to_ascii_lowercase(), |known| known.name.into());
            }
        }
        let mut side =
            Self { assumed, rendering, entries, values: Values::default(), runtime, lines };
        side.values = Values { found: side.settings(dialect.keys()), partial: side.is_partial() };
        Ok(side)
    }

    fn settings(&self, keys: &[Key]) -> Vec<(&'static str, State, usize)> {
        let setting = |key: &Key| {
            let entry = self.find(key.name)?;
            let state = match self.number_site(entry) {
                Site::Outside(_) => State::Outside,
                _ => key.notation.read(&entry.item).map_or(State::Refused, State::Number),
            };
            Some((key.name, state, self.line(entry)))
        };
        keys.iter().filter_map(setting).collect()
    }

    /// Lines from elsewhere may hold keys, unless they land inside a value such as a list.
    fn is_partial(&self) -> bool {
        let values = self.entries.iter().filter(|entry| !entry.item.has_entries());
        let gaps = &self.rendering.gaps;
        let before = |at| gaps.partition_point(|&gap| gap < at);
        let inside =
            |entry: &Entry| before(entry.value.end).saturating_sub(before(entry.value.start + 1));
        values.map(inside).sum::<usize>() < gaps.len()
    }

    /// The entry for `key`. Of two, the later one counts.
    pub fn find(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.key == key)
    }

    /// The elements of the TOML list `key`.
    pub fn list(&self, key: &str) -> Vec<Element> {
        elements(&self.entries, key)
    }

    /// The line of the file on which the entry's key stands.
    pub fn line(&self, entry: &Entry) -> usize {
        self.lines.at(self.rendering.source_near(entry.name.start))
    }

    /// The entry's value as it is written.
    pub fn written(&self, entry: &Entry) -> &str {
        &self.rendering.text[entry.value.clone()]
    }

    /// Whether no part of this range of the output is a placeholder.
    pub fn is_known(&self, output: &Range<usize>) -> bool {
        !self.rendering.pieces(output).iter().any(|piece| matches!(piece.origin, Origin::Input(_)))
    }

    pub fn site(&self, entry: &Entry) -> Site {
        let (whole, written) = (&entry.value, self.written(entry));
        let quotes = usize::from(
            written.len() >= 2
                && written.starts_with(['"', '\''])
                && written.ends_with(['"', '\'']),
        );
        let inner = whole.start + quotes..whole.end - quotes;
        let copy = |range| self.rendering.pieces(range).first()?.source_of(range);
        match self.rendering.pieces(&inner) {
            [piece] if let Origin::Input(input) = &piece.origin => Site::Outside(input.clone()),
            _ if !self.is_known(whole) => Site::Outside(Input::Expression),
            _ if entry.item.has_entries() => Site::Tangled,
            _ => (copy(whole).map(Site::Whole))
                .or_else(|| copy(&inner).map(Site::Quoted))
                .unwrap_or(Site::Tangled),
        }
    }

    /// The same for a number, in which `${NAME}`, `$(NAME)` or `@NAME@` can only be the build's.
    pub fn number_site(&self, entry: &Entry) -> Site {
        match &entry.item {
            Item::Text(text)
                if text.split('#').next().is_some_and(|text| text.contains(['$', '@', '{'])) =>
            {
                let name = [("${", "}"), ("$(", ")"), ("@", "@"), ("$", "")].into_iter().find_map(
                    |(open, close)| {
                        text.strip_prefix(open)?
                            .strip_suffix(close)
                            .filter(|name| is_identifier(name))
                    },
                );
                Site::Outside(name.map_or(Input::Expression, |name| Input::Build(name.into())))
            }
            _ => self.site(entry),
        }
    }

    /// The places in the output where `key` may be added.
    pub fn places(&self, key: &str) -> Vec<Place> {
        self.runtime.dialect().syntax().places(&self.rendering.text, &self.entries, key)
    }

    /// A place in the output as one in the `source` file, if text may be added there.
    pub fn in_source(&self, source: &str, place: Place) -> Option<Place> {
        let range = match self.rendering.pieces(&place.range) {
            _ if place.range == (0..0) => 0..0,
            [] => source.len()..source.len(),
            [piece] if piece.origin == Origin::Text => piece.source_of(&place.range)?,
            _ => return None,
        };
        Some(Place { range, ..place })
    }
}

/// Whether `name` can name a variable in a shell or a build.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
