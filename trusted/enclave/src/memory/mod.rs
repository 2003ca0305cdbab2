//! The program's address space, with pages from the page manager.
//!
//! The manager decides where mappings go and when their pages are added. Beside it, `areas` holds
//! what Linux's calls must know and it does not tell. Each change makes room there first, asks the
//! manager, and is then recorded, so the two always agree and a refused call changes nothing.

mod access;
mod backend;
mod regions;
mod remap;

use ringfort_base::{PAGE_SIZE, Page, PageRange, Pages, Perm};
use ringfort_pages::{Error, Keep, Manager, Place, Policy, RunMap, Usage, Value};
use ringfort_requests::layout::{self, PROGRAM};
use ringfort_requests::{Ending, Errno, Manifest};

use self::backend::Monitor;
use self::regions::Regions;
pub use self::regions::{OWN_SLOT, Slot, slot_address};
use crate::{Change, Machine, Result, require};

/// The stack, and the inaccessible gap below it. Both are Linux's defaults.
pub const STACK: Pages = Pages::mib(8);
const STACK_GAP: Pages = Pages::mib(1);

/// The addresses held for `brk`. Past them, the C library turns to `mmap`.
const HEAP: Pages = Pages::mib(16 << 10);

/// Windows follow the faults. No freed page is kept, since a kept page would not fault.
const POLICY: Policy = Policy { keep: Some(Keep::Size(Pages::ZERO)), ..Policy::AUTO };

bitflags::bitflags! {
    /// What is at a page. The lowest bits are its [`Perm`].
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Area: u8 {
        const PERM = 7;
        const MAPPED = 1 << 3;
        /// It was read from a file, which cannot be read again.
        const FILE = 1 << 4;
        const PINNED = 1 << 5;
    }
}

impl Area {
    const fn perm(self) -> Perm {
        Perm::from_bits_truncate(self.bits())
    }

    const fn with_perm(self, perm: Perm) -> Self {
        self.difference(Self::PERM).union(Self::from_bits_retain(perm.effective().bits()))
    }
}

impl Value for Area {
    fn weight(self, _: Pages) -> u32 {
        0
    }
}

pub struct Memory<M: Machine> {
    machine: M,
    manager: Manager<Monitor<M>, M::Tables>,
    areas: RunMap<Area, M::Tables>,
    heap: PageRange,
    /// The program's break.
    heap_end: u64,
    pub regions: Regions,
}

/// The pages that hold `len` bytes from the start of a page.
pub fn range(address: u64, len: u64) -> Result<PageRange> {
    require(address.is_multiple_of(PAGE_SIZE), Errno::INVAL)?;
    PageRange::checked(Page::containing(address), Pages::holding(len)).ok_or(Errno::NOMEM)
}

/// Linux gives one error for no room, no memory and no mapping.
fn refused<T, E>(result: core::result::Result<T, E>) -> Result<T> {
    result.map_err(|_| Errno::NOMEM)
}

impl<M: Machine> Memory<M> {
    /// Takes over the pages that were loaded, and maps the rest of the segments and the stack.
    ///
    /// One measurement covers the manifest and every loaded page, so a loader that sets them at odds
    /// has only made another program. Checking the ends of each segment shows such a mistake, at a
    /// cost that does not grow with the code.
    pub fn new(machine: M, manifest: &Manifest) -> Self {
        for segment in manifest.segments() {
            let loaded = segment.pages.first(segment.loaded);
            for end in [loaded.first(Pages(1)), loaded.last(Pages(1))] {
                backend::insist(machine, Change::Verify, end, segment.perm);
            }
        }
        Self::lay_out(machine, manifest).unwrap_or_else(|_| machine.end(Ending::OutOfMemory))
    }

    fn lay_out(machine: M, manifest: &Manifest) -> Result<Self> {
        let (span, segments) = (layout::pages(&PROGRAM), manifest.segments());
        let monitor = Monitor { machine, loaded: Some(segments.iter().map(|it| it.loaded).sum()) };
        let mut memory = Self {
            machine,
            manager: refused(Manager::new(span, POLICY, monitor, M::Tables::default()))?,
            areas: refused(RunMap::new(span, &mut M::Tables::default()))?,
            heap: PageRange::at(manifest.end(), HEAP),
            heap_end: manifest.end().address(),
            regions: Regions::default(),
        };
        memory.release(span.below(memory.heap.end()), true)?;
        for segment in segments.iter().filter(|segment| segment.loaded > Pages::ZERO) {
            let loaded = segment.pages.first(segment.loaded);
            memory.add(Place::Fixed(loaded), Area::MAPPED.with_perm(Perm::RW), Usage::Filled)?;
            memory.seal_file(loaded, segment.perm)?;
        }
        for segment in segments.iter().filter(|segment| segment.loaded < segment.pages.len()) {
            let zeros = segment.pages.from_page(segment.pages.start() + segment.loaded);
            memory.map(Place::Fixed(zeros), segment.perm)?;
        }
        let perm = if manifest.executable_stack { Perm::all() } else { Perm::RW };
        memory.map(Place::Fixed(span.last(STACK + STACK_GAP)), Perm::NONE)?;
        memory.add(Place::Fixed(span.last(STACK)), Area::MAPPED.with_perm(perm), Usage::Stack)?;
        Ok(memory)
    }

