//! An enclave's tables, which only the monitor reads and writes, and access to memory through them.

use core::ops::Range;

use ringfort_calls::{Error, MAX_BATCH, PRIVATE};
use ringfort_mmu::{PAGE_SIZE, Perm};

use super::{Enclave, Field};
use crate::board::covers;
use crate::pool::Purse;
use crate::sv39::{self, Entry, Level, WORD};
use crate::{Frame, Platform, low_half};

/// Between one and [`MAX_BATCH`] pages at addresses that an enclave may have.
#[derive(Clone, Copy)]
pub struct Span {
    start: u64,
    pub pages: u64,
}

impl Span {
    pub fn new(start: u64, pages: u64, within: &Range<u64>) -> Result<Self, Error> {
        if pages > MAX_BATCH {
            return Err(Error::TooMany);
        }
        let range = start..start.saturating_add(pages * PAGE_SIZE);
        let sound = start.is_multiple_of(PAGE_SIZE) && pages > 0 && covers(within, &range);
        sound.then_some(Self { start, pages }).ok_or(Error::BadAddress)
    }

    pub const fn ends(self) -> [u64; 2] {
        [self.start, self.start + (self.pages - 1) * PAGE_SIZE]
    }

    pub fn addresses(self) -> impl Iterator<Item = u64> {
        (0..self.pages).map(move |index| self.start + index * PAGE_SIZE)
    }
}

/// The permissions that hardware would give for the bits of `PROT_*`.
pub fn permissions(bits: u64) -> Result<Perm, Error> {
    let perm = u8::try_from(bits).ok().and_then(Perm::from_bits);
    perm.map(Perm::effective).ok_or(Error::BadPermissions)
}

/// At most a page of words in an enclave's private memory, translated.
pub struct Words<'a, P> {
    platform: &'a P,
    offset: u64,
    frames: [Frame; 2],
}

impl<P: Platform> Words<'_, P> {
    #[inline]
    pub fn load(&self, index: u64, words: &mut [u64]) {
        let (address, room) = self.locate(index);
        if words.len() <= room {
            return self.platform.load_all(address, words);
        }
        self.platform.load_all(address, &mut words[..room]);
        self.platform.load_all(self.frames[1].address(), &mut words[room..]);
    }

    #[inline]
    pub fn store(&self, index: u64, words: &[u64]) {
        let (address, room) = self.locate(index);
        if words.len() <= room {
            return self.platform.store_all(address, words);
        }
        self.platform.store_all(address, &words[..room]);
        self.platform.store_all(self.frames[1].address(), &words[room..]);
    }

    /// A word's physical address, and the number of words from there to the end of its page.
    #[inline]
    fn locate(&self, index: u64) -> (u64, usize) {
        let offset = self.offset + index * WORD;
        let frame = self.frames[usize::from(offset >= PAGE_SIZE)];
        let room = low_half((PAGE_SIZE - offset % PAGE_SIZE) / WORD);
        (frame.address() + offset % PAGE_SIZE, room as usize)
    }
}

impl<P: Platform> Enclave<'_, P> {
    pub fn satp(&self) -> u64 {
        sv39::satp(self.root())
    }

    pub(super) fn root(&self) -> Frame {
        Frame(self.get(Field::Root))
    }

    pub(super) fn entry(&self, slot: u64) -> Entry {
        Entry(self.platform.load(slot))
    }

    /// The slot of the leaf for `address`, or the slot and level at which a table is missing.
    pub(super) fn walk(&self, address: u64) -> Result<u64, (u64, Level)> {
        let mut table = self.root();
        for level in [Level::Root, Level::Middle] {
            let slot = level.slot(table, address);
            let entry = self.entry(slot);
            if entry.is_empty() {
                return Err((slot, level));
            }
            table = entry.frame();
        }
        Ok(Level::Leaf.slot(table, address))
    }

    /// The leaf for `address`, and its slot.
    pub(super) fn leaf(&self, address: u64) -> Result<(u64, Entry), Error> {
        let leaf = self.walk(address).ok().map(|slot| (slot, self.entry(slot)));
        leaf.filter(|(_, entry)| !entry.is_empty()).ok_or(Error::NotMapped)
    }

    /// The tables that mapping `span` would add, provided that none of it is mapped.
    pub(super) fn tables_for(&self, span: Span) -> Result<u64, Error> {
        let mut tables = 0;
        for address in span.addresses() {
            let opens =
                |level: Level| address == span.start || address.is_multiple_of(level.span());
            match self.walk(address) {
                Ok(slot) if self.entry(slot).is_empty() => {}
                Ok(_) => return Err(Error::Occupied),
                Err((_, level)) => {
                    tables += u64::from(level == Level::Root && opens(Level::Root));
                    tables += u64::from(opens(Level::Middle));
                }
            }
        }
        Ok(tables)
    }

    /// Takes pages from the pool, and counts them against the enclave's limit. It takes `copies`
    /// more, to replace borrowed pages, which are counted already.
    pub(super) fn reserve(&self, count: u64, copies: u64) -> Result<Purse<'_>, Error> {
        let pages = self.get(Field::Pages) + count;
        if pages > self.get(Field::Limit) {
            return Err(Error::OverLimit);
        }
        let purse = Purse::reserve(self.monitor, count + copies)?;
        self.set(Field::Pages, pages);
        Ok(purse)
    }

    /// Writes a leaf, and pays from `purse` for the tables above it that are missing or borrowed.
    pub(super) fn attach(&self, purse: &mut Purse, address: u64, leaf: Entry) {
        let mut table = self.root();
        for level in [Level::Root, Level::Middle] {
            let slot = level.slot(table, address);
            let entry = self.entry(slot);
            table = entry.frame();
            if entry.is_empty() {
                table = purse.spend(self.owner());
            } else if self.owns(table) {
                continue;
            } else {
                table = self.duplicate(purse, table);
            }
            self.platform.store(slot, Entry::pointer(table).0);
        }
        self.platform.store(Level::Leaf.slot(table, address), leaf.0);
    }

    /// The `bytes` at `address`, if the enclave could itself use them as `perm` says.
    pub(super) fn words(
        &self,
        address: u64,
        bytes: usize,
        perm: Perm,
    ) -> Result<Words<'_, P>, Error> {
        let range = address..address.saturating_add(bytes as u64);
        if !address.is_multiple_of(WORD) || !covers(&PRIVATE, &range) {
            return Err(Error::BadAddress);
        }
        let translate = |address| {
            let (_, leaf) = self.leaf(address)?;
            leaf.perm().contains(perm).then(|| leaf.frame()).ok_or(Error::Mismatch)
        };
        let (first, last) = (translate(range.start)?, range.end - 1);
        let crosses = last / PAGE_SIZE != address / PAGE_SIZE;
        let frames = [first, if crosses { translate(last)? } else { first }];
        Ok(Words { platform: self.platform, offset: address % PAGE_SIZE, frames })
    }
}
