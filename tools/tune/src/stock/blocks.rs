//! A process as an allocator sees it: blocks that are taken and given back.

use std::ops::Range;

use rangemap::RangeMap;
use ringfort_base::{Page, PageRange, Pages, Perm};

use crate::habits::ARENA;
use crate::script::{Kind, Region, Script, Source, Span, Step};

/// What glibc maps, at least, when the break will not move (`MMAP_AS_MORECORE_SIZE`).
const BRK_FALLBACK: Pages = Pages::mib(1);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Move {
    /// Takes the next block.
    Take(Pages),
    /// Takes the next block, which is for the break.
    TakeBrk(Pages),
    /// Gives back part of a block. The span's region is the block's number.
    Give(Span),
    /// The warm-up is over.
    Warm,
}

#[derive(Debug, Default)]
pub(crate) struct Blocks {
    pub moves: Vec<Move>,
    /// The most that was held at once.
    pub peak: Pages,
    held: Pages,
    taken: usize,
}

/// The settings that decide the size of some mappings.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub stack: Pages,
    pub brk: Pages,
}

impl Blocks {
    /// For a runtime with `mmap`: each region that `counts` accepts is a block, whatever its
    /// permissions. Past the limit of the break, `malloc` maps blocks and never unmaps them.
    pub fn mapped(script: &Script, sizes: Sizes, counts: impl Fn(usize) -> bool) -> Self {
        let mut blocks = Self::default();
        // For each region, what it holds. A resized one is given back whole, and once.
        let mut homes: Vec<Option<Span>> = Vec::with_capacity(script.regions.len());
        let mut brk_room = sizes.brk;
        for &step in &script.steps {
            match step {
                Step::Place(..) | Step::PlaceBrk => {
                    let region = script.regions[homes.len()];
                    let take = match region.kind {
                        Kind::Brk => Move::TakeBrk(sizes.brk),
                        Kind::LimitStack { guard } => Move::Take(guard + sizes.stack),
                        // Whether glibc needs twice the size to align one varies from run to run.
                        Kind::Arena => Move::Take(ARENA + ARENA),
                        _ => Move::Take(region.len),
                    };
                    let home = counts(homes.len()).then(|| blocks.take(take)).flatten();
                    if let Some(home) =
                        home.filter(|_| region.kind == Kind::Arena && region.len == ARENA)
                    {
                        blocks.give(Span { pages: home.pages.last(ARENA), ..home });
                    }
                    homes.push(home);
                }
                Step::Map(span, ..) if script.regions[span.region].kind == Kind::Brk => {
                    let lacking = Pages(span.pages.end().0).saturating_sub(brk_room);
                    if lacking > Pages::ZERO && counts(span.region) {
                        blocks.take(Move::Take(lacking.max(BRK_FALLBACK)));
                        brk_room += lacking.max(BRK_FALLBACK);
                    }
                }
                Step::Unmap(span) => {
                    let home = &mut homes[span.region];
                    let given = match script.regions[span.region].kind {
                        Kind::Brk | Kind::LimitStack { .. } => home.take(),
                        _ => home.map(|home| Span { pages: span.pages, ..home }),
                    };
                    if let Some(given) = given {
                        blocks.give(given);
                    }
                }
                _ => {}
            }
        }
        blocks
    }

    /// For a runtime with only a heap: whatever becomes accessible is a block, if `counts` accepts
    /// its region and source. A reservation is nothing until it is used.
    pub fn accessible(script: &Script, counts: impl Fn(Region, Source) -> bool) -> Self {
        let mut heap = Accessible::default();
        let (mut starts, mut sources, mut end) = (Vec::new(), Vec::new(), Page(0));
        for &step in &script.steps {
            let (span, perm) = match step {
                Step::Place(perm, source) => {
                    sources.push(source);
                    let pages = PageRange::at(Page(0), script.regions[starts.len()].len);
                    (Span { region: starts.len(), pages }, perm)
                }
                Step::PlaceBrk => {
                    sources.push(Source::Zeroes);
                    (Span { region: starts.len(), pages: PageRange::single(Page(0)) }, Perm::NONE)
                }
                Step::Map(span, perm, _) | Step::Protect(span, perm) => (span, perm),
                Step::Unmap(span) | Step::Shrink(span) => (span, Perm::NONE),
                Step::Warm => {
                    heap.blocks.moves.push(Move::Warm);
                    continue;
                }
                _ => continue,
            };
            let region = script.regions[span.region];
            if span.region == starts.len() {
                starts.push(end);
                end += region.len;
            }
            if perm == Perm::NONE {
                heap.close(span.placed(&starts));
            } else if counts(region, sources[span.region]) {
                heap.open(span.placed(&starts));
            }
        }
        heap.blocks
    }

    /// Returns the new block, unless it is empty.
    fn take(&mut self, take: Move) -> Option<Span> {
        let (Move::Take(len @ Pages(1..)) | Move::TakeBrk(len @ Pages(1..))) = take else {
            return None;
        };
        self.moves.push(take);
        self.held += len;
        self.peak = self.peak.max(self.held);
        self.taken += 1;
        Some(Span { region: self.taken - 1, pages: PageRange::at(Page(0), len) })
    }

    fn give(&mut self, span: Span) {
        self.moves.push(Move::Give(span));
        self.held -= span.pages.len();
    }
}

/// The accessible pages of regions that are laid end to end.
#[derive(Default)]
struct Accessible {
    blocks: Blocks,
    /// The number and the start of each page's block.
    homes: RangeMap<Page, (usize, Page)>,
}

impl Accessible {
    fn open(&mut self, range: PageRange) {
        let gaps: Vec<_> = self.homes.gaps(&range.into()).collect();
        for gap in gaps {
            if let Some(block) = self.blocks.take(Move::Take(gap.end - gap.start)) {
                self.homes.insert(gap.clone(), (block.region, gap.start));
            }
        }
    }

    fn close(&mut self, range: PageRange) {
        for (held, &(region, start)) in self.homes.overlapping(Range::from(range)) {
            let part = range.intersect(held.clone().into());
            let pages = PageRange::at(Page((part.start() - start).0), part.len());
            self.blocks.give(Span { region, pages });
        }
        self.homes.remove(range.into());
    }
}
