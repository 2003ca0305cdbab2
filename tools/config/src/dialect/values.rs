//! A file reduced to the numbers that its dialect knows, and the rules that dialects share.

use std::ops::RangeInclusive;

use ringfort_base::PAGE_SIZE;

use super::{Absent, Key};
use crate::Problem;

/// What a file has for a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// A value that the runtime reads as this number.
    Number(u64),
    /// A value that the build fills in.
    Outside,
    /// A value that the runtime refuses.
    Refused,
}

/// The keys of a dialect that one rendering of a file has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Values {
    /// Each key's name, state and line.
    pub found: Vec<(&'static str, State, usize)>,
    /// Text from elsewhere may hold more keys.
    pub partial: bool,
}

impl Values {
    /// The key's state and line.
    pub fn find(&self, key: Key) -> Option<(State, usize)> {
        let found = self.found.iter().find(|(name, ..)| *name == key.name);
        found.map(|&(_, state, line)| (state, line))
    }

    pub fn line(&self, key: Key) -> Option<usize> {
        self.find(key).map(|(_, line)| line)
    }

    pub fn has(&self, key: Key) -> bool {
        self.find(key).is_some()
    }

    /// The number that the file itself states.
    pub fn given(&self, key: Key) -> Option<u64> {
        match self.find(key)? {
            (State::Number(number), _) => Some(number),
            _ => None,
        }
    }

    /// The number that the runtime will use, if that can be known.
    pub fn number(&self, key: Key) -> Option<u64> {
        match key.absent {
            Absent::Default(number) if !self.has(key) && !self.partial => Some(number),
            _ => self.given(key),
        }
    }

    /// `key` if the file has it, and otherwise `fallback`.
    pub(super) fn either(&self, key: Key, fallback: Key) -> Key {
        if self.has(key) { key } else { fallback }
    }

    /// The key with its value, for a message.
    pub(super) fn show(&self, key: Key) -> String {
        let value = self.number(key).map(|number| key.notation.spell(number, None));
        let default = if self.has(key) { "" } else { " by default" };
        format!("`{}` ({}{default})", key.name, value.unwrap_or_default())
    }

    /// An error unless the key's number `passes`. The `rule` follows "must be".
    pub(super) fn require(
        &self,
        id: &'static str,
        key: Key,
        passes: impl Fn(u64) -> bool,
        rule: &str,
    ) -> Option<Problem> {
        self.given(key).filter(|&number| !passes(number))?;
        Some(Problem::error(id, self.line(key), format!("{} must be {rule}", self.show(key))))
    }

    pub(super) fn aligned(&self, key: Key) -> Option<Problem> {
        let passes = |bytes: u64| bytes.is_multiple_of(PAGE_SIZE);
        self.require("unaligned-size", key, passes, "a multiple of 4096 bytes")
    }

    pub(super) fn within(&self, key: Key, range: RangeInclusive<u64>) -> Option<Problem> {
        let [least, most] = [range.start(), range.end()].map(|&end| key.notation.spell(end, None));
        let rule = match *range.end() {
            u64::MAX => format!("at least {least}"),
            _ => format!("from {least} to {most}"),
        };
        self.require("out-of-range", key, |number| range.contains(&number), &rule)
    }

    /// An error if `low` is more than `high`.
    pub(super) fn ordered(&self, low: Key, high: Key) -> Option<Problem> {
        (self.number(low)? > self.number(high)?).then(|| {
            let message = format!("{} must not exceed {}", self.show(low), self.show(high));
            Problem::error("wrong-order", self.line(low).or(self.line(high)), message)
        })
    }
}
