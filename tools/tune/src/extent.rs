//! How far the page manager's placement reaches from each end of an enclave.
//!
//! Placement does not depend on the policy, nor on the enclave's size while the two ends do not
//! meet, so one dry run serves for all.

use ringfort_base::{Page, PageRange, Pages};
use ringfort_pages::{Error, Layout, MAX_SPAN, Place};

use crate::script::{Script, Step};
use crate::{Heap, ReplayError};

#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    pub low: Pages,
    pub high: Pages,
}

impl Extent {
    pub fn of(scripts: &[Script]) -> Result<Self, ReplayError> {
        let mut extent = Self::default();
        for script in scripts {
            extent.reach(script).map_err(|_| ReplayError::TooLarge)?;
        }
        Ok(extent)
    }

    fn reach(&mut self, script: &Script) -> Result<(), Error> {
        let span = PageRange::at(Page(0), MAX_SPAN);
        let mut layout = Layout::new(span, &mut Heap)?;
        let mut starts = Vec::with_capacity(script.regions.len());
        for step in &script.steps {
            let region = script.regions.get(starts.len());
            let (place, sparse) = match (*step, region) {
                (Step::Unmap(span), _) => {
                    layout.free(span.placed(&starts))?;
                    continue;
                }
                (Step::PlaceBrk, Some(region)) => (Place::Anywhere(region.len), false),
                (Step::Place(perm, _), Some(region)) => {
                    let place = Place::Anywhere(region.len);
                    (place, place.is_sparse(perm, region.usage()))
                }
                _ => continue,
            };
            let range = layout.hold(place, sparse)?;
            starts.push(range.start());
            if sparse {
                self.high = self.high.max(span.end() - range.start());
            } else {
                self.low = self.low.max(range.end() - span.start());
            }
        }
        Ok(())
    }
}
