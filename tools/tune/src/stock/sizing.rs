//! The parts of an enclave's size, and whether a size is enough.

use ringfort_base::Pages;

/// The share that is added to sizes and threads, in percent, for runs that differ from those
/// recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Margin(pub u16);

impl Default for Margin {
    fn default() -> Self {
        Self(25)
    }
}

impl Margin {
    /// No margin.
    pub const NONE: Self = Self(0);

    pub(crate) fn on(self, size: Pages) -> Pages {
        Pages(size.0 * u64::from(self.0) / 100)
    }

    pub(super) fn with_threads(self, threads: u32) -> u32 {
        threads.saturating_add(threads.saturating_mul(self.0.into()).div_ceil(100))
    }

    /// What is left of `size` once the margin on that is set aside.
    pub(super) fn taken_from(self, size: Pages) -> Pages {
        Pages(size.0 * 100 / (100 + u64::from(self.0)))
    }
}

/// The parts of the size that a runtime needs when all of it is there from the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizing {
    /// The most that is mapped or reserved at once, under the runtime's rules.
    pub reserved: Pages,
    /// The gaps between blocks.
    pub holes: Pages,
    /// What the worst random layout wastes.
    pub aslr: Pages,
    /// The runtime's own memory, where it shares the size.
    pub runtime: Pages,
    /// The margin on the rest.
    pub margin: Pages,
}

impl Sizing {
    /// The sum.
    pub fn needed(&self) -> Pages {
        self.reserved + self.holes + self.aslr + self.runtime + self.margin
    }

    pub(super) fn with(self, margin: Margin) -> Self {
        Self { margin: margin.on(self.needed()), ..self }
    }
}

/// The outcome of replaying a program in an enclave of some size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fit {
    /// The layouts that were tried. A runtime that places nothing at random has one.
    pub layouts: u32,
    /// Those in which some mapping found no room.
    pub failed: u32,
}

impl Fit {
    pub(super) fn certain(fits: bool) -> Self {
        Self { layouts: 1, failed: u32::from(!fits) }
    }
}

/// Which random layouts to try.
#[derive(Clone, Copy, Debug, Default)]
pub struct Draws {
    /// How many. By default 1,000, or fewer if the program is so busy that they would be slow.
    pub count: Option<u32>,
    /// The same seed gives the same layouts.
    pub seed: u64,
}

/// Rounds up to a size that is easy to read, by at most a thirty-second.
pub(super) fn rounded(size: Pages) -> Pages {
    Pages(size.0.max(1).next_multiple_of((size.0.next_power_of_two() / 64).max(1)))
}

pub(super) fn whole_mib(size: Pages) -> Pages {
    Pages(size.0.next_multiple_of(Pages::mib(1).0))
}
