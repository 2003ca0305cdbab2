//! Counts what a policy does with a program, one process and one enclave at a time.

use std::ops::{Add, ControlFlow};

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_pages::{Base, Error, MAX_SPAN, Policy};
use ringfort_sgx_model::{Counts, Driver, Kernel, Machine};

use crate::Program;
use crate::bound::Debt;
use crate::player::Player;

/// The steps and faults between two reports to an observer.
const REPORT_EVERY: u64 = 64;
/// Making the model's tables for this many pages takes about as long as a step.
const PAGES_PER_STEP: u64 = 1 << 18;

/// The enclave to replay in.
#[derive(Clone, Copy, Debug, Default)]
pub struct Setup {
    /// Its size. By default, the smallest power of two that holds the program and the pool.
    pub enclave_size: Option<Pages>,
    /// Its host's driver.
    pub driver: Driver,
}

impl Setup {
    /// The size of the enclave for this program and policy.
    pub fn size(self, program: &Program, policy: Policy) -> Pages {
        let fitted = || Pages(program.needed().max(policy.pre).0.next_power_of_two());
        self.enclave_size.unwrap_or_else(fitted)
    }
}

/// What a replay counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// The events of all processes.
    pub counts: Counts,
    /// The pages added to each enclave at load.
    pub loaded: Pages,
    /// The most pages that one enclave had.
    pub peak_committed: Pages,
    /// The same, without the pages of mapped files.
    pub peak_anonymous: Pages,
    /// The freed pages that the processes were still keeping when they ended.
    pub kept: Pages,
}

impl Tally {
    /// This and one more process.
    pub(crate) fn with(mut self, process: Self) -> Self {
        self.counts += process.counts;
        self.peak_committed = self.peak_committed.max(process.peak_committed);
        self.peak_anonymous = self.peak_anonymous.max(process.peak_anonymous);
        self.kept += process.kept;
        self
    }

    /// The same in `enclaves` enclaves, each of which starts with `loaded` more pages.
    pub(crate) fn on_top_of(self, loaded: Pages, enclaves: usize) -> Self {
        let ecreate = enclaves as u64;
        Self {
            counts: Counts { ecreate, eadd: ecreate * loaded.0, ..self.counts },
            loaded,
            peak_committed: loaded + self.peak_committed,
            peak_anonymous: loaded + self.peak_anonymous,
            kept: self.kept,
        }
    }
}

/// Why a program could not be replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    /// The enclave has no room for one of the program's mappings.
    #[error("the program does not fit in an enclave of {size}: it needs {needed}")]
    TooSmall {
        /// The enclave's size.
        size: Pages,
        /// A size that is enough.
        needed: Pages,
    },
    /// The program, the pool or the size asked for is over the limit.
    #[error("the enclave would be larger than {MAX_SPAN}, the most that can be replayed")]
    TooLarge,
    /// The pool is larger than the enclave.
    #[error("a pool of {0} does not fit in an enclave of {1}")]
    Pool(Pages, Pages),
    /// The recording uses memory in a way that no program can.
    #[error("the recording cannot be replayed: {0}")]
    Inconsistent(Error),
}

/// Counts what `policy` does with `program`.
///
/// # Errors
///
/// The program or the pool does not fit.
pub fn replay(program: &Program, policy: Policy, setup: Setup) -> Result<Tally, ReplayError> {
    let watched = replay_watched(program, policy, setup, |_| ControlFlow::Continue(()));
    watched.map(Option::unwrap_or_default)
}

/// A replay in progress.
pub(crate) struct Progress {
    /// The least that it can come to: the events so far, the loading of every enclave that is
    /// still to come, and the cheapest way to add the pages that are still to be used.
    pub at_best: Tally,
    /// The steps and faults since the last report.
    pub work: u64,
}

/// As [`replay()`], but gives up with `None` when `observer` says so.
pub(crate) fn replay_watched(
    program: &Program,
    policy: Policy,
    setup: Setup,
    mut observer: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Option<Tally>, ReplayError> {
    let size = setup.size(program, policy);
    let pool = policy.pool(size);
    if size > MAX_SPAN {
        return Err(ReplayError::TooLarge);
    } else if pool > size {
        return Err(ReplayError::Pool(pool, size));
    }
    let explain = |error| match error {
        Error::NoRoom | Error::BadRange => ReplayError::TooSmall {
            size,
            needed: Pages::mib(program.needed().bytes().div_ceil(1 << 20)),
        },
        _ => ReplayError::Inconsistent(error),
    };
    let mut goes_on = |mut at_best: Tally, debt: Debt, work| {
        // A debt that is paid in a warm-up is free.
        if !program.warms_up() {
            at_best.counts += debt.least_cost(policy, setup.driver);
        }
        observer(Progress { at_best, work }).is_continue()
    };

    let enclaves = program.enclaves() as u64;
    let counts = Counts { ecreate: enclaves, eadd: enclaves * pool.0, ..Counts::default() };
    let mut tally = Tally { counts, loaded: pool, peak_committed: pool, ..Tally::default() };
    let mut later = program.extent.debts(pool, size).fold(Debt::default(), Add::add);
    if !goes_on(tally, later, enclaves) {
        return Ok(None);
    }
    let perm = if policy.base == Base::Static { Perm::all() } else { Perm::RW };
    let debts = program.extent.debts(pool, size);
    for (process, (script, own)) in program.scripts.iter().zip(debts).enumerate() {
        later = later - own;
        let machine =
            Machine::new(Kernel::load(PageRange::at(Page(0), size), pool, perm, setup.driver));
        let mut player = Player::new(script, policy, &machine).map_err(explain)?;
        player.work += size.0 / PAGES_PER_STEP;
        for (done, &step) in (1..).zip(&script.steps) {
            player.play(step).map_err(explain)?;
            if player.work >= REPORT_EVERY || done == script.steps.len() {
                let so_far = player.tally();
                let sealed = program.extent.sealed(process, done);
                let debt = later + own.less(Pages(so_far.counts.eaug), sealed);
                if !goes_on(tally.with(so_far), debt, std::mem::take(&mut player.work)) {
                    return Ok(None);
                }
            }
        }
        tally = tally.with(player.tally());
    }
    Ok(Some(tally))
}