    /// Maps zeros.
    pub fn map(&mut self, place: Place, perm: Perm) -> Result<PageRange> {
        self.add(place, Area::MAPPED.with_perm(perm), Usage::Ordinary)
    }

    fn add(&mut self, place: Place, area: Area, usage: Usage) -> Result<PageRange> {
        if let Place::Fixed(range) = place {
            require(self.areas.span().covers(range), Errno::NOMEM)?;
            self.require_none(range, Area::PINNED, Errno::PERM)?;
        }
        refused(self.areas.reserve(2))?;
        let range = refused(self.manager.map(place, area.perm(), usage))?;
        self.areas.set(range, area);
        Ok(range)
    }

    /// Gives its final permissions to a mapping that now holds a file's contents.
    pub fn seal_file(&mut self, range: PageRange, perm: Perm) -> Result<()> {
        self.protect(range, perm)?;
        self.mark(range, |area| area | Area::FILE);
        Ok(())
    }

    pub fn unmap(&mut self, range: PageRange) -> Result<()> {
        self.release(range.intersect(self.areas.span()), false)
    }

    /// Unmaps a range, and may `hold` its addresses for `brk`.
    fn release(&mut self, range: PageRange, hold: bool) -> Result<()> {
        if !range.is_empty() {
            self.require_none(range, Area::PINNED, Errno::PERM)?;
            refused(self.areas.reserve_for(range))?;
            let (manager, place) = (&self.manager, Place::Fixed(range));
            refused(if hold { manager.reserve(place).map(drop) } else { manager.unmap(range) })?;
            self.areas.set(range, Area::empty());
        }
        Ok(())
    }

    pub fn protect(&mut self, range: PageRange, perm: Perm) -> Result<()> {
        self.require_mapped(range)?;
        self.require_none(range, Area::PINNED, Errno::PERM)?;
        if !range.is_empty() {
            // Room for this change, and for a mark on the same range.
            refused(self.areas.reserve(2))?;
            refused(self.manager.protect(range, perm))?;
            self.mark(range, |area| area.with_perm(perm));
        }
        Ok(())
    }

    /// Frees the pages of a range, which then reads as zeros.
    pub fn discard(&mut self, range: PageRange) -> Result<()> {
        self.require_mapped(range)?;
        self.require_none(range, Area::PINNED, Errno::PERM)?;
        self.require_none(range, Area::FILE, Errno::INVAL)?;
        if range.is_empty() { Ok(()) } else { refused(self.manager.discard(range)) }
    }

    /// As `brk`: gives the break, which is the old one if it cannot move.
    pub fn set_break(&mut self, address: u64) -> u64 {
        let [old, new] = [self.heap_end, address].map(|end| Page(end.div_ceil(PAGE_SIZE)));
        let grown = PageRange::new(old, new);
        let moved = (self.heap.start().address()..=self.heap.end().address()).contains(&address)
            && if grown.is_empty() {
                self.release(PageRange::new(new, old), true).is_ok()
            } else {
                self.is_vacant(grown) && self.map(Place::Fixed(grown), Perm::RW).is_ok()
            };
        if moved {
            self.heap_end = address;
        }
        self.heap_end
    }

    /// Adds the missing pages of a range, and has the monitor confirm that each is the enclave's
    /// alone and has exactly `perm`. With `pin`, nothing can change them afterwards.
    pub fn verify(&mut self, range: PageRange, perm: Perm, pin: bool) -> Result<()> {
        let perm = perm.effective();
        require(perm != Perm::NONE, Errno::INVAL)?;
        self.require_mapped(range)?;
        require(self.areas.runs(range).all(|(_, area)| area.perm() == perm), Errno::ACCES)?;
        refused(self.areas.reserve(2))?;
        refused(range.pages().try_for_each(|page| self.manager.fault(page, perm)))?;
        backend::insist(self.machine, if pin { Change::Pin } else { Change::Verify }, range, perm);
        if pin {
            self.mark(range, |area| area | Area::PINNED);
        }
        Ok(())
    }

    /// Makes a page ready for `access`, if its mapping allows that.
    pub fn touch(&self, page: Page, access: Perm) -> Result<()> {
        match self.manager.fault(page, access) {
            Ok(()) => Ok(()),
            Err(Error::NoMemory | Error::NoMetadata) => self.machine.end(Ending::OutOfMemory),
            Err(_) => Err(Errno::FAULT),
        }
    }

    pub fn is_vacant(&self, range: PageRange) -> bool {
        self.areas.span().covers(range)
            && self.require_none(range, Area::MAPPED, Errno::EXIST).is_ok()
    }

    pub fn require_mapped(&self, range: PageRange) -> Result<()> {
        let mapped = || self.areas.runs(range).all(|(_, area)| area.contains(Area::MAPPED));
        require(range.is_empty() || (self.areas.span().covers(range) && mapped()), Errno::NOMEM)
    }

    /// Fails if any page of `range`, which is in the span, has `flag`.
    fn require_none(&self, range: PageRange, flag: Area, error: Errno) -> Result<()> {
        require(self.areas.runs(range).all(|(_, area)| !area.contains(flag)), error)
    }

    /// Changes each area of `range`, for whose ends there must be room.
    fn mark(&mut self, mut range: PageRange, change: impl Fn(Area) -> Area) {
        while let Some((run, area)) = self.areas.next(&mut range) {
            self.areas.set(run, change(area));
        }
    }
}
