//! Plays one process's steps in one enclave: the page manager that ships, over its SGX2 back end,
//! over the model.

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_pages::{Base, DECAY_TICKS, Error, Manager, Place, Policy, Usage};
use ringfort_sgx::{ExInfo, Sgx2};
use ringfort_sgx_model::{Access, Counts, Kernel, Machine};

use crate::script::{Region, Script, Source, Step};
use crate::{Heap, Tally};

pub(crate) struct Player<'a> {
    regions: &'a [Region],
    policy: Policy,
    machine: &'a Machine,
    manager: Manager<Sgx2<&'a Machine>, Heap>,
    /// Where each region so far was placed.
    starts: Vec<Page>,
    files: Pages,
    peak_committed: Pages,
    peak_anonymous: Pages,
    /// The events of the warm-up, which are left out. `None` until it is over.
    warm_up: Option<Counts>,
    /// The steps and faults that have been played and not yet reported.
    pub work: u64,
}

impl<'a> Player<'a> {
    /// `machine` has been loaded with the pool of `policy`.
    pub fn new(script: &'a Script, policy: Policy, machine: &'a Machine) -> Result<Self, Error> {
        let span = machine.with_kernel(|kernel| kernel.hardware.span());
        Ok(Self {
            regions: &script.regions,
            policy,
            machine,
            manager: Manager::new(span, policy, Sgx2(machine), Heap)?,
            starts: Vec::with_capacity(script.regions.len()),
            files: Pages::ZERO,
            peak_committed: Pages::ZERO,
            peak_anonymous: Pages::ZERO,
            warm_up: (!script.warms_up).then(Counts::default),
            work: 0,
        })
    }

    pub fn play(&mut self, step: Step) -> Result<(), Error> {
        self.work += 1;
        let next = self.starts.len();
        let anywhere = || Place::Anywhere(self.regions[next].len);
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
                if self.regions[span.region].usage() == Usage::Stack {
                    self.work += range.len().0;
                    range.pages().rev().try_for_each(|p| self.touch(PageRange::single(p), perm))?;
                } else {
                    self.touch(range, perm)?;
                }
            }
            Step::Files(files) => {
                self.note_peaks();
                self.files = files;
            }
            Step::Wait(ticks) if self.policy.base == Base::Auto => self.wait(ticks),
            Step::Grow(_) | Step::Fork | Step::Wait(_) => {}
            Step::Warm => self.warm_up = Some(self.machine.counts()),
        }
        Ok(())
    }

    /// What the process has come to so far, without its loading.
    pub fn tally(&mut self) -> Tally {
        self.note_peaks();
        let counts = self.warm_up.map(|warm_up| self.machine.counts() - warm_up);
        Tally {
            counts: Counts { ecreate: 0, eadd: 0, ..counts.unwrap_or_default() },
            loaded: Pages::ZERO,
            peak_committed: self.peak_committed,
            peak_anonymous: self.peak_anonymous,
            kept: self.manager.census().kept,
        }
    }

    fn map(&self, region: usize, at: Place, perm: Perm, from: Source) -> Result<PageRange, Error> {
        if from == Source::File && perm != Perm::NONE {
            let range = self.manager.map(at, Perm::RW, Usage::Filled)?;
            return self.manager.protect(range, perm).map(|()| range);
        }
        self.manager.map(at, perm, self.regions[region].usage())
    }

    fn touch(&mut self, mut range: PageRange, perm: Perm) -> Result<(), Error> {
        let access = match perm {
            _ if perm.contains(Perm::WRITE) => Access::Write(1),
            _ if perm.contains(Perm::READ) => Access::Read,
            _ => Access::Fetch,
        };
        loop {
            let before = self.machine.counts();
            let Err(fault) = self.machine.access(range, access) else { return Ok(()) };
            range = range.from_page(fault.page());
            self.fault(fault, range, before)?;
        }
    }

    /// Handles a fault at the start of `ahead`, which the program is sweeping.
    ///
    /// Under a fixed window, the faults of a sweep through absent pages are all alike. So the first
    /// is played and the others are counted as copies of it, with their pages committed in one
    /// request. The result is exactly that of playing each, in a small part of the time.
    fn fault(&mut self, fault: ExInfo, ahead: PageRange, before: Counts) -> Result<(), Error> {
        self.work += 1;
        let repeats = self.repeats(ahead);
        self.machine.enter(|| self.manager.fault(fault.page(), fault.access()))?;
        if let Some((pages, times)) = repeats {
            self.work += 1;
            let mut counts = self.machine.counts();
            counts += (counts - before) * times;
            self.manager.populate(pages)?;
            self.machine.with_kernel(|kernel| kernel.hardware.counts = counts);
        }
        Ok(())
    }

    /// The whole windows of absent pages that follow the first in `ahead`, and how many they are.
    fn repeats(&self, ahead: PageRange) -> Option<(PageRange, u64)> {
        // `auto` gives pages back as it commits others, so no two of its faults need be alike.
        let window = self.policy.demand.filter(|_| self.policy.base == Base::Edmm)?;
        let window = Pages(window.get().into());
        if ahead.len() < window + window {
            return None;
        }
        // The kernel has added the faulting page already.
        let rest = ahead.from_page(ahead.start() + Pages(1));
        let (run, present) = self.machine.with_kernel(|kernel| kernel.hardware.presence(rest));
        let later = run.from_page(ahead.start() + window);
        let times = later.len().0 / window.0;
        (!present && times > 0).then(|| (later.first(Pages(times * window.0)), times))
    }

    /// Each tick is a call from the host. Once everything has decayed, that is all that it is.
    fn wait(&self, ticks: u64) {
        (0..ticks.min(DECAY_TICKS.into())).for_each(|_| self.manager.tick());
        self.machine.with_kernel(|kernel| {
            kernel.hardware.counts.eenter += ticks;
            kernel.hardware.counts.eexit += ticks;
        });
    }

    fn note_peaks(&mut self) {
        let peak = self.machine.with_kernel(Kernel::take_peak);
        self.peak_committed = self.peak_committed.max(peak);
        self.peak_anonymous = self.peak_anonymous.max(peak.saturating_sub(self.files));
    }
}
