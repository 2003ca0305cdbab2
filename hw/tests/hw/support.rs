//! What the tests of the blocks share: planted bugs, and the length and coverage of a random run.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A bug to plant: a file, its text, and what replaces that.
pub type Bug = (&'static str, &'static str, &'static str);

/// How many operations a comparison of the walker or the cache completes.
pub fn operations() -> u64 {
    if ringfort_tests::full() { 1_000_000 } else { 30_000 }
}

/// Each bug costs a compilation, so the quick run plants only the first.
pub fn bugs(all: &[Bug]) -> &[Bug] {
    if ringfort_tests::full() { all } else { &all[..1] }
}

/// Whether a check panics.
pub fn fails<T>(check: impl FnOnce() -> T) -> bool {
    catch_unwind(AssertUnwindSafe(check)).is_err()
}

/// How often each interesting case has happened.
#[derive(Debug, Default)]
pub struct Coverage(BTreeMap<&'static str, u64>);

impl Coverage {
    /// Names a case, and counts it if it has happened.
    pub fn count(&mut self, case: &'static str, has_happened: bool) {
        *self.0.entry(case).or_default() += u64::from(has_happened);
    }

    /// Fails unless every case that was named has happened.
    pub fn assert_complete(&self) {
        println!("{:#?}", self.0);
        let missing: Vec<_> = self.0.iter().filter(|(_, count)| **count == 0).collect();
        assert!(!self.0.is_empty() && missing.is_empty(), "these never happened: {missing:?}");
    }
}
