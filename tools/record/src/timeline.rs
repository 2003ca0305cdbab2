//! Mapped and touched memory against time, at the resolution of a chart.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use ringfort_base::Pages;

use crate::{ProcessId, Recording};

/// An amount of memory, by both measures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// As [`crate::AddressSpace::mapped`].
    pub mapped: Pages,
    /// As [`crate::AddressSpace::touched`].
    pub touched: Pages,
}

/// One slice of a run, with the highest value that each figure had in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slice {
    /// When the slice starts. It lasts until the next, or the end of the run.
    pub time: Duration,
    /// The most in one process. It need not be the same process for each measure or slice.
    pub largest: Usage,
}

impl Recording {
    /// Cuts the run into `points` equal slices, or as many as there are entries if that is fewer.
    /// No peak is lost, however brief. Like [`Self::peaks`], it takes one pass over the entries.
    pub fn over_time(&self, points: usize) -> Vec<Slice> {
        let (Some(last), 1..) = (self.entries.last(), points) else { return Vec::new() };
        let points = points.min(self.entries.len()) as u128;
        let length = self.wall_time.max(last.time).as_nanos();
        let mut starts = (0..points).map(|n| Duration::from_nanos_u128(length * n / points));
        let mut next = starts.next();

        let (mut mapped, mut touched) = (Tally::default(), Tally::default());
        let (mut slices, mut present) = (Vec::<Slice>::new(), Slice::default());
        self.replay(|step| {
            while let Some(time) = next.filter(|&start| start <= step.time) {
                slices.push(Slice { time, ..present });
                next = starts.next();
            }
            mapped.set(step.process, step.space.mapped());
            touched.set(step.process, step.space.touched());
            present.largest = Usage { mapped: mapped.largest(), touched: touched.largest() };
            if let Some(slice) = slices.last_mut() {
                slice.largest.raise_to(present.largest);
            }
        });
        slices.extend(next.into_iter().chain(starts).map(|time| Slice { time, ..present }));
        slices
    }
}

impl Usage {
    fn raise_to(&mut self, other: Self) {
        self.mapped = self.mapped.max(other.mapped);
        self.touched = self.touched.max(other.touched);
    }
}

/// One measure of every process for which it is not zero.
#[derive(Default)]
struct Tally {
    sizes: HashMap<ProcessId, Pages>,
    ranked: BTreeSet<(Pages, ProcessId)>,
}

impl Tally {
    fn set(&mut self, process: ProcessId, size: Pages) {
        if let Some(old) = self.sizes.remove(&process) {
            self.ranked.remove(&(old, process));
        }
        if size > Pages::ZERO {
            self.sizes.insert(process, size);
            self.ranked.insert((size, process));
        }
    }

    fn largest(&self) -> Pages {
        self.ranked.last().map_or(Pages::ZERO, |&(size, _)| size)
    }
}
