//! Runs a program's steps through the page manager that ships, its SGX2 back end and the model.

use std::ops::ControlFlow;

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_pages::{Base, DECAY_TICKS, Error, MAX_SPAN, Manager, Place, Policy, Usage};
use ringfort_sgx::Sgx2;
use ringfort_sgx_model::{Access, Counts, Driver, Kernel, Machine};

use crate::script::{Script, Source, Step};
use crate::{Heap, Program};

/// The steps or faults between two reports to an observer.
const REPORT_EVERY: u64 = 128;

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
    let watched = replay_watched(program, policy, setup, &mut |_| ControlFlow::Continue(()));
    watched.map(Option::unwrap_or_default)
}

/// A replay in progress.
pub(crate) struct Progress {
    /// The counts so far, with the loading of every enclave that is still to come.
    pub tally: Tally,
    /// The pages that must still be added, under any policy with this pool.
    pub to_add: Pages,
    /// The steps and faults since the last report.
    pub work: u64,
}

pub(crate) type Observer<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;

/// As [`replay()`], but gives up with `None` when `observer` says so.
pub(crate) fn replay_watched(
    program: &Program,
    policy: Policy,
    setup: Setup,
    observer: Observer,
) -> Result<Option<Tally>, ReplayError> {
    let size = setup.size(program, policy);
    let pool = policy.pool(size);
    if size > MAX_SPAN {
        return Err(ReplayError::TooLarge);
    } else if pool > size {
        return Err(ReplayError::Pool(pool, size));
    }
    let enclaves = program.enclaves() as u64;
    let counts = Counts { ecreate: enclaves, eadd: enclaves * pool.0, ..Counts::default() };
    let tally = Tally { counts, loaded: pool, peak_committed: pool, ..Tally::default() };
    let beyond_pool = |script: &Script| script.peak_touched.0.saturating_sub(pool);
    let mut rest =
        Progress { tally, to_add: program.scripts.iter().map(beyond_pool).sum(), work: 0 };
    if observer(&rest).is_break() {
        return Ok(None);
    }
    for script in &program.scripts {
        rest.to_add -= beyond_pool(script);
        let span = PageRange::at(Page(0), size);
        let perm = if policy.base == Base::Static { Perm::all() } else { Perm::RW };
        let machine = Machine::new(Kernel::load(span, pool, perm, setup.driver));
        let played = Manager::new(span, policy, Sgx2(&machine), Heap).map_err(Stop::from).and_then(
            |manager| Player::new(script, policy, &machine, manager, &mut rest, observer).play(),
        );
        match played {
            Ok(()) => {}
            Err(Stop::Abandoned) => return Ok(None),
            Err(Stop::Refused(Error::NoRoom | Error::BadRange)) => {
                return Err(ReplayError::TooSmall { size, needed: program.needed() });
            }
            Err(Stop::Refused(error)) => return Err(ReplayError::Inconsistent(error)),
        }
    }
    Ok(Some(rest.tally))
}

enum Stop {
    Refused(Error),
    Abandoned,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// One process in its enclave.
struct Player<'a, 'o> {
    script: &'a Script,
    ticks: bool,
    machine: &'a Machine,
    manager: Manager<Sgx2<&'a Machine>, Heap>,
    /// Where each region so far was placed.
    starts: Vec<Page>,
    steps_done: usize,
    files: Pages,
    /// The other processes: the counts of those done, and the pages for those to come.
    rest: &'a mut Progress,
    observer: Observer<'o>,
}

impl<'a, 'o> Player<'a, 'o> {
    fn new(
        script: &'a Script,
        policy: Policy,
        machine: &'a Machine,
        manager: Manager<Sgx2<&'a Machine>, Heap>,
        rest: &'a mut Progress,
        observer: Observer<'o>,
    ) -> Self {
        let (ticks, starts) = (policy.base == Base::Auto, Vec::with_capacity(script.regions.len()));
        let files = Pages::ZERO;
        Self { script, ticks, machine, manager, starts, steps_done: 0, files, rest, observer }
    }

    fn play(mut self) -> Result<(), Stop> {
        for &step in &self.script.steps {
            self.step(step)?;
            self.steps_done += 1;
            self.work()?;
        }
        self.rest.tally = self.tally();
        Ok(())
    }

