//! The G-stage: keeps a host that runs in VS-mode out of secure pages, whatever its own tables say.
//!
//! The table area holds an Sv39x4 identity map, with a hole at each page of RAM that is not the
//! host's. Every entry has a fixed slot, so a hole needs neither memory nor a lock. Each 2 MiB is one
//! huge leaf until its first hole, and from then on points to its leaf table, which boot has filled.
//! Only the holder of a page writes its leaf.

use ringfort_mmu::{PAGE_SIZE, Perm};

use crate::sv39::{Entry, Level, Level::Leaf, Level::Middle, Level::Root, WORD};
use crate::{Board, Frame, Monitor, Owner, Platform};

const HUGE_PAGE: u64 = Middle.span();

impl Board<'_> {
    /// Whether the area has a slot for every page, and no huge leaf covers both RAM and a device.
    /// The root has four aligned pages (Privileged ISA, "Guest Physical Address Translation").
    pub(crate) fn fits_gstage(&self) -> bool {
        let fits = |&level: &Level| self.slot(level, self.ram.end - 1) < self.part(level).end;
        Level::ALL.iter().all(fits)
            && (self.ram.start | self.ram.end).is_multiple_of(HUGE_PAGE)
            && (self.tables[2] | self.tables[3]).is_multiple_of(4 * PAGE_SIZE)
            && self.devices.iter().all(|device| device.range.end <= self.ram.start)
    }

    /// Maps RAM, and the 2 MiB around each listed device, within which PMP decides.
    pub(crate) fn build_gstage(&self, platform: &impl Platform) {
        let ranges = self.devices.iter().map(|device| &device.range).chain([&self.ram]);
        for huge in ranges.flat_map(|it| it.start / HUGE_PAGE..it.end.div_ceil(HUGE_PAGE)) {
            self.map(platform, Middle, huge * HUGE_PAGE);
            self.link(platform, Root, Middle, huge * HUGE_PAGE);
        }
        let pages = self.ram.start / PAGE_SIZE..self.ram.end / PAGE_SIZE;
        pages.for_each(|page| self.map(platform, Leaf, page * PAGE_SIZE));
    }

    /// Makes a hole, which binds a hart only after its next flush.
    pub(crate) fn hide(&self, platform: &impl Platform, frame: Frame) {
        platform.store(self.slot(Leaf, frame.address()), 0);
        self.link(platform, Middle, Leaf, frame.address());
    }

    /// The G-stage treats every access as a user's.
    fn map(&self, platform: &impl Platform, level: Level, address: u64) {
        let leaf = Entry::user(Frame::containing(address), Perm::all());
        platform.store(self.slot(level, address), leaf.0);
    }

    fn link(&self, platform: &impl Platform, level: Level, below: Level, address: u64) {
        let table = Frame::containing(self.slot(below, address));
        platform.store(self.slot(level, address), Entry::pointer(table).0);
    }

    fn slot(&self, level: Level, address: u64) -> u64 {
        let first = if level == Leaf { self.ram.start } else { 0 };
        self.part(level).start + (address - first) / level.span() * WORD
    }
}

impl Monitor<'_> {
    /// Gives the host a page that the caller alone holds. The hole closes first, since the page can
    /// be donated again as soon as it is the host's. A TLB may remember the hole, and a nested host
    /// cannot flush that, so the call must end with a shootdown.
    pub(crate) fn give_back(&self, platform: &impl Platform, frame: Frame) {
        if platform.is_nested() {
            self.board.map(platform, Leaf, frame.address());
        }
        self.owners.set(frame, Owner::Host { uses: 0 });
    }
}
