//! The preload library above Gramine with EDMM: the cache that it ships, over Gramine's rules.
//!
//! The library serves plain anonymous mappings, and replaces `malloc`. A recording does not show
//! single blocks, so the pages that glibc's heaps gained and lost stand in for the library's slabs.
//! Everything else reaches Gramine as it did.

use std::ops::Range;

use rangemap::RangeMap;
use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_config::Limits;
use ringfort_pages::{Cache, Error, MAX_SPAN, Policy, Supplier, Taken};

use crate::script::{Kind, Script, Source, Span, Step};
use crate::stock::gramine::events::{Enclave, loaded};
use crate::{Heap, Program, Tally};

/// An allowance for the library's code, its tables and its part-filled slabs.
const OWN_SHARE: Pages = Pages(96);
/// The library's usual slab for small blocks.
const SLAB: Pages = Pages(16);

pub(super) fn count(program: &Program, limits: &Limits, policy: Policy) -> Result<Tally, Error> {
    let mut tally = Tally::default();
    for script in &program.scripts {
        let mut process = Process::new(script, policy, limits.memory)?;
        script.steps.iter().try_for_each(|&step| process.play(step))?;
        let kept = process.cache.ledger().kept;
        tally = tally.with(Tally { kept, ..process.enclave().tally });
    }
    Ok(tally.on_top_of(loaded(limits), program.enclaves()))
}

/// Whether any process would load the library.
pub(super) fn reaches(program: &Program) -> bool {
    program.scripts.iter().any(|script| is_dynamic(script).contains(&true))
}

/// For each program that the process runs, whether it maps code from more than its own file.
fn is_dynamic(script: &Script) -> Vec<bool> {
    let is_code = |step: &&Step| match step {
        Step::Place(perm, Source::File) | Step::Map(_, perm, Source::File) => {
            perm.contains(Perm::EXEC)
        }
        _ => false,
    };
    let programs = script.steps.split(|step| matches!(step, Step::PlaceBrk)).skip(1);
    programs.map(|steps| steps.iter().filter(is_code).count() > 1).collect()
}

/// Where the cache put some of the program's pages: one of them, and its place there.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Home {
    program: Page,
    cache: Page,
}

impl Home {
    fn in_cache(self, pages: PageRange) -> PageRange {
        PageRange::at(self.cache + (pages.start() - self.program), pages.len())
    }
}

struct Process<'a> {
    script: &'a Script,
    policy: Policy,
    size: Pages,
    cache: Cache<Enclave, Heap>,
    /// The pages that came from the cache, by their addresses in the [`Enclave`].
    homes: RangeMap<Page, Home>,
    /// [`is_dynamic`], for the programs that are still to come.
    programs: std::vec::IntoIter<bool>,
    is_loaded: bool,
    /// The library looks at the clock only after it takes pages, and before it frees any.
    unseen_ticks: u32,
    /// What the next region is to replace.
    growing: Option<PageRange>,
}

impl<'a> Process<'a> {
    fn new(script: &'a Script, policy: Policy, size: Pages) -> Result<Self, Error> {
        Ok(Self {
            script,
            policy,
            size,
            cache: empty_cache(Enclave::default())?,
            homes: RangeMap::new(),
            programs: is_dynamic(script).into_iter(),
            is_loaded: false,
            unseen_ticks: 0,
            growing: None,
        })
    }

    fn enclave(&mut self) -> &mut Enclave {
        self.cache.supplier()
    }

    fn play(&mut self, step: Step) -> Result<(), Error> {
        if matches!(step, Step::PlaceBrk) {
            self.exec()?;
        }
        if !(self.is_loaded && self.serve(step)?) {
            let regions = &self.script.regions;
            self.enclave().play(regions, step);
        }
        self.enclave().note_peaks();
        Ok(())
    }

    /// A new program starts with a new library, if it loads one.
    fn exec(&mut self) -> Result<(), Error> {
        self.cache.flush();
        let mut enclave = std::mem::take(self.enclave());
        if self.is_loaded {
            enclave.remove(1, OWN_SHARE);
        }
        self.is_loaded = self.programs.next() == Some(true);
        if self.is_loaded {
            enclave.add_eagerly(OWN_SHARE, Perm::RW);
        }
        self.cache = empty_cache(enclave)?;
        self.cache.follow(self.policy, self.size);
        Ok(())
    }

