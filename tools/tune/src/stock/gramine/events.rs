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
use crate::script::{Kind, Script, Source, Step};
use crate::stock::trim;
use crate::{Program, Tally};

pub(super) fn count(program: &Program, limits: &Limits) -> Tally {
    let slots = Pages(THREAD_SLOT.0 * u64::from(limits.threads));
    let loaded = if limits.edmm { slots } else { limits.memory };
    let mut tally = Tally { loaded, ..Tally::default() };
    for script in &program.scripts {
        let mut enclave = Enclave::default();
        enclave.run(script);
        tally.counts += Counts { ecreate: 1, eadd: loaded.0, ..Counts::default() };
        let (added, anonymous) = if limits.edmm {
            tally.counts += enclave.counts;
            (enclave.peak, enclave.peak_anonymous)
        } else {
            tally.counts.swept += enclave.zeroed_without_edmm;
            (Pages::ZERO, Pages::ZERO)
        };
        tally.peak_committed = tally.peak_committed.max(loaded + added);
        tally.peak_anonymous = tally.peak_anonymous.max(loaded + anonymous);
    }
    tally
}

/// One process under EDMM, with its regions laid end to end.
#[derive(Default)]
struct Enclave {
    committed: RangeSet<Page>,
    resident: Pages,
    counts: Counts,
    peak: Pages,
    peak_anonymous: Pages,
    zeroed_without_edmm: u64,
}

impl Enclave {
    fn run(&mut self, script: &Script) {
        let (mut starts, mut end, mut files) = (Vec::new(), Page(0), Pages::ZERO);
        for &step in &script.steps {
            match step {
                Step::Place(..) | Step::PlaceBrk => {
                    let region = script.regions[starts.len()];
                    let range = PageRange::at(end, region.len);
                    starts.push(end);
                    end = range.end() + Pages(1);
                    let Step::Place(perm, source) = step else { continue };
                    if perm == Perm::RW && region.kind == (Kind::LimitStack { guard: Pages::ZERO })
                    {
                        // The main stack is made as glibc makes a thread's.
                        self.map(range, Perm::NONE, source);
                        self.protect(range);
                    } else {
                        self.map(range, perm, source);
                    }
                }
                Step::Map(span, perm, source) => {
                    self.unmap(span.placed(&starts));
                    self.map(span.placed(&starts), perm, source);
                }
                Step::Unmap(span) | Step::Shrink(span) => self.unmap(span.placed(&starts)),
                Step::Protect(span, _) => self.protect(span.placed(&starts)),
                Step::Discard(span) => {
                    self.zeroed_without_edmm += span.pages.len().0;
                    self.counts.swept += self.runs(span.placed(&starts)).1;
                }
                Step::Touch(span, perm) => self.touch(span.placed(&starts), perm),
                Step::Files(now) => files = now,
                Step::Wait(_) => {}
                Step::Warm => (self.counts, self.zeroed_without_edmm) = Default::default(),
            }
            self.peak = self.peak.max(self.resident);
            self.peak_anonymous = self.peak_anonymous.max(self.resident.saturating_sub(files));
        }
    }

    fn map(&mut self, range: PageRange, perm: Perm, source: Source) {
        self.zeroed_without_edmm += range.len().0;
        if source == Source::LazyZeroes {
            return;
        }
        self.committed.insert(range.into());
        self.counts.aex += range.len().0;
        if source == Source::File {
            self.add(1, range.len().0, perm | Perm::RW);
            if !perm.contains(Perm::WRITE) {
                self.protect(range);
            }
        } else {
            self.add(1, range.len().0, perm);
        }
    }

    fn touch(&mut self, range: PageRange, perm: Perm) {
        let faults = range.len().0 - self.runs(range).1;
        self.committed.insert(range.into());
        self.counts.aex += 2 * faults;
        self.cross(faults);
        self.add(faults, faults, perm);
    }

    /// `sgx_edmm_add_pages`, without its faults.
    fn add(&mut self, calls: u64, pages: u64, perm: Perm) {
        self.resident += Pages(pages);
        self.counts.eaug += pages;
        self.counts.eaccept += pages;
        if perm.contains(Perm::EXEC) {
            self.counts.emodpe += pages;
        }
        if !perm.contains(Perm::WRITE) {
            self.restrict(calls, pages);
        }
    }

    /// `sgx_edmm_set_page_permissions`.
    fn protect(&mut self, range: PageRange) {
        let (runs, pages) = self.runs(range);
        self.counts.emodpe += pages;
        self.restrict(runs, pages);
    }

    fn restrict(&mut self, calls: u64, pages: u64) {
        self.cross(calls);
        self.counts += Counts { emodpr: pages, etrack: pages, eaccept: pages, ..Counts::default() };
    }

    /// `sgx_edmm_remove_pages`.
    fn unmap(&mut self, range: PageRange) {
        let (runs, pages) = self.runs(range);
        self.committed.remove(range.into());
        self.resident -= Pages(pages);
        self.counts += trim(runs, pages);
    }

    fn cross(&mut self, times: u64) {
        self.counts.eexit += times;
        self.counts.eenter += times;
    }

    /// The number of committed runs in `range`, and of pages in them.
    fn runs(&self, range: PageRange) -> (u64, u64) {
        let runs = self.committed.overlapping(Range::from(range));
        let lens = runs.map(|run| range.intersect(run.clone().into()).len().0);
        lens.fold((0, 0), |(runs, pages), len| (runs + 1, pages + len))
    }
}
