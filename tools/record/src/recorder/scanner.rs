//! Finds the touched pages of one address space, with as little scanning as will do.
//!
//! Pages are scanned before they are released, so no touch is lost. Before a release that could
//! end a peak, the rest is brought up to date too, so the recorded peak is within about 2% of the
//! kernel's. The kernel's count of anonymous pages says when a search can end, or need not begin.

use ringfort_base::{Page, PageRange, Pages};

use super::ledger::{Ledger, everything};
use super::log::Log;
use super::probe::Probe;
use crate::{Backing, Event, ProcessId};

/// How far the kernel's count may be off. So few pages are not worth a search of [`MANY_STRIDES`].
const LAG: Pages = Pages(32);
const MANY_STRIDES: u64 = 16;

/// An address space, and the search for its touches.
pub struct Scanner {
    pub ledger: Ledger,
    pub probe: Probe,
    /// How many threads run in it.
    pub threads: u64,
    stack: Option<Stack>,
    /// The kernel's highest count of anonymous pages.
    high: Pages,
    /// The highest such count that the recording accounts for.
    accounted: Pages,
    /// Touched pages that have left the kernel's count: swapped out, or taken after `MADV_FREE`.
    absent: Pages,
    /// The kernel's count and ours when a search last looked everywhere.
    last_sweep: Option<(Pages, Pages)>,
}

/// The first thread's stack, which grows without a system call.
#[derive(Clone, Copy)]
struct Stack {
    bottom: Page,
    /// How far below the bottom one frame could reach.
    reach: Pages,
}

impl Scanner {
    /// `stack_limit` is the process's `RLIMIT_STACK`.
    pub fn new(ledger: Ledger, probe: Probe, stack_limit: Option<Pages>) -> Self {
        let reach = stack_limit.unwrap_or(Pages(u64::MAX)).clamp(Pages::mib(8), Pages::mib(1024));
        let stack = (ledger.space().mappings_in(everything()))
            .find(|(_, mapping)| mapping.backing == Backing::MainStack)
            .map(|(range, _)| Stack { bottom: range.start(), reach });
        let [high, accounted, absent] = [Pages::ZERO; 3];
        Self { ledger, probe, threads: 1, stack, high, accounted, absent, last_sweep: None }
    }

    /// The copy that `child` gets from a fork.
    pub fn forked(&self, child: ProcessId, probe: Probe) -> Self {
        Self { ledger: self.ledger.forked(child), probe, threads: 1, last_sweep: None, ..*self }
    }

    /// Records every touch in `range`.
    pub fn settle(&mut self, range: PageRange, log: &mut Log) {
        let spans = self.ledger.spans_in(range);
        if spans.iter().map(|span| span.len()).sum::<Pages>() <= self.probe.stride() {
            self.scan(&spans, log);
        } else {
            self.catch_up(log);
        }
    }

    /// Records every touch, before the address space is copied or lost.
    pub fn settle_all(&mut self, log: &mut Log) {
        self.kernel_count(log);
        self.follow_stack(log);
        self.settle(everything(), log);
    }

    /// Records every touch in `range`, and any others that the peak depends on.
    pub fn before_release(&mut self, range: PageRange, log: &mut Log) {
        self.settle(range, log);
        let Some(kernel) = self.kernel_count(log) else { return };
        self.accounted = self.accounted.max(self.touched());
        let tolerance = Pages(self.high.0 / 100);
        // While memory stays near its high, a later scan will do. Every other thread may have a
        // like release under way, which the kernel's count does not show yet.
        let leaving: u64 = self.ledger.space().touched_in(range).map(|run| run.len().0).sum();
        let left = kernel.saturating_sub(Pages(leaving.saturating_mul(self.threads)));
        if self.accounted + tolerance < self.high && left + tolerance < self.high {
            self.search(kernel, Pages(tolerance.0 / 2), log);
            self.accounted = self.high;
        }
    }

    /// Records the touches that the kernel has counted and we have not.
    pub fn catch_up(&mut self, log: &mut Log) {
        if let Some(kernel) = self.kernel_count(log) {
            self.search(kernel, Pages::ZERO, log);
        }
    }

    /// Scans until at most `slack` of the `kernel`'s pages are missing: first near recent events,
    /// then all the small ranges, and last the vast ones, a stride at a time.
    fn search(&mut self, kernel: Pages, slack: Pages, log: &mut Log) {
        let (goal, known) = (kernel + self.absent, self.touched());
        if known == goal || self.last_sweep == Some((kernel, known)) {
            return;
        }
        // If we know of more pages than the kernel, its count says nothing of what is new.
        let done = |this: &Self| known < goal && this.touched() + slack >= goal;

        let likely = self.ledger.take_likely_spans();
        self.scan(&likely, log);
        if done(self) {
            return;
        }
        self.follow_stack(log);
        let stride = self.probe.stride();
        let (small, vast): (Vec<_>, Vec<_>) =
            self.ledger.spans_in(everything()).into_iter().partition(|span| span.len() <= stride);
        self.scan(&small, log);
        for mut rest in vast {
            let only_for_more_than_lag = rest.len().0 > MANY_STRIDES * stride.0;
            while !rest.is_empty() {
                if done(self) {
                    return;
                }
                if only_for_more_than_lag && self.touched() + LAG >= goal {
                    break;
                }
                let step = rest.first(stride);
                self.scan(&[step], log);
                rest = rest.from_page(step.end());
            }
        }
        // The program ran on meanwhile, so only a fresh count can show that pages have left.
        let fresh = self.kernel_count(log).unwrap_or(kernel);
        self.absent = self.touched().saturating_sub(fresh.max(kernel));
        self.last_sweep = Some((kernel, self.touched()));
    }

    /// Extends the stack's mapping down to the lowest page that is in use below it.
    fn follow_stack(&mut self, log: &mut Log) {
        while let Some(Stack { bottom, reach }) = self.stack {
            let space = self.ledger.space();
            let Some((_, mapping)) = space.mappings_in(PageRange::single(bottom)).next() else {
                return;
            };
            let window = everything().below(bottom).last(reach);
            let floor = space.mappings_in(window).last().map_or(Page(0), |(it, _)| it.end());
            let found = self.probe.scan(&[window.from_page(floor)]);
            let Some(lowest) = found.first().map(|run| run.start()) else { return };
            self.ledger.record(&Event::Map(PageRange::new(lowest, bottom), mapping), log);
            self.ledger.record_touches(&found, log);
            self.stack = Some(Stack { bottom: lowest, reach });
        }
    }

    fn scan(&mut self, spans: &[PageRange], log: &mut Log) {
        if !spans.is_empty() {
            self.ledger.record_touches(&self.probe.scan(spans), log);
        }
    }

    fn kernel_count(&mut self, log: &mut Log) -> Option<Pages> {
        let count = self.probe.anonymous()?;
        self.high = self.high.max(count);
        log.kernel_peak = log.kernel_peak.max(count);
        Some(count)
    }

    fn touched(&self) -> Pages {
        self.ledger.space().touched()
    }
}
