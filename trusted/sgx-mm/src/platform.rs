//! The processor and the host, as the accept protocol needs them, made of the runtime's hooks.
//!
//! Two things about Intel's SDK shape it. Its `do_eaccept` ends the enclave on any error, so a page
//! is accepted only if it should be there. And its host sets the page tables with each change of
//! permissions, so even a widening needs a call.

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_sgx::{AcceptError, Cpu, Declined, Host, SecInfo};

use crate::abi::{self, Counters, Errno, Result, require};
use crate::hooks::{self, Failure};
use crate::stop::stop;

/// What new pages are filled with.
#[derive(Clone, Copy)]
pub enum Source {
    Zeroes,
    /// The pages from this one upwards.
    Pages(Page),
}

impl Source {
    pub fn skipping(self, count: Pages) -> Self {
        match self {
            Self::Zeroes => self,
            Self::Pages(first) => Self::Pages(first + count),
        }
    }
}

#[derive(Default)]
pub struct Platform {
    pub counters: Counters,
    /// The host must not be called, and is taken to decline.
    pub silent: bool,
    /// The pages being trimmed are not ordinary ones, so `EMODPE` cannot tell whether a host that
    /// declined has trimmed them. They are taken to be as they were.
    pub special: bool,
    /// The host declined the last trim, of which it may have done a part.
    in_doubt: bool,
    /// Trimmed pages that the host declined to remove. Their addresses cannot be used until it has.
    unremoved: PageRange,
    /// Pages that the host declined to make writable again in its page tables.
    unmapped: PageRange,
}

fn regular(perm: Perm) -> u32 {
    abi::REG | u32::from(perm.bits())
}

/// The host wants equal permissions on both sides of a change of type. If they were none, it would
/// unmap the addresses once the pages are gone.
const fn typed(page_type: u32) -> u32 {
    page_type | Perm::RW.bits() as u32
}

impl Platform {
    /// Asks again for what the host declined at a point where the request could not be undone.
    pub fn catch_up(&mut self) {
        // It may have removed the lower pages, and would then decline the whole range for ever.
        let (trimmed, pages) = (typed(abi::TRIM), self.unremoved.pages().map(PageRange::single));
        if pages.fold(true, |_, page| self.modify(page, trimmed, trimmed).is_ok()) {
            self.unremoved = PageRange::default();
        }
        if !self.unmapped.is_empty() && self.alloc(self.unmapped, abi::COMMIT_ON_DEMAND).is_ok() {
            self.unmapped = PageRange::default();
        }
    }

    /// Until the host has caught up, nothing else is asked of it, and no page is added.
    pub fn check_caught_up(&self) -> Result {
        require(self.unremoved.is_empty() && self.unmapped.is_empty(), Errno::Fault)
    }

    /// Has the host map `range` for reading and writing, so that pages can be added there.
    pub fn map(&mut self, range: PageRange, flags: u32) -> Result {
        self.check_caught_up()?;
        self.alloc(range, flags)
    }

    /// Gives `to` to committed pages. Some have `from`, and all have at least `least`.
    pub fn protect(&mut self, range: PageRange, from: Perm, least: Perm, to: Perm) -> Result {
        self.check_caught_up()?;
        self.modify(range, regular(from), regular(to))?;
        if least != to {
            Self::widen(range, to);
        }
        let restricted = SecInfo::REG | SecInfo::PR | to.into();
        if to != Perm::all() && self.accept(range, restricted).is_err() {
            stop("the host did not change permissions as it said");
        }
        Ok(())
    }

    pub fn widen(range: PageRange, to: Perm) {
        range.pages().for_each(|page| hooks::extend(to.into(), page));
    }

    pub fn make_tcs(&mut self, page: Page) -> Result {
        self.check_caught_up()?;
        let claim = self.modify(PageRange::single(page), typed(abi::REG), typed(abi::TCS));
        if claim.is_err() && hooks::is_ordinary(page) {
            return claim;
        }
        if hooks::accept(SecInfo::TCS | SecInfo::MODIFIED, page).is_err() {
            stop("the host did not make a TCS as it said");
        }
        Ok(())
    }