    fn step(&mut self, step: Step) -> Result<(), Stop> {
        let next = self.starts.len();
        let anywhere = || Place::Anywhere(self.script.regions[next].len);
        match step {
            Step::Place(perm, source) => {
                let range = self.map(next, anywhere(), perm, source)?;
                self.starts.push(range.start());
            }
            Step::PlaceBrk => self.starts.push(self.manager.reserve(anywhere())?.start()),
            Step::Map(span, perm, source) => {
                self.map(span.region, Place::Fixed(span.placed(&self.starts)), perm, source)?;
            }
            Step::Unmap(span) => self.manager.unmap(span.placed(&self.starts))?,
            Step::Shrink(span) => {
                self.manager.reserve(Place::Fixed(span.placed(&self.starts)))?;
            }
            Step::Protect(span, perm) => self.manager.protect(span.placed(&self.starts), perm)?,
            Step::Discard(span) => self.manager.discard(span.placed(&self.starts))?,
            Step::Touch(span, perm) => {
                let range = span.placed(&self.starts);
                if self.script.regions[span.region].usage() == Usage::Stack {
                    range.pages().rev().try_for_each(|p| self.touch(PageRange::single(p), perm))?;
                } else {
                    self.touch(range, perm)?;
                }
            }
            Step::Files(files) => {
                // The step before this one mapped or unmapped the difference.
                self.files = self.files.max(files);
                self.note_peak();
                self.files = files;
            }
            Step::Wait(ticks) if self.ticks => self.wait(ticks),
            Step::Wait(_) | Step::Warm => {}
        }
        Ok(())
    }

    fn map(
        &self,
        region: usize,
        at: Place,
        perm: Perm,
        source: Source,
    ) -> Result<PageRange, Error> {
        if source == Source::File && perm != Perm::NONE {
            let range = self.manager.map(at, Perm::RW, Usage::Filled)?;
            return self.manager.protect(range, perm).map(|()| range);
        }
        self.manager.map(at, perm, self.script.regions[region].usage())
    }

    fn touch(&mut self, mut range: PageRange, perm: Perm) -> Result<(), Stop> {
        let access = match perm {
            _ if perm.contains(Perm::WRITE) => Access::Write(1),
            _ if perm.contains(Perm::READ) => Access::Read,
            _ => Access::Fetch,
        };
        while let Err(fault) = self.machine.access(range, access) {
            self.machine.enter(|| self.manager.fault(fault.page(), fault.access()))?;
            range = range.from_page(fault.page());
            self.work()?;
        }
        Ok(())
    }

    /// Each tick is a call from the host. Once everything has decayed, that is all that it is.
    fn wait(&self, ticks: u64) {
        (0..ticks.min(DECAY_TICKS.into())).for_each(|_| self.manager.tick());
        self.machine.with_kernel(|kernel| {
            kernel.hardware.counts.eenter += ticks;
            kernel.hardware.counts.eexit += ticks;
        });
    }

    fn note_peak(&mut self) {
        let (peak, tally) = (self.machine.with_kernel(Kernel::take_peak), &mut self.rest.tally);
        tally.peak_committed = tally.peak_committed.max(peak);
        tally.peak_anonymous = tally.peak_anonymous.max(peak.saturating_sub(self.files));
    }

    fn tally(&mut self) -> Tally {
        self.note_peak();
        let mut tally = self.rest.tally;
        tally.counts += Counts { ecreate: 0, eadd: 0, ..self.machine.counts() };
        tally
    }

    fn work(&mut self) -> Result<(), Stop> {
        self.rest.work += 1;
        if self.rest.work < REPORT_EVERY {
            return Ok(());
        }
        let (peak, reached_after) = self.script.peak_touched;
        let to_peak = peak.saturating_sub(self.manager.census().committed());
        let own = if self.steps_done < reached_after { to_peak } else { Pages::ZERO };
        let work = std::mem::take(&mut self.rest.work);
        let progress = Progress { tally: self.tally(), to_add: self.rest.to_add + own, work };
        (self.observer)(&progress).continue_value().ok_or(Stop::Abandoned)
    }
}
