//! The least that an unfinished replay can still come to, which lets the search abandon it.
//!
//! The bound holds under any costs by which a fault inside the enclave is no cheaper than one
//! outside, and adding a page is no cheaper than wiping one.

use std::ops::{Add, Sub};

use ringfort_base::Pages;
use ringfort_pages::{Base, Keep, Policy};
use ringfort_sgx_model::{Counts, Driver};

use crate::Tally;

/// The wipes and changes of permissions that a whole run must have, read off the replays of
/// policies that commit one page to a fault.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Floor {
    /// With no pool and nothing kept. Every policy has to add or wipe a page for each that this one
    /// adds, and to narrow each that this one narrows.
    pub keeping_none: Tally,
    /// With everything kept, without a pool and with one. Any other policy that keeps everything
    /// and has as large a pool holds the same pages and more, and has to do as much to them.
    pub keeping_all: [Tally; 2],
}

impl Floor {
    /// Adds to `counts` whatever part of that work they lack.
    pub fn raise(&self, counts: &mut Counts, policy: Policy) {
        let [bare, pooled] = &self.keeping_all;
        let all = if policy.pre >= pooled.loaded { &pooled.counts } else { &bare.counts };
        let none = &self.keeping_none.counts;
        let (swept, widened, narrowed) = match (policy.base, policy.keep) {
            (Base::Static, _) => (0, 0, 0),
            (Base::Edmm, Some(Keep::Percent(100))) => (all.swept, all.emodpe, all.emodpr),
            _ => (0, 0, none.emodpr),
        };
        counts.swept = counts.swept.max(swept).max(none.eaug.saturating_sub(counts.eaug));
        counts.emodpe = counts.emodpe.max(widened);
        let lacking = narrowed.saturating_sub(counts.emodpr);
        *counts += Counts { emodpr: lacking, eaccept: lacking, ..Counts::default() };
    }
}

/// What must yet be asked of the host, whatever the policy.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Debt {
    /// Pages to add.
    pub pages: Pages,
    /// Those of them that a lazy policy can add only when the program faults.
    pub by_faults: Pages,
    /// Steps that take write access from pages of a file, each with a call of its own.
    pub seals: u64,
}

impl Debt {
    /// What is left once `added` pages have been, even if each was owed, and `sealed` steps done.
    pub fn less(self, added: Pages, sealed: u64) -> Self {
        Self {
            pages: self.pages.saturating_sub(added),
            by_faults: self.by_faults.saturating_sub(added),
            seals: self.seals - sealed,
        }
    }

    /// The cheapest events by which `policy` could pay it.
    pub fn least_cost(self, policy: Policy, driver: Driver) -> Counts {
        let pages = self.pages.0;
        let faults = policy.demand.map_or(0, |window| self.by_faults.0 / u64::from(window.get()));
        let crossings = faults + if policy.base == Base::Static { 0 } else { self.seals };
        let mut counts = Counts {
            eaug: pages,
            eaccept: pages,
            aex: 2 * faults,
            eenter: crossings,
            eexit: crossings,
            ..Counts::default()
        };
        if policy.base == Base::Edmm && !policy.batch && !policy.is_lazy() {
            counts.aex = pages;
        } else if driver == Driver::Stock {
            counts.host_faults = pages - faults;
        }
        counts
    }
}

impl Add for Debt {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            pages: self.pages + other.pages,
            by_faults: self.by_faults + other.by_faults,
            seals: self.seals + other.seals,
        }
    }
}

impl Sub for Debt {
    type Output = Self;

    fn sub(self, part: Self) -> Self {
        Self {
            pages: self.pages - part.pages,
            by_faults: self.by_faults - part.by_faults,
            seals: self.seals - part.seals,
        }
    }
}