    /// Commits `range`, of which no page is committed. Returns how many pages it gained.
    pub fn copy(&mut self, range: PageRange, source: Source, perm: Perm) -> Pages {
        for page in range.pages() {
            let done = page - range.start();
            let from = match source.skipping(done) {
                Source::Zeroes => hooks::zero_page(),
                Source::Pages(from) => from,
            };
            match hooks::accept_copy(SecInfo::REG | perm.into(), page, from) {
                Ok(()) => self.counters.pages_added += 1,
                Err(Failure::Fault) => return done,
                Err(Failure::Mismatch) => stop("the host offered a page that is not new"),
            }
        }
        range.len()
    }

    fn alloc(&mut self, range: PageRange, flags: u32) -> Result {
        self.call(|| hooks::alloc_ocall(range, flags))
    }

    fn modify(&mut self, range: PageRange, from: u32, to: u32) -> Result {
        self.call(|| hooks::modify_ocall(range, from, to))
    }

    fn call(&mut self, ocall: impl FnOnce() -> bool) -> Result {
        require(!self.silent, Errno::Fault)?;
        self.counters.host_calls += 1;
        require(ocall(), Errno::Fault)
    }
}

impl Cpu for Platform {
    fn accept(&mut self, range: PageRange, expected: SecInfo) -> Result<(), AcceptError> {
        let in_doubt = core::mem::take(&mut self.in_doubt);
        for page in range.pages() {
            let done = page - range.start();
            if in_doubt && (self.special || hooks::is_ordinary(page)) {
                return Err(AcceptError::Mismatch(done));
            }
            if self.unremoved.contains(page) {
                return Err(AcceptError::Absent(done));
            }
            hooks::accept(expected, page).map_err(|failure| match failure {
                Failure::Fault => AcceptError::Absent(done),
                Failure::Mismatch => AcceptError::Mismatch(done),
            })?;
            self.counters.pages_added += u64::from(expected.contains(SecInfo::PENDING));
            self.counters.pages_removed += u64::from(expected.contains(SecInfo::TRIM));
        }
        Ok(())
    }

    fn extend(&mut self, range: PageRange, perm: SecInfo) {
        range.pages().for_each(|page| hooks::extend(perm, page));
    }

    fn wipe(&mut self, range: PageRange) {
        self.counters.pages_wiped += range.len().0;
        hooks::wipe(range);
    }

    fn is_zero(&mut self, page: Page) -> bool {
        hooks::is_zero(page)
    }

    fn abort(&mut self, reason: &'static str) -> ! {
        stop(reason)
    }
}

impl Host for Platform {
    fn augment(&mut self, range: PageRange) {
        let _ = self.map(range, abi::COMMIT_NOW);
    }

    /// The pager restricts only kept pages, for a moment, and then widens or releases them. Either
    /// way their addresses must be writable again.
    fn restrict(&mut self, range: PageRange, perm: Perm) -> Result<(), Declined> {
        self.check_caught_up().map_err(|_| Declined)?;
        self.modify(range, regular(Perm::RW), regular(perm)).map_err(|_| Declined)?;
        self.unmapped = range;
        self.catch_up();
        Ok(())
    }

    fn trim(&mut self, range: PageRange) -> Result<(), Declined> {
        let asked = self.check_caught_up();
        let claim = asked.and_then(|()| self.modify(range, typed(abi::REG), typed(abi::TRIM)));
        self.in_doubt = claim.is_err();
        claim.map_err(|_| Declined)
    }

    fn remove(&mut self, range: PageRange) {
        if self.modify(range, typed(abi::TRIM), typed(abi::TRIM)).is_err() {
            self.unremoved = range;
        }
    }
}
