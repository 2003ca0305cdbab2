//! Samples the working set, for about 2% of the program's CPU time.
//!
//! A *round* clears the accessed bit of every page, and then counts the pages that have it again
//! after ever longer windows. So one clearing, which is the dear step, serves every window length.
//! A round goes on until the next is paid for, so the larger the program, the longer its rounds.

use std::time::Duration;

use nix::time::ClockId;
use ringfort_base::Pages;

use super::family::Family;
use super::log::whole_micros;
use super::sys;
use crate::{Limit, Sample};

/// Sampling may use one part in this many of the program's CPU time,
const BUSY_SHARE: u32 = 50;
/// and in this many of the run's length, so that an idle program is seen to be idle,
const IDLE_SHARE: u32 = 1000;
/// and this much from the start.
const ADVANCE: Duration = Duration::from_micros(500);

/// What the program pays to set one accessed bit again. The recorder cannot time that, so this is
/// the figure for a virtual machine, whose nested page tables make it high.
const NANOS_PER_BIT: u64 = 250;
/// The walks of the page tables that are paid for before a round starts: the last round's closing
/// count, the clearing and the first two counts. The rest are earned as it goes.
const PREPAID_WALKS: u32 = 4;

/// A round's first window, unless a walk takes longer. Each later one is [`GROWTH`] times the last.
const SHORTEST_WINDOW: Duration = Duration::from_millis(1);
const GROWTH: u32 = 4;
/// The bounds on [`Round::least_length`].
const EARLY_ROUND: Duration = Duration::from_millis(50);
const LATE_ROUND: Duration = Duration::from_secs(2);
/// The longest that the sampler goes without a look at its credit.
const LONGEST_REST: Duration = Duration::from_millis(250);

/// The state of sampling in one run.
#[derive(Default)]
pub struct Sampler {
    round: Option<Round>,
    /// The CPU time of the last count.
    walk: Duration,
    /// What the bits cleared so far may cost the program.
    imposed: Duration,
}

#[derive(Clone, Copy)]
struct Round {
    start: Duration,
    /// The window at which the next sample is due.
    due: Duration,
    /// The latest count.
    used: Pages,
}

impl Round {
    /// Rounds lengthen with the run: a short run gets many, and a long one shows slow reuse.
    fn least_length(self) -> Duration {
        (self.start / 8).clamp(EARLY_ROUND, LATE_ROUND)
    }

    /// The most that clearing the round's bits can cost the program.
    fn imposition(self) -> Duration {
        Duration::from_nanos(self.used.0 * NANOS_PER_BIT)
    }
}

impl Sampler {
    /// Does what is due and affordable, and returns how long to rest. All the CPU time of the
    /// calling thread is charged to sampling.
    pub fn tick(&mut self, family: &mut Family) -> Duration {
        family.log.advance();
        let credit = self.credit(family);
        let Some(round) = self.round else {
            return if credit >= self.price() { self.begin(family) } else { LONGEST_REST };
        };
        let window = family.log.time.saturating_sub(round.start);
        let may_end = window >= round.least_length() && credit >= self.price();
        if may_end || (window >= round.due && credit > Duration::ZERO) {
            self.sample(family);
            // The price may have risen. Asking all of it again could spend the credit on counts.
            if may_end && credit >= self.price() / 2 {
                return self.begin(family);
            }
        }
        let rest = (window / 4).clamp(SHORTEST_WINDOW, LONGEST_REST);
        let until_due = self.round.and_then(|round| round.due.checked_sub(window));
        until_due.map_or(rest, |until_due| until_due.min(rest))
    }

    /// Ends the round with a sample, whatever the credit, because the program is about to go.
    pub fn finish(&mut self, family: &mut Family) {
        self.sample(family);
        self.round = None;
    }

    /// Starts a round if the kernel allows, and returns how long to rest.
    fn begin(&mut self, family: &mut Family) -> Duration {
        self.imposed += self.round.take().map_or(Duration::ZERO, Round::imposition);
        if family.processes().next().is_none() {
            return SHORTEST_WINDOW;
        }
        let (start, true) = dated(family, Family::clear_accessed) else { return LONGEST_REST };
        let due = self.walk.max(SHORTEST_WINDOW);
        self.round = Some(Round { start, due, used: Pages::ZERO });
        due
    }

    fn sample(&mut self, family: &mut Family) {
        let Some(round) = &mut self.round else { return };
        let before = own_cpu_time();
        let (end, used) = dated(family, |family| family.accessed());
        self.walk = own_cpu_time().saturating_sub(before);
        round.due = end.saturating_sub(round.start) * GROWTH;

        let samples = &mut family.log.samples;
        let is_new = end > round.start && samples.last().is_none_or(|last| end > last.end);
        if let Some(used) =
            used.filter(|_| is_new && (samples.len() as u64) < Limit::Samples.most())
        {
            samples.push(Sample { start: round.start, end, used });
            round.used = used;
        }
    }

    /// What may still be spent.
    fn credit(&self, family: &Family) -> Duration {
        let earned = ADVANCE + family.cpu_time() / BUSY_SHARE + family.log.time / IDLE_SHARE;
        earned.saturating_sub(own_cpu_time() + self.imposed)
    }

    /// What it takes to start another round.
    fn price(&self) -> Duration {
        self.walk * PREPAID_WALKS + self.round.map_or(Duration::ZERO, Round::imposition)
    }
}

/// Dates a walk by its middle, since the program runs on during it.
fn dated<T>(family: &mut Family, walk: impl FnOnce(&mut Family) -> T) -> (Duration, T) {
    family.log.advance();
    let before = family.log.time;
    let result = walk(family);
    family.log.advance();
    (whole_micros((before + family.log.time) / 2), result)
}

fn own_cpu_time() -> Duration {
    sys::read_clock(ClockId::CLOCK_THREAD_CPUTIME_ID)
}
