//! Where the page manager's placement puts a program: how far it reaches from each end of an
//! enclave, and which pages are used.
//!
//! Placement does not depend on the policy, nor on the enclave's size while the two ends do not
//! meet, so one dry run serves for all.

use rangemap::RangeSet;
use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_pages::{Error, Layout, MAX_SPAN, Place};

use crate::bound::{Debt, seals};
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
    seals: u64,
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
            Debt { pages, by_faults: pages - files.count(outside), seals: *seals }
        })
    }

    fn reach(&mut self, script: &Script) -> Result<(), Error> {
        let span = PageRange::at(Page(0), MAX_SPAN);
        let mut layout = Layout::new(span, &mut Heap)?;
        let mut starts = Vec::with_capacity(script.regions.len());
        let (mut used, mut files) = (RangeSet::new(), RangeSet::new());
        for &step in &script.steps {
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
                    if matches!(step, Step::Place(perm, Source::File) if perm != Perm::NONE) {
                        files.insert(range.into());
                    }
                }
                Step::Map(part, perm, Source::File) if perm != Perm::NONE => {
                    files.insert(part.placed(&starts).into());
                }
                Step::Touch(part, _) => used.insert(part.placed(&starts).into()),
                Step::Unmap(part) => layout.free(part.placed(&starts))?,
                _ => {}
            }
        }
        used.extend(files.iter().cloned());
        let seals = script.steps.iter().filter(|&&step| seals(step)).count() as u64;
        self.footprints.push(Footprint { used: used.into(), files: files.into(), seals });
        Ok(())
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
