//! A value for every page of a span, stored as maximal runs of equal values.
//!
//! Memory grows with the number of runs and time with its logarithm, whatever their lengths. That
//! is why a large reservation costs no more than a small one.

use ringfort_base::{Page, PageRange, Pages};

use crate::tree::{Entry, Tree};
use crate::{Full, Metadata};

/// What a [`RunMap`] holds. Every page starts with the default.
pub trait Value: Copy + Default + Eq {
    /// The measure by which a run of `len` such pages is searched for. Zero hides it.
    fn weight(self, len: Pages) -> u32;
}

/// A map from each page of a span to a value.
pub struct RunMap<V: Value, M: Metadata> {
    span: PageRange,
    tree: Tree<V, M>,
}

impl<V: Value, M: Metadata> RunMap<V, M> {
    /// A map of `span`, which is not empty.
    ///
    /// # Errors
    ///
    /// The metadata cannot hold one run.
    pub fn new(span: PageRange, metadata: &mut M) -> Result<Self, Full> {
        Ok(Self { span, tree: Tree::new(entry(span, V::default()), metadata)? })
    }

    /// The pages that have values.
    pub fn span(&self) -> PageRange {
        self.span
    }

    /// The whole run around `page`, which is in the span.
    pub fn at(&self, page: Page) -> (PageRange, V) {
        let (entry, next) = self.tree.floor(page);
        (PageRange::new(entry.key, next.min(self.span.end())), entry.value)
    }

    /// Takes the first run, clipped, off the front of `rest`. Unlike an iterator this borrows
    /// nothing, so a loop may change the map as it goes.
    pub fn next(&self, rest: &mut PageRange) -> Option<(PageRange, V)> {
        if rest.is_empty() {
            return None;
        }
        let (run, value) = self.at(rest.start());
        let run = run.intersect(*rest);
        *rest = rest.from_page(run.end());
        Some((run, value))
    }

    /// The runs in `range`, clipped to it.
    pub fn runs(&self, range: PageRange) -> impl DoubleEndedIterator<Item = (PageRange, V)> {
        Runs { map: self, rest: range }
    }

    /// The lowest run that weighs at least `weight`.
    pub fn first_weighing(&self, weight: u32) -> Option<(PageRange, V)> {
        self.tree.first_weighing(weight).map(|start| self.at(start))
    }

    /// The highest run that starts below `limit` and weighs at least `weight`.
    pub fn last_weighing(&self, weight: u32, limit: Page) -> Option<(PageRange, V)> {
        self.tree.last_weighing(weight, limit).map(|start| self.at(start))
    }

    /// Makes room for `runs` more runs.
    ///
    /// # Errors
    ///
    /// The metadata is full.
    pub fn reserve(&mut self, runs: usize) -> Result<(), Full> {
        self.tree.reserve(runs)
    }

    /// Makes room for any changes to whole runs of `range`: one more run for each of its ends that
    /// cuts one. So whole runs can be changed even when the metadata is full.
    ///
    /// # Errors
    ///
    /// The metadata is full.
    pub fn reserve_for(&mut self, range: PageRange) -> Result<(), Full> {
        self.reserve(2).or_else(|Full| {
            let cuts = |end: &&Page| self.span.contains(**end) && self.at(**end).0.start() != **end;
            self.reserve([range.start(), range.end()].iter().filter(cuts).count())
        })
    }

    /// Gives `value` to every page of `range`, which is in the span and is not empty. Room for it
    /// must have been reserved.
    pub fn set(&mut self, range: PageRange, value: V) {
        let before = if range.start() > self.span.start() {
            self.at(range.start() - Pages(1))
        } else {
            (range, value)
        };
        let after = if range.end() == self.span.end() {
            (range, value)
        } else if before.0.contains(range.end()) {
            before
        } else {
            self.at(range.end())
        };
        let start = if before.1 == value { before.0.start() } else { range.start() };
        let end = if after.1 == value { after.0.end() } else { range.end() };
        let entries = [
            entry(before.0.below(start), before.1),
            entry(PageRange::new(start, end), value),
            entry(after.0.from_page(end), after.1),
        ];
        let distinct = usize::from(before.1 == value)..3 - usize::from(after.1 == value);
        self.tree.splice(&(before.0.start()..=range.end()), &entries[distinct]);
    }
}

