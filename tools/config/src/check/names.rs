//! Checks the names of keys: repeated, retired, misplaced, misspelt or unknown.

use std::collections::HashSet;
use std::iter;

use crate::dialect::Vocabulary;
use crate::side::Side;
use crate::syntax::{Entry, below, within};
use crate::{Problem, Runtime, Severity};

/// More than this many on one side would tell nobody anything new.
const MOST_PROBLEMS: usize = 100;

pub fn check(runtime: Runtime, side: &Side) -> Vec<Problem> {
    let names = Names::of(runtime);
    let mut problems = Vec::new();
    let mut seen = HashSet::new();
    // A table that is foreign or has been reported speaks for its contents.
    let mut skipped: Option<&str> = None;
    for entry in side.entries.iter().filter(|entry| !entry.key.is_empty()) {
        if skipped.is_some_and(|table| below(&entry.key, table).is_some()) {
            continue;
        }
        let line = Some(side.line(entry));
        if !seen.insert(&entry.key) {
            problems.push(names.repeated(&entry.key, line));
            skipped = Some(&entry.key);
        } else if let Some(problem) = names.misplaced(&entry.key, line) {
            problems.push(problem);
        } else if !names.has(entry) {
            problems.extend(
                side.is_known(&entry.name).then(|| names.unknown(&entry.key, line)).flatten(),
            );
            skipped = Some(&entry.key);
        }
        if problems.len() == MOST_PROBLEMS {
            break;
        }
    }
    problems
}

struct Names {
    runtime: Runtime,
    vocabulary: Vocabulary,
    /// The current keys.
    keys: Vec<&'static str>,
    /// The tables above them.
    tables: Vec<&'static str>,
}

impl Names {
    fn of(runtime: Runtime) -> Self {
        let vocabulary = runtime.dialect().vocabulary();
        let settings = runtime.dialect().keys().iter().map(|key| key.name);
        let keys: Vec<_> = settings.chain(vocabulary.current.split_whitespace()).collect();
        let above = |key: &&'static str| {
            let parent = |key: &&'static str| key.rsplit_once('.').map(|(table, _)| table);
            iter::successors(parent(key), parent)
        };
        let mut tables: Vec<_> = keys.iter().flat_map(above).collect();
        tables.sort_unstable();
        tables.dedup();
        Self { runtime, vocabulary, keys, tables }
    }

    fn has(&self, entry: &Entry) -> bool {
        let same = |key: &str| self.vocabulary.any_case && key.eq_ignore_ascii_case(&entry.key);
        self.keys.iter().any(|key| within(&entry.key, key) || same(key))
            || entry.item.has_entries() && self.tables.contains(&&*entry.key)
    }

    fn repeated(&self, key: &str, line: Option<usize>) -> Problem {
        let problem = Problem::error("duplicate-key", line, format!("`{key}` is set twice"));
        // Go's JSON reader keeps the last value.
        if self.runtime == Runtime::Ego {
            Problem { severity: Severity::Warning, ..problem }
        } else {
            problem
        }
    }

    /// A dotted key that was added at the end of a manifest lands in whichever table came last.
    fn misplaced(&self, key: &str, line: Option<usize>) -> Option<Problem> {
        self.runtime.dialect().keys().iter().filter(|meant| meant.name.contains('.')).find_map(
            |meant| {
                let table = key.strip_suffix(meant.name)?.strip_suffix('.')?;
                let message =
                    format!("`{}` has no effect inside `{table}`; move it out", meant.name);
                Some(Problem::error("misplaced-key", line, message))
            },
        )
    }

    /// A runtime that ignores unknown keys gets a word only about those that look like mistakes.
    fn unknown(&self, key: &str, line: Option<usize>) -> Option<Problem> {
        let title = self.runtime.title();
        let retired = |(keys, _): &&(&str, _)| keys.split_whitespace().any(|old| old == key);
        if let Some((_, remedy)) = self.vocabulary.retired.iter().find(retired) {
            let message = format!("`{key}` is retired, and current {title} refuses it: {remedy}");
            return Some(Problem::warning("retired-key", line, message));
        }
        Some(match (self.nearest(key), self.vocabulary.closed) {
            (Some(meant), _) if meant == key => {
                Problem::error("bad-value", line, format!("`{key}` must be a table"))
            }
            (Some(meant), true) => Problem::error(
                "misspelt-key",
                line,
                format!("{title} refuses `{key}`; did you mean `{meant}`?"),
            ),
            (Some(meant), false) => Problem::warning(
                "misspelt-key",
                line,
                format!("{title} ignores `{key}`; did you mean `{meant}`?"),
            ),
            (None, true) => {
                Problem::error("unknown-key", line, format!("{title} has no key `{key}`"))
            }
            (None, false) => return None,
        })
    }

    /// The known name within two slips of `key`, or one slip if it is short. Case is no slip.
    fn nearest(&self, key: &str) -> Option<&'static str> {
        let most = if key.len() < 8 { 1 } else { 2 };
        let lower = key.to_ascii_lowercase();
        let names = self
            .keys
            .iter()
            .chain(&self.tables)
            .filter(|name| name.len().abs_diff(key.len()) <= most);
        let scored =
            names.map(|name| (strsim::osa_distance(&lower, &name.to_ascii_lowercase()), *name));
        scored.min().filter(|(slips, _)| *slips <= most).map(|(_, name)| name)
    }
}
