//! Predicted times: counts multiplied by the cost of each event. `docs/tuning.md` gives the source
//! of each cost, and says which are assumed.

use std::ops::{Add, Mul};

use ringfort_base::Pages;
use ringfort_sgx_model::Counts;

/// A predicted quantity. Choices are made on the middle.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// With every cost at the bottom of its range.
    pub low: f64,
    /// With every cost at its likeliest.
    pub middle: f64,
    /// With every cost at the top of its range.
    pub high: f64,
}

impl Estimate {
    pub(crate) const fn new(low: f64, middle: f64, high: f64) -> Self {
        Self { low, middle, high }
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.low + other.low, self.middle + other.middle, self.high + other.high)
    }
}

impl Mul<f64> for Estimate {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self::new(self.low * factor, self.middle * factor, self.high * factor)
    }
}

/// What each event costs, in microseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Costs {
    /// Creating an empty enclave.
    pub enclave: Estimate,
    /// Adding a page at load.
    pub eadd: Estimate,
    /// The kernel's work to add a page while running.
    pub eaug: Estimate,
    /// `EACCEPT` or `EMODPE`.
    pub enclu: Estimate,
    /// `EMODT` or `EMODPR`, with the tracking cycle and interrupts that follow each.
    pub modify: Estimate,
    /// Removing a page.
    pub eremove: Estimate,
    /// A fault inside the enclave: the exit, the kernel's entry and `ERESUME`.
    pub aex: Estimate,
    /// A fault outside the enclave.
    pub host_fault: Estimate,
    /// `EENTER` or `EEXIT`.
    pub crossing: Estimate,
    /// Zeroing a page, or checking it for zeroes.
    pub sweep: Estimate,
    /// Moving a page out of a full EPC.
    pub evict: Estimate,
}

impl Default for Costs {
    fn default() -> Self {
        Self {
            enclave: Estimate::new(26_000.0, 28_000.0, 46_000.0),
            eadd: Estimate::new(6.0, 6.5, 7.0),
            eaug: Estimate::new(4.0, 4.5, 5.0),
            enclu: Estimate::new(0.5, 0.75, 1.0),
            modify: Estimate::new(1.0, 2.5, 6.0),
            eremove: Estimate::new(1.5, 1.5, 1.5),
            aex: Estimate::new(7.0, 8.0, 9.0),
            host_fault: Estimate::new(1.0, 1.9, 8.0),
            crossing: Estimate::new(3.0, 4.0, 5.0),
            sweep: Estimate::new(0.13, 0.2, 0.4),
            evict: Estimate::new(12.0, 13.0, 14.0),
        }
    }
}

fn milliseconds<const N: usize>(terms: [(Estimate, u64); N]) -> Estimate {
    let sum = terms.into_iter().fold(Estimate::default(), |sum, (cost, n)| sum + cost * n as f64);
    sum * 1e-3
}

impl Costs {
    /// The milliseconds to load every enclave.
    pub fn load_ms(&self, counts: &Counts) -> Estimate {
        milliseconds([(self.enclave, counts.ecreate), (self.eadd, counts.eadd)])
    }

    /// The milliseconds to load one enclave with `pages`.
    pub fn startup_ms(&self, pages: Pages) -> Estimate {
        self.load_ms(&Counts { ecreate: 1, eadd: pages.0, ..Counts::default() })
    }

    /// The milliseconds spent managing memory while running. The program's own work is not in it.
    pub fn run_ms(&self, counts: &Counts) -> Estimate {
        milliseconds([
            (self.eaug, counts.eaug),
            (self.enclu, counts.eaccept + counts.emodpe),
            (self.modify, counts.emodt + counts.emodpr),
            (self.eremove, counts.eremove),
            (self.aex, counts.aex),
            (self.host_fault, counts.host_faults),
            (self.crossing, counts.eenter + counts.eexit),
            (self.sweep, counts.swept),
        ])
    }

    /// The milliseconds to make room for `pages` in a full EPC.
    pub fn evict_ms(&self, pages: Pages) -> Estimate {
        milliseconds([(self.evict, pages.0)])
    }

    /// Loading and running together.
    pub fn total_ms(&self, counts: &Counts) -> Estimate {
        self.load_ms(counts) + self.run_ms(counts)
    }
}