struct Runs<'a, V: Value, M: Metadata> {
    map: &'a RunMap<V, M>,
    rest: PageRange,
}

impl<V: Value, M: Metadata> Iterator for Runs<'_, V, M> {
    type Item = (PageRange, V);

    fn next(&mut self) -> Option<Self::Item> {
        self.map.next(&mut self.rest)
    }
}

impl<V: Value, M: Metadata> DoubleEndedIterator for Runs<'_, V, M> {
    fn next_back(&mut self) -> Option<Self::Item> {
        let (run, value) = self.map.at(self.rest.pages().next_back()?);
        let run = run.intersect(self.rest);
        self.rest = self.rest.below(run.start());
        Some((run, value))
    }
}

fn entry<V: Value>(run: PageRange, value: V) -> Entry<V> {
    Entry::new(run.start(), value.weight(run.len()), value)
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::vec::Vec;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Fixed;

    const SPAN: u64 = 3000;

    impl Value for u8 {
        fn weight(self, len: Pages) -> u32 {
            if self == 0 { u32::try_from(len.0).unwrap() } else { 0 }
        }
    }

    fn runs_of(pages: &[u8]) -> Vec<(PageRange, u8)> {
        let mut start = Page(0);
        let run = |chunk: &[u8]| {
            let range = PageRange::at(start, Pages(chunk.len() as u64));
            start = range.end();
            (range, chunk[0])
        };
        pages.chunk_by(|a, b| a == b).map(run).collect()
    }

    fn change() -> impl Strategy<Value = (u64, u64, u8)> {
        (0..SPAN, prop_oneof![200 => 1..3u64, 4 => 1..60u64, 1 => 1..SPAN], 0..4u8)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_map_agrees_with_an_array(
            changes in prop::collection::vec(change(), 0..2500),
            (weight, limit) in (1..8u32, 0..SPAN),
        ) {
            let span = PageRange::at(Page(0), Pages(SPAN));
            let mut map = RunMap::<u8, _>::new(span, &mut Fixed::<340>).unwrap();
            let mut pages = std::vec![0; usize::try_from(SPAN).unwrap()];
            for batch in changes.chunks(100) {
                for &(start, len, value) in batch {
                    let range = PageRange::at(Page(start), Pages(len)).intersect(span);
                    map.reserve_for(range).unwrap();
                    map.set(range, value);
                    range.pages().for_each(|page| pages[usize::try_from(page.0).unwrap()] = value);
                }
                let expected = runs_of(&pages);
                prop_assert_eq!(&map.runs(span).collect::<Vec<_>>(), &expected);
                prop_assert!(map.runs(span).rev().eq(expected.iter().copied().rev()));
                let heavy = || expected.iter().copied().filter(|(r, v)| v.weight(r.len()) >= weight);
                prop_assert_eq!(map.first_weighing(weight), heavy().next());
                let last = heavy().rfind(|(run, _)| run.start() < Page(limit));
                prop_assert_eq!(map.last_weighing(weight, Page(limit)), last);
            }
        }
    }

    #[test]
    fn a_full_map_refuses_a_cut_and_still_changes_whole_runs() {
        let span = PageRange::at(Page(0), Pages(SPAN));
        let mut map = RunMap::<u8, _>::new(span, &mut Fixed::<30>).unwrap();
        let mut next = PageRange::single(Page(1));
        while map.reserve_for(next).is_ok() {
            map.set(next, 1);
            next = PageRange::single(next.end() + Pages(1));
        }
        assert!(map.runs(span).count() >= 13 * 28);
        let first = PageRange::single(Page(1));
        assert_eq!(map.reserve_for(first), Ok(()));
        map.set(first, 0);
        assert_eq!(map.reserve_for(next), Ok(()));
    }
}