    /// Does the library's part of `step`. Returns whether that was all of it.
    fn serve(&mut self, step: Step) -> Result<bool, Error> {
        let regions = &self.script.regions;
        let is = |span: Span, kind| regions[span.region].kind == kind;
        match step {
            Step::Place(perm, source) => {
                let (region, old) = (regions[self.enclave().starts.len()], self.growing.take());
                if (perm, source, region.kind) == (Perm::RW, Source::Zeroes, Kind::Ordinary) {
                    let pages = self.enclave().place(region.len);
                    if !old.is_some_and(|old| self.grow(old, pages)) {
                        self.enclave().tally.counts.swept += self.take(pages)?.0;
                    }
                    return Ok(true);
                }
            }
            Step::Map(span, Perm::RW, _) if is(span, Kind::Brk) => {
                return self.open(span, MAX_SPAN);
            }
            Step::Protect(span, Perm::RW) if is(span, Kind::Arena) => {
                return self.open(span, MAX_SPAN);
            }
            // An arena uses discarded pages again without a call, so the sizes of its blocks are lost.
            Step::Touch(span, _) if is(span, Kind::Arena) => return self.open(span, SLAB),
            Step::Discard(span) if is(span, Kind::Arena) => self.give(span)?,
            Step::Unmap(span) | Step::Shrink(span) => self.give(span)?,
            Step::Map(span, ..) => self.disown(span)?,
            Step::Protect(span, perm) if perm != Perm::RW => self.disown(span)?,
            Step::Grow(span) => self.growing = Some(self.placed(span)),
            Step::Fork => _ = self.cache.flush(),
            Step::Wait(ticks) => {
                let ticks = u32::try_from(ticks).unwrap_or(u32::MAX);
                self.unseen_ticks = self.unseen_ticks.saturating_add(ticks);
            }
            _ => {}
        }
        Ok(false)
    }

    /// Takes the pages of a heap's `span` that it does not have, up to `most` in one piece.
    fn open(&mut self, span: Span, most: Pages) -> Result<bool, Error> {
        let pages = self.placed(span);
        for mut gap in self.enclave().absent(pages) {
            while !gap.is_empty() {
                let piece = gap.first(most);
                self.take(piece)?;
                gap = gap.from_page(piece.end());
            }
        }
        Ok(true)
    }

    /// Returns how many of the pages may hold old data.
    fn take(&mut self, pages: PageRange) -> Result<Pages, Error> {
        let Taken { range, stale } = self.cache.take(pages.len())?;
        self.look_at_clock();
        self.settle(pages, range.start());
        Ok(stale.len())
    }

    /// Makes `old` into `new` where it lies, if the pages after it are free.
    fn grow(&mut self, old: PageRange, new: PageRange) -> bool {
        let whole =
            self.homes.get_key_value(&old.start()).filter(|(held, _)| held.end >= old.end());
        let Some(head) = whole.map(|(_, home)| home.in_cache(old)) else { return false };
        let grown = PageRange::at(head.start(), new.len());
        let has_room = self.cache.take_at(grown.from_page(head.end())).is_ok();
        if has_room {
            self.homes.remove(old.into());
            self.enclave().committed.remove(old.into());
            self.settle(new, head.start());
        }
        has_room
    }

    fn settle(&mut self, pages: PageRange, cache: Page) {
        self.homes.insert(pages.into(), Home { program: pages.start(), cache });
        self.enclave().committed.insert(pages.into());
    }

    /// Frees the part of `span` that came from the cache.
    fn give(&mut self, span: Span) -> Result<(), Error> {
        for (pages, in_cache) in self.leave(span) {
            self.look_at_clock();
            self.enclave().committed.remove(pages.into());
            self.cache.give(in_cache)?;
        }
        Ok(())
    }

    /// Leaves `span` to Gramine, since the cache holds only plain pages.
    fn disown(&mut self, span: Span) -> Result<(), Error> {
        self.leave(span).into_iter().try_for_each(|(_, in_cache)| self.cache.disown(in_cache))
    }

    /// Forgets the homes in `span`. Gives each part that had one, and its pages in the cache.
    fn leave(&mut self, span: Span) -> Vec<(PageRange, PageRange)> {
        let pages = self.placed(span);
        let parts = self.homes.overlapping(Range::from(pages)).map(|(held, home)| {
            let part = pages.intersect(held.clone().into());
            (part, home.in_cache(part))
        });
        let parts = parts.collect();
        self.homes.remove(pages.into());
        parts
    }

    fn look_at_clock(&mut self) {
        self.cache.tick(std::mem::take(&mut self.unseen_ticks));
    }

    fn placed(&mut self, span: Span) -> PageRange {
        span.placed(&self.enclave().starts)
    }
}

fn empty_cache(enclave: Enclave) -> Result<Cache<Enclave, Heap>, Error> {
    Cache::new(PageRange::at(Page(0), MAX_SPAN), enclave, Heap)
}

/// The cache's addresses are its own, so Gramine has only to count.
impl Supplier for Enclave {
    fn map(&mut self, range: PageRange) -> Result<(), Error> {
        self.add_eagerly(range.len(), Perm::RW);
        Ok(())
    }

    fn unmap(&mut self, range: PageRange) -> Result<(), Error> {
        self.remove(1, range.len());
        Ok(())
    }
}
