//! How much of its full input a workload runs.

/// A share of a workload's full input, from 1% to 100%.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scale(u32);

impl Scale {
    /// The input for which figures are published.
    pub const FULL: Self = Self(100);

    /// That many hundredths of the full input.
    ///
    /// # Panics
    ///
    /// Unless `percent` is from 1 to 100.
    pub const fn percent(percent: u32) -> Self {
        assert!(matches!(percent, 1..=100), "a scale is from 1% to 100%");
        Self(percent)
    }

    /// This share of `full`, rounded down.
    pub(crate) const fn of(self, full: usize) -> usize {
        full * self.0 as usize / 100
    }

    /// The last argument of every workload program.
    pub(crate) fn argument(self) -> String {
        self.0.to_string()
    }
}
