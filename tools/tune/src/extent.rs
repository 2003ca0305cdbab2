//! Where the page manager's placement puts a program: how far it reaches from each end of an
//! enclave, and which pages are used.
//!
//! Placement does not depend on the policy, nor on the enclave's size while the two ends do not
//! meet, so one dry run serves for all.

use rangemap::RangeSet;
use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_pages::{Error, Layout, MAX_SPAN, Place};

use crate::bound::Debt;
use crate::script::{Script, Source, Step};
use crate::{Heap, ReplayError};

#[derive(Default)]
pub(crate) struct Extent {
    pub low: Pages,
    pub high: Pages,
    /// One for each process.
    footprints: Vec<Footprint>,
}

/// The pages that every policy must commit at some time, in an enclave of [`MAX_SPAN`].
struct Footprint {
    used: PageSet,
    /// Those of them that a file is ever read into.
    files: PageSet,
    /// The steps that take write access from pages of a file, in order.
    seals: Vec<usize>,
}

impl Extent {
    pub fn of(scripts: &[Script]) -> Result<Self, ReplayError> {
        let mut extent = Self::default();
        for script in scripts {
            extent.reach(script).map_err(|_| ReplayError::TooLarge)?;
        }
        Ok(extent)
    }

    /// What each process has to add to an enclave of `size` that starts with `pool`.
    pub fn debts(&self, pool: Pages, size: Pages) -> impl Iterator<Item = Debt> {
        // A pool that reaches the mappings at the top is taken to hold them all.
        let end = if pool + self.high <= size { MAX_SPAN } else { self.low };
        let outside = PageRange::new(Page(pool.0), Page(end.0));
        self.footprints.iter().map(move |Footprint { used, files, seals }| {
            let pages = used.count(outside);
            Debt { pages, by_faults: pages - files.count(outside), seals: seals.len() as u64 }
        })
    }

    /// How many of a process's seals lie in its first `steps`.
    pub fn sealed(&self, process: usize, steps: usize) -> u64 {
        self.footprints[process].seals.partition_point(|&step| step < steps) as u64
    }

    fn reach(&mut self, script: &Script) -> Result<(), Error> {
        let span = PageRange::at(Page(0), MAX_SPAN);
        let mut layout = Layout::new(span, &mut Heap)?;
        let mut starts = Vec::with_capacity(script.regions.len());
        let mut survey = Survey::default();
        for (index, &step) in script.steps.iter().enumerate() {
            match step {
                Step::Place(..) | Step::PlaceBrk => {
                    let region = script.regions[starts.len()];
                    let place = Place::Anywhere(region.len);
                    let sparse = matches!(step, Step::Place(perm, _) if place.is_sparse(perm, region.usage()));
                    let range = layout.hold(place, sparse)?;
                    starts.push(range.start());
                    if sparse {
                        self.high = self.high.max(span.end() - range.start());
                    } else {
                        self.low = self.low.max(range.end() - span.start());
                    }
                    if let Step::Place(perm, source) = step {
                        survey.map(index, range, perm, source);
                    }
                }
                Step::Map(part, perm, source) => {
                    survey.map(index, part.placed(&starts), perm, source);
                }
                Step::Protect(part, perm) => survey.protect(index, part.placed(&starts), perm),
                Step::Touch(part, _) => survey.used.insert(part.placed(&starts).into()),
                Step::Unmap(part) => layout.free(part.placed(&starts))?,
                _ => {}
            }
        }
        self.footprints.push(survey.finish());
        Ok(())
    }
}

/// A [`Footprint`] in the making.
#[derive(Default)]
struct Survey {
    used: RangeSet<Page>,
    files: RangeSet<Page>,
    /// The pages whose latest mapping was of a file, and has been writable throughout.
    unsealed: RangeSet<Page>,
    seals: Vec<usize>,
}

impl Survey {
    fn map(&mut self, step: usize, range: PageRange, perm: Perm, source: Source) {
        if source == Source::File && perm != Perm::NONE {
            self.used.insert(range.into());
            self.files.insert(range.into());
            self.unsealed.insert(range.into());
            self.protect(step, range, perm);
        } else {
            self.unsealed.remove(range.into());
        }
    }

    fn protect(&mut self, step: usize, range: PageRange, perm: Perm) {
        if !perm.contains(Perm::WRITE) && self.unsealed.overlaps(&range.into()) {
            self.unsealed.remove(range.into());
            self.seals.push(step);
        }
    }

    fn finish(self) -> Footprint {
        Footprint { used: self.used.into(), files: self.files.into(), seals: self.seals }
    }
}

/// Runs of pages in order, each with the number of pages before it.
struct PageSet(Vec<(PageRange, Pages)>);

impl PageSet {
    fn count(&self, range: PageRange) -> Pages {
        self.count_below(range.end()) - self.count_below(range.start())
    }

    fn count_below(&self, page: Page) -> Pages {
        let started = &self.0[..self.0.partition_point(|(run, _)| run.start() < page)];
        started.last().map_or(Pages::ZERO, |&(run, before)| before + run.below(page).len())
    }
}

impl From<RangeSet<Page>> for PageSet {
    fn from(set: RangeSet<Page>) -> Self {
        let runs = set.into_iter().map(PageRange::from).scan(Pages::ZERO, |total, run| {
            Some((run, std::mem::replace(total, *total + run.len())))
        });
        Self(runs.collect())
    }
}
