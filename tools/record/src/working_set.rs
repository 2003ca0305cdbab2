//! The memory that a program really uses, and how often it would miss in an EPC of a given size.
//!
//! The samples that share a start form a *round*, which traces the program's *footprint*: the
//! distinct pages used, against the time since that start. A cache that keeps the most recently
//! used pages is full of the round's own pages once the footprint reaches its size. From then on
//! every page that is new to the round is a miss, so the footprint's slope there is the miss rate.

use std::time::Duration;

use ringfort_base::Pages;

use crate::{Recording, Sample};

/// The sampled use of memory by all live processes together, since they would share one EPC.
///
/// It counts every kind of page, read or written: code and mapped files too. A page that two
/// processes use counts twice, as each enclave would hold a copy. It misses pages that were
/// unmapped before the sample, and may miss those that stayed in a core's TLB throughout, which
/// are some 16 MiB at most.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorkingSet {
    samples: Vec<Sample>,
}

impl Recording {
    /// The working set, from [`Self::samples`].
    pub fn working_set(&self) -> WorkingSet {
        WorkingSet { samples: self.samples.clone() }
    }
}

impl WorkingSet {
    /// Whether nothing was sampled. Every figure is then zero, and means nothing.
    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    /// The end of each round, and the pages used during it. A round starts where the last ended.
    pub fn over_time(&self) -> Vec<(Duration, Pages)> {
        self.rounds().map(|round| (round.end(), round.used())).collect()
    }

    /// The most pages used in one round.
    pub fn peak(&self) -> Pages {
        self.rounds().map(Round::used).max().unwrap_or_default()
    }

    /// Only the rounds that start at or after `time`, which may be none. Times are unchanged.
    pub fn since(&self, time: Duration) -> Self {
        Self { samples: self.samples.iter().filter(|it| it.start >= time).copied().collect() }
    }

    /// Estimates how many pages would be brought into an EPC that holds `epc` pages of the program
    /// and evicts the least recently used, for each second of the native run. It is zero from
    /// [`Self::peak`] upwards.
    ///
    /// - For a program that fills the EPC within the shortest window, which is a millisecond or
    ///   more, this is a lower bound: a page counts once however often it would have missed.
    /// - The slope is taken between samples, whose windows differ fourfold. It is too low, even by
    ///   several times, for a sweep that is only a little larger than the EPC.
    /// - Reuse slower than a round is not seen. That hides at most `epc` misses in each round.
    /// - The rate at which a round fills the EPC stands for the whole round. A burst may be missed
    ///   or overstated, and first touches count as misses, so leave out start-up with
    ///   [`Self::since`].
    pub fn misses_per_second(&self, epc: Pages) -> f64 {
        let seconds: f64 = self.rounds().map(Round::seconds).sum();
        let misses: f64 = self.rounds().map(|round| round.miss_rate(epc) * round.seconds()).sum();
        if seconds > 0.0 { misses / seconds } else { 0.0 }
    }

    fn rounds(&self) -> impl Iterator<Item = Round<'_>> {
        self.samples.chunk_by(|a, b| a.start == b.start).map(Round)
    }
}

/// One or more samples with the same start, from the shortest.
#[derive(Clone, Copy)]
struct Round<'a>(&'a [Sample]);

impl Round<'_> {
    fn end(self) -> Duration {
        self.0[self.0.len() - 1].end
    }

    fn seconds(self) -> f64 {
        self.end().saturating_sub(self.0[0].start).as_secs_f64()
    }

    /// Not always the last sample's count, which lacks what was unmapped meanwhile.
    fn used(self) -> Pages {
        self.0.iter().map(|sample| sample.used).max().unwrap_or_default()
    }

    /// The footprint's slope where it first passes `epc`, in pages a second.
    fn miss_rate(self, epc: Pages) -> f64 {
        let (mut time, mut used) = (self.0[0].start, Pages::ZERO);
        for sample in self.0 {
            if sample.used > epc && sample.end > time {
                let elapsed = sample.end.saturating_sub(time);
                return (sample.used - used).0 as f64 / elapsed.as_secs_f64();
            }
            (time, used) = (sample.end, sample.used.min(epc));
        }
        0.0
    }
}
