//! Counts what stock Gramine does for each step (`libos_mmap.c`, `pal_memory.c`, `enclave_edmm.c`).
//!
//! Without EDMM it zeroes whatever is mapped. With EDMM it commits every mapping at once, even an
//! inaccessible one, unless it has `MAP_NORESERVE`; asks the host for every change of permissions,
//! even to widen them; and frees nothing on a discard. Where it places a mapping changes none of it.

use std::ops::Range;

use rangemap::RangeSet;
use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_config::Limits;
use ringfort_sgx_model::Counts;

use super::THREAD_SLOT;
use crate::script::{Kind, Region, Script, Source, Step};
use crate::stock::trim;
use crate::{Program, Tally};

pub(super) fn count(program: &Program, limits: &Limits) -> Tally {
    let process = |script: &Script| {
        let mut enclave = Enclave::default();
        script.steps.iter().for_each(|&step| enclave.play(&script.regions, step));
        let swept = Counts { swept: enclave.zeroed_without_edmm, ..Counts::default() };
        if limits.edmm { enclave.tally } else { Tally { counts: swept, ..Tally::default() } }
    };
    let tally = program.scripts.iter().map(process).fold(Tally::default(), Tally::with);
    tally.on_top_of(loaded(limits), program.enclaves())
}

/// The pages that an enclave starts with.
pub(crate) fn loaded(limits: &Limits) -> Pages {
    if limits.edmm { Pages(THREAD_SLOT.0 * u64::from(limits.threads)) } else { limits.memory }
}

/// One process under EDMM, with its regions laid end to end.
#[derive(Default)]
pub(crate) struct Enclave {
    /// Where each region so far was placed.
    pub starts: Vec<Page>,
    /// What it has come to so far, without its loading.
    pub tally: Tally,
    /// The pages that the program can use without a fault.
    pub committed: RangeSet<Page>,
    end: Page,
    resident: Pages,
    files: Pages,
    zeroed_without_edmm: u64,
}

impl Enclave {
    pub fn play(&mut self, regions: &[Region], step: Step) {
        match step {
            Step::Place(perm, source) => {
                let region = regions[self.starts.len()];
                let range = self.place(region.len);
                if perm == Perm::RW && region.kind == (Kind::LimitStack { guard: Pages::ZERO }) {
                    // The main stack is made as glibc makes a thread's.
                    self.map(range, Perm::NONE, source);
                    self.protect(range);
                } else {
                    self.map(range, perm, source);
                }
            }
            Step::PlaceBrk => _ = self.place(regions[self.starts.len()].len),
            Step::Map(span, perm, source) => {
                self.unmap(span.placed(&self.starts));
                self.map(span.placed(&self.starts), perm, source);
            }
            Step::Unmap(span) | Step::Shrink(span) => self.unmap(span.placed(&self.starts)),
            Step::Protect(span, _) => self.protect(span.placed(&self.starts)),
            Step::Discard(span) => {
                self.zeroed_without_edmm += span.pages.len().0;
                self.tally.counts.swept += self.runs(span.placed(&self.starts)).1;
            }
            Step::Touch(span, perm) => self.touch(span.placed(&self.starts), perm),
            Step::Files(now) => self.files = now,
            Step::Grow(_) | Step::Fork | Step::Wait(_) => {}
            Step::Warm => (self.tally.counts, self.zeroed_without_edmm) = Default::default(),
        }
        self.note_peaks();
    }

    pub fn note_peaks(&mut self) {
        let Tally { peak_committed, peak_anonymous, .. } = &mut self.tally;
        *peak_committed = self.resident.max(*peak_committed);
        *peak_anonymous = self.resident.saturating_sub(self.files).max(*peak_anonymous);
    }

    /// Finds addresses for the next region.
    pub fn place(&mut self, len: Pages) -> PageRange {
        let range = PageRange::at(self.end, len);
        self.starts.push(self.end);
        self.end = range.end() + Pages(1);
        range
    }

    fn map(&mut self, range: PageRange, perm: Perm, source: Source) {
        self.zeroed_without_edmm += range.len().0;
        if source == Source::LazyZeroes {
            return;
        }
        self.committed.insert(range.into());
        if source == Source::File {
            self.add_eagerly(range.len(), perm | Perm::RW);
            if !perm.contains(Perm::WRITE) {
                self.protect(range);
            }
        } else {
            self.add_eagerly(range.len(), perm);
        }
    }

    fn touch(&mut self, range: PageRange, perm: Perm) {
        let faults = range.len().0 - self.runs(range).1;
        self.committed.insert(range.into());
        self.tally.counts.aex += 2 * faults;
        self.cross(faults);
        self.add(faults, faults, perm);
    }

    /// `sgx_edmm_add_pages`, in which each page faults once.
    pub fn add_eagerly(&mut self, len: Pages, perm: Perm) {
        self.tally.counts.aex += len.0;
        self.add(1, len.0, perm);
    }

    /// `sgx_edmm_add_pages`, without its faults.
    fn add(&mut self, calls: u64, pages: u64, perm: Perm) {
        self.resident += Pages(pages);
        self.tally.counts.eaug += pages;
        self.tally.counts.eaccept += pages;
        if perm.contains(Perm::EXEC) {
            self.tally.counts.emodpe += pages;
        }
        if !perm.contains(Perm::WRITE) {
            self.restrict(calls, pages);
        }
    }

    /// `sgx_edmm_set_page_permissions`.
    fn protect(&mut self, range: PageRange) {
        let (runs, pages) = self.runs(range);
        self.tally.counts.emodpe += pages;
        self.restrict(runs, pages);
    }

    fn restrict(&mut self, calls: u64, pages: u64) {
        self.cross(calls);
        self.tally.counts +=
            Counts { emodpr: pages, etrack: pages, eaccept: pages, ..Counts::default() };
    }

    fn unmap(&mut self, range: PageRange) {
        let (runs, pages) = self.runs(range);
        self.committed.remove(range.into());
        self.remove(runs, Pages(pages));
    }

    /// `sgx_edmm_remove_pages`.
    pub fn remove(&mut self, calls: u64, len: Pages) {
        self.resident -= len;
        self.tally.counts += trim(calls, len.0);
    }

    /// The runs of `range` that are not committed.
    pub fn absent(&self, range: PageRange) -> Vec<PageRange> {
        self.committed.gaps(&range.into()).map(Into::into).collect()
    }

    fn cross(&mut self, times: u64) {
        self.tally.counts.eexit += times;
        self.tally.counts.eenter += times;
    }

    /// The number of committed runs in `range`, and of pages in them.
    fn runs(&self, range: PageRange) -> (u64, u64) {
        let runs = self.committed.overlapping(Range::from(range));
        let lens = runs.map(|run| range.intersect(run.clone().into()).len().0);
        lens.fold((0, 0), |(runs, pages), len| (runs + 1, pages + len))
    }
}
