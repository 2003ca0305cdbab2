//! What "best" means.

use std::time::Duration;

use ringfort_base::Pages;

use crate::{Costs, Estimate, Tally};

/// The quantity to minimise. Total time settles ties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Objective {
    /// The time to load, plus the time spent managing memory.
    #[default]
    Total,
    /// The time to load.
    Startup,
    /// The peak of committed memory.
    Memory,
    /// Harmony's Equation 5: `EADD + EAUG + 0.3 EREMOVE`. It prices no crossing, and no page that
    /// is held idle.
    Harmony,
}

/// An objective, with its limits and prices.
#[derive(Clone, Copy, Debug, Default)]
pub struct Goal {
    /// What to minimise.
    pub objective: Objective,
    /// The longest that one enclave may take to load.
    pub max_startup: Option<Duration>,
    /// The most memory that one enclave may commit.
    pub max_memory: Option<Pages>,
    /// The part of the EPC that one enclave can count on. Each page past it evicts another.
    pub epc: Option<Pages>,
    /// The cost of each event.
    pub costs: Costs,
}

/// How good a choice is: lower is better, field by field. No field falls as a replay goes on.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Score {
    /// How far it is over the limits, as a sum of ratios. Zero if it meets them.
    pub excess: f64,
    /// The objective.
    pub objective: f64,
    /// The total time.
    pub total_ms: f64,
}

impl Goal {
    /// The milliseconds to load one enclave with `pages`.
    pub fn startup_ms(&self, pages: Pages) -> Estimate {
        self.costs.startup_ms(pages) + self.costs.evict_ms(self.past_epc(pages))
    }

    /// The milliseconds to load every enclave.
    pub fn load_ms(&self, tally: &Tally) -> Estimate {
        let evictions = self.costs.evict_ms(self.past_epc(tally.loaded));
        self.costs.load_ms(&tally.counts) + evictions * tally.counts.ecreate as f64
    }

    /// The milliseconds spent managing memory while running.
    pub fn run_ms(&self, tally: &Tally) -> Estimate {
        let evicted =
            self.past_epc(tally.peak_committed).saturating_sub(self.past_epc(tally.loaded));
        self.costs.run_ms(&tally.counts) + self.costs.evict_ms(evicted)
    }

    /// Loading and running together.
    pub fn total_ms(&self, tally: &Tally) -> Estimate {
        self.load_ms(tally) + self.run_ms(tally)
    }

    fn past_epc(&self, pages: Pages) -> Pages {
        self.epc.map_or(Pages::ZERO, |epc| pages.saturating_sub(epc))
    }

    /// Scores a replay.
    pub fn score(&self, tally: &Tally) -> Score {
        let counts = &tally.counts;
        let total_ms = self.total_ms(tally).middle;
        let peak = tally.peak_committed.0 as f64;
        let startup_ms = self.startup_ms(tally.loaded).middle;
        let over = |value: f64, limit: f64| (value - limit).max(0.0) / limit.max(1.0);
        Score {
            excess: self.max_startup.map_or(0.0, |max| over(startup_ms, max.as_secs_f64() * 1e3))
                + self.max_memory.map_or(0.0, |max| over(peak, max.0 as f64)),
            objective: match self.objective {
                Objective::Total => total_ms,
                Objective::Startup => self.load_ms(tally).middle,
                Objective::Memory => peak,
                Objective::Harmony => {
                    (10 * (counts.eadd + counts.eaug) + 3 * counts.eremove) as f64 / 10.0
                }
            },
            total_ms,
        }
    }
}
