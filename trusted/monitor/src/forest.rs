//! The engine's subtrees. One exists exactly while its 4 MiB hold a page that is secure, the
//! monitor's or the table area's.
//!
//! Its nodes and tags lie in a *room*: adjacent pages that the host has lent and cannot reach. The
//! first secure page takes a spare room, and the last gives it back. The rooms of the monitor's
//! own subtrees are fixed, in the board's zone.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ringfort_calls::{Error, ROOM_PAGES, SUBTREE_PAGES};
use ringfort_mmu::PAGE_SIZE;
use spin::mutex::SpinMutex;

use crate::board::{covers, is_pages, overlap};
use crate::hardware::PLAIN;
use crate::pool::{Chain, claim};
use crate::{Board, BootError, Frame, Hardware, Hart, Monitor, Owner, Platform, low_half};

/// The pages of the engine's root tree, which start the zone.
pub const META_ZONE_PAGES: u64 = 593;

const SPAN: u64 = SUBTREE_PAGES * PAGE_SIZE;

/// A subtree's word has its room above this many bits, which count its secure pages.
const COUNT_BITS: u32 = 16;

pub struct Forest<'a> {
    /// A word for each subtree of RAM, which is zero while it is not allocated.
    words: &'a [AtomicU64],
    /// The first page of each spare room. Its lock covers the words too.
    spare: SpinMutex<Chain>,
}

impl<'a> Forest<'a> {
    /// The monitor's own subtrees start from a count of one, and so are never revoked.
    pub fn new(board: &Board, words: &'a [AtomicU64]) -> Self {
        for (word, subtree) in words.iter().zip(board.subtrees()) {
            word.store(board.is_own(subtree).into(), Relaxed);
        }
        Self { words, spare: SpinMutex::default() }
    }
}

impl Board<'_> {
    /// Starts the engine, and allocates the subtrees of the monitor's memory and of the table area,
    /// which then read as zeros. So it must come before the monitor is loaded, from code on the chip.
    ///
    /// # Errors
    /// If the zone is not the monitor's, or is too small. The engine is then left as it was.
    pub fn plant(&self, hardware: &dyn Hardware) -> Result<(), BootError> {
        let (zone, own) = (&self.zone, || self.subtrees().filter(|&it| self.is_own(it)));
        let pages = META_ZONE_PAGES + own().count() as u64 * ROOM_PAGES;
        let is_monitors = is_pages(zone) && covers(&self.monitor[1], zone);
        if !is_monitors || zone.end - zone.start < pages * PAGE_SIZE {
            return Err(BootError::Zone);
        }
        let first = Frame::containing(zone.start);
        hardware.initialise(first);
        for (subtree, index) in own().zip(0..) {
            hardware.allocate(subtree, Frame(first.0 + META_ZONE_PAGES + index * ROOM_PAGES));
        }
        Ok(())
    }

    pub(crate) fn subtrees(&self) -> Range<u64> {
        self.ram.start / SPAN..self.ram.end.div_ceil(SPAN)
    }

    /// The engine protects the zone by other means.
    fn is_own(&self, subtree: u64) -> bool {
        let [code, data] = &self.monitor;
        let own = [code, &(data.start..self.zone.start), &(self.zone.end..data.end), &self.area()];
        own.iter().any(|it| !it.is_empty() && overlap(it, &(subtree * SPAN..(subtree + 1) * SPAN)))
    }
}

impl Monitor<'_> {
    /// Counts a page that is about to turn secure.
    pub(crate) fn cover(&self, hardware: &dyn Hardware, frame: Frame) -> Result<(), Error> {
        let (mut spare, word) = (self.forest.spare.lock(), self.subtree_of(frame));
        if word.load(Relaxed) == 0 {
            let room = spare.pop(&self.owners, Owner::Room).ok_or(Error::NoRoom)?;
            hardware.allocate(frame.0 / SUBTREE_PAGES, room);
            word.store(room.0 << COUNT_BITS, Relaxed);
        }
        word.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Undoes [`Self::cover`].
    pub(crate) fn uncover(&self, hardware: &dyn Hardware, frame: Frame) {
        let (mut spare, word) = (self.forest.spare.lock(), self.subtree_of(frame));
        if word.fetch_sub(1, Relaxed) % (1 << COUNT_BITS) == 1 {
            hardware.revoke(frame.0 / SUBTREE_PAGES);
            spare.push(&self.owners, Frame(word.swap(0, Relaxed) >> COUNT_BITS));
        }
    }

    /// Gives the host a secure page that the caller alone holds, decrypted in place. The call must
    /// end as [`Self::give_back`] says.
    pub(crate) fn surrender(&self, platform: &impl Platform, frame: Frame) {
        if let Some(hardware) = platform.hardware() {
            hardware.evict(frame);
            platform.copy(frame, plainly(frame));
            self.uncover(hardware, frame);
        }
        self.give_back(platform, frame);
    }

    fn subtree_of(&self, frame: Frame) -> &AtomicU64 {
        &self.forest.words[low_half(frame.0 / SUBTREE_PAGES - self.board.subtrees().start) as usize]
    }
}

/// Encrypts in place a page that is covered, and that no hart can reach. A line of the host's that
/// stayed in a cache, or a tag of the page's last secure life, would later pass for tampering.
pub fn conceal(platform: &impl Platform, hardware: &dyn Hardware, frame: Frame) {
    hardware.evict(frame);
    hardware.clear(frame);
    platform.copy(plainly(frame), frame);
}

fn plainly(frame: Frame) -> Frame {
    Frame::containing(frame.address() | PLAIN)
}

impl<P: Platform> Hart<'_, P> {
    pub(crate) fn lend(&self, room: u64) -> Result<(), Error> {
        let hardware = self.platform.hardware().ok_or(Error::Absent)?;
        let pages = (0..ROOM_PAGES).map(|index| room.wrapping_add(index * PAGE_SIZE));
        for frame in claim(self.monitor, &self.platform, None, pages)? {
            hardware.evict(frame);
            self.monitor.owners.set(frame, Owner::Room);
        }
        self.monitor.forest.spare.lock().push(&self.monitor.owners, Frame::containing(room));
        Ok(())
    }

    /// The room is wiped, since its counters tell how often each line was written.
    pub(crate) fn recall(&self) -> Result<u64, Error> {
        self.platform.hardware().ok_or(Error::Absent)?;
        let Monitor { forest, owners, pool, .. } = self.monitor;
        let room = forest.spare.lock().pop(owners, Owner::Room).ok_or(Error::NoRoom)?;
        for frame in (room.0..room.0 + ROOM_PAGES).map(Frame) {
            self.platform.wipe(plainly(frame));
            self.monitor.give_back(&self.platform, frame);
        }
        if self.platform.is_nested() {
            self.platform.shoot_down();
        }
        pool.forget(ROOM_PAGES);
        Ok(room.address())
    }
}
