//! Page faults, and the growth of the stack that the manager itself runs on.

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_sgx::ExInfo;

use crate::abi::Result;
use crate::enclave::Enclave;
use crate::region::{Caller, Growth, Handler, Kind, Region};
use crate::stop::stop;

/// The stack that a request may need. Most is for the SDK, which saves every register on the way
/// out to the host, and again at an exception: 11 KiB each time, with AMX.
const STACK_NEEDED: Pages = Pages(8);

/// More than an enclave has threads.
const PATIENCE: u32 = 4200;

/// What is to be done about a fault.
pub enum Verdict {
    Resume,
    /// It is the program's mistake, or no page can be had: its own handlers decide.
    Pass,
    Delegate(Handler),
}

/// Counts faults on a page that should not fault. Each thread that lost a race for the page takes
/// one. If they go on, the host has taken the page away or put another in its place.
pub struct Streak {
    page: Page,
    faults: u32,
}

impl Streak {
    pub const NONE: Self = Self { page: Page(0), faults: 0 };

    pub fn extend(&mut self, page: Page) {
        *self = Self { page, faults: if self.page == page { self.faults + 1 } else { 1 } };
        if self.faults > PATIENCE {
            stop("the host took away a page that is in use");
        }
    }
}

impl Enclave {
    /// Also returns whether the access should have succeeded as things stood.
    pub fn fault(&mut self, fault: ExInfo) -> (Verdict, bool) {
        self.platform().counters.faults += 1;
        let page = fault.page();
        if !self.regions.map.span().contains(page) {
            return (Verdict::Pass, false);
        }
        let (extent, region) = self.regions.map.at(page);
        let allowed = region.perm.contains(fault.access());
        let miss = self.pager.miss(page, extent, region.growth == Growth::Down);
        let verdict = match (self.regions.handler(page), miss) {
            _ if region.is_free() => Verdict::Pass,
            (Some(handler), _) => Verdict::Delegate(handler),
            (None, Some(_)) if region.kind != Kind::OnDemand => {
                stop("the program used a page that it had not committed")
            }
            _ if !allowed => Verdict::Pass,
            // Accepting this page again would let the host swap it for zeroes.
            (None, None) => {
                self.platform().catch_up();
                Verdict::Resume
            }
            (None, Some(miss)) => match self.serve(|this| this.commit_around(page, miss, region)) {
                Ok(()) => Verdict::Resume,
                Err(_) => Verdict::Pass,
            },
        };
        (verdict, allowed && miss.is_none())
    }

    fn commit_around(
        &mut self,
        page: Page,
        [gap, window]: [PageRange; 2],
        region: Region,
    ) -> Result {
        let window = match region.growth {
            Growth::None => window,
            Growth::Down => gap.from_page(window.start()),
            Growth::Up => gap.below(window.end()),
        };
        let alone = PageRange::single(page);
        self.fill(window, region.perm, true).or_else(|error| {
            if window == alone { Err(error) } else { self.fill(alone, region.perm, false) }
        })
    }

    /// Whether `range` is the growing part of the stack that holds `here`.
    pub fn is_own_stack(&self, range: PageRange, here: Page) -> bool {
        let stack = PageRange::new(range.start(), here + Pages(1));
        stack.covers(range)
            && self.regions.in_enclave(stack)
            && self.regions.map.at(range.start()).1.is_stack()
            && self.regions.all(stack, |region| region.perm == Perm::RW)
    }

    /// Commits part of a stack without calling the host, which the SDK cannot do at that point.
    pub fn grow_stack(&mut self, range: PageRange) -> Result {
        self.platform().silent = true;
        let result = self.pager.commit(range, false);
        self.platform().silent = false;
        Ok(result?)
    }

    /// The same, for a call of `mm_commit`.
    pub fn grow_runtime_stack(&mut self, range: PageRange) -> Result {
        self.regions.check(Caller::Runtime, range, |_| true)?;
        self.grow_stack(range)
    }

    /// Commits the stack that a request at `here` may need. The manager cannot serve a fault of its
    /// own in the middle of another request. Returns the committed pages around `here`.
    pub fn secure_stack(&mut self, here: Page) -> PageRange {
        let needed = PageRange::new(Page(here.0.saturating_sub(STACK_NEEDED.0)), here + Pages(1));
        let span = self.regions.map.span();
        let (mut rest, mut grows) = (needed.intersect(span), false);
        while let Some((run, region)) = self.regions.map.next(&mut rest) {
            if region.is_stack() && region.perm == Perm::RW && !region.handled {
                // If there is no memory, the request may yet fit in what the stack has.
                let _ = self.grow_stack(run);
                grows = true;
            }
        }
        if !grows {
            return PageRange::default();
        }
        let needed = needed.intersect(span);
        let bottom = self.pager.missing(needed).map_or(needed.start(), PageRange::end);
        let above = span.from_page(bottom);
        self.pager.first_gap(above).map_or(above, |gap| above.below(gap.start()))
    }
}
