//! A bounded range of addresses, in which blocks are placed by first fit.

use ringfort_base::{Page, PageRange, Pages};
use ringfort_pages::{RunMap, Value};

use super::blocks::{Blocks, Move};
use crate::Heap;
use crate::script::Span;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Taken(bool);

impl Value for Taken {
    fn weight(self, len: Pages) -> u32 {
        if self.0 { 0 } else { weight(len) }
    }
}

/// Exact for any block, since a replay refuses a program past 2^31 pages.
fn weight(len: Pages) -> u32 {
    u32::try_from(len.0).unwrap_or(u32::MAX)
}

pub(crate) struct Space {
    runs: RunMap<Taken, Heap>,
    /// Where each block so far was placed.
    starts: Vec<Page>,
}

impl Space {
    pub fn new(size: Pages) -> Self {
        let span = PageRange::at(Page(0), size.max(Pages(1)));
        Self { runs: RunMap::new(span, &mut Heap).expect("a vector can grow"), starts: Vec::new() }
    }

    pub fn end(&self) -> Page {
        self.runs.span().end()
    }

    /// `len` free pages at `start`, if they are there.
    pub fn at(&self, start: Page, len: Pages) -> Option<PageRange> {
        let range =
            PageRange::checked(start, len).filter(|&range| self.runs.span().covers(range))?;
        let (run, Taken(taken)) = self.runs.at(start);
        (!taken && run.covers(range)).then_some(range)
    }

    /// The highest `len` free pages below `limit`.
    pub fn highest(&self, len: Pages, limit: Page) -> Option<PageRange> {
        let (gap, _) = self.runs.last_weighing(weight(len), limit)?;
        let (gap, _) = match gap.below(limit) {
            clipped if clipped.len() >= len => (clipped, Taken(false)),
            _ => self.runs.last_weighing(weight(len), gap.start())?,
        };
        Some(gap.last(len))
    }

    /// Makes `range` the next block.
    pub fn take(&mut self, range: PageRange) {
        self.set(range, true);
        self.starts.push(range.start());
    }

    pub fn give(&mut self, span: Span) {
        self.set(span.placed(&self.starts), false);
    }

    fn set(&mut self, range: PageRange, taken: bool) {
        self.runs.reserve_for(range).expect("a vector can grow");
        self.runs.set(range, Taken(taken));
    }
}

/// How far the blocks reach after each move, when each takes the lowest gap of an endless space.
pub(crate) fn reaches(blocks: &Blocks) -> impl Iterator<Item = Pages> {
    let mut space = Space::new(Pages(Page::LIMIT.0));
    blocks.moves.iter().map(move |&next| {
        match next {
            Move::Take(len) | Move::TakeBrk(len) => {
                let (gap, _) =
                    space.runs.first_weighing(weight(len)).expect("the space is endless");
                space.take(gap.first(len));
            }
            Move::Give(span) => space.give(span),
            Move::Warm => {}
        }
        Pages(space.runs.at(space.end() - Pages(1)).0.start().0)
    })
}

/// The smallest space that holds the blocks when nothing is random: their peak and their holes.
pub(crate) fn depth(blocks: &Blocks) -> Pages {
    reaches(blocks).max().unwrap_or_default()
}
