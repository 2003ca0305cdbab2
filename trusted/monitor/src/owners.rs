//! Who owns each page of RAM: one atomic word a page.
//!
//! A page is the host's only while its word says so, and it can leave the host only while the
//! word counts no use. Both live in one word, so a mapping and a donation cannot both win.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use ringfort_calls::Error;
use ringfort_mmu::PAGE_SIZE;

use crate::Frame;

/// The owner of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The host.
    Host {
        /// Its leaves that cover the page, the enclaves that share it, and calls that are using it.
        uses: u64,
    },
    /// The monitor, for good.
    Monitor,
    /// The table area, which the host may read.
    TableArea,
    /// A call that is moving the page between owners.
    Moving,
    /// The pool, where it holds zeros, a call's own list of pages, or the list of spare rooms.
    Free {
        /// The next free page, or this one if it is the last.
        next: Frame,
    },
    /// An enclave, as its record.
    Record {
        /// Tells the enclave from earlier ones whose record was here.
        serial: u64,
        /// Whether a hart is running or changing the enclave.
        busy: bool,
    },
    /// An enclave, as a table or as data.
    Enclave {
        /// The page with its record.
        record: Frame,
    },
    /// A region, as its middle table.
    Region {
        /// The slots that have it.
        holders: u64,
        /// Its pages of data.
        pages: u64,
    },
    /// A region, as a leaf table or as data.
    InRegion,
    /// The tree engine, as part of a room. The first page of a spare one is `Free`.
    Room,
}

/// The kind of owner starts at this bit. The host's kind is zero, so its word is its count.
const KIND: u32 = 60;
/// A region's holders start at this bit, above its pages.
const HOLDERS: u32 = 24;

impl Owner {
    #[inline]
    fn pack(self) -> u64 {
        match self {
            Self::Host { uses } => uses,
            Self::Monitor => 1 << KIND,
            Self::TableArea => 2 << KIND,
            Self::Moving => 3 << KIND,
            Self::Free { next } => 4 << KIND | next.0,
            Self::Record { serial, busy } => 5 << KIND | serial << 1 | u64::from(busy),
            Self::Enclave { record } => 6 << KIND | record.0,
            Self::Region { holders, pages } => 7 << KIND | holders << HOLDERS | pages,
            Self::InRegion => 8 << KIND,
            Self::Room => 9 << KIND,
        }
    }

    #[inline]
    fn unpack(word: u64) -> Self {
        let rest = word & ((1 << KIND) - 1);
        match word >> KIND {
            0 => Self::Host { uses: rest },
            2 => Self::TableArea,
            3 => Self::Moving,
            4 => Self::Free { next: Frame(rest) },
            5 => Self::Record { serial: rest >> 1, busy: rest & 1 != 0 },
            6 => Self::Enclave { record: Frame(rest) },
            7 => Self::Region { holders: rest >> HOLDERS, pages: rest % (1 << HOLDERS) },
            8 => Self::InRegion,
            9 => Self::Room,
            _ => Self::Monitor,
        }
    }
}

/// Adjacent pages.
#[derive(Clone, Copy)]
pub struct Pages {
    pub first: Frame,
    pub count: u64,
}

impl Pages {
    /// Those that hold any of `range`.
    #[inline]
    pub const fn holding(range: &Range<u64>) -> Self {
        let first = Frame::containing(range.start);
        Self { first, count: range.end.div_ceil(PAGE_SIZE) - first.0 }
    }

    #[inline]
    pub const fn addresses(self) -> Range<u64> {
        self.first.address()..Frame(self.first.0 + self.count).address()
    }
}

pub struct Owners<'a> {
    pub first: Frame,
    pub words: &'a [AtomicU64],
}

impl Owners<'_> {
    #[inline]
    fn word(&self, frame: Frame) -> Option<&AtomicU64> {
        self.words.get(usize::try_from(frame.0.wrapping_sub(self.first.0)).ok()?)
    }

    /// `None` outside RAM.
    #[inline]
    pub fn get(&self, frame: Frame) -> Option<Owner> {
        self.word(frame).map(|word| Owner::unpack(word.load(Acquire)))
    }

    /// Passes on a page that the caller alone holds.
    #[inline]
    pub fn set(&self, frame: Frame, owner: Owner) {
        self.word(frame).expect("the monitor holds only RAM").store(owner.pack(), Release);
    }

    /// Changes the owner if it is `from`. Otherwise says who it is.
    #[inline]
    pub fn exchange(&self, frame: Frame, from: Owner, to: Owner) -> Result<(), Option<Owner>> {
        let word = self.word(frame).ok_or(None)?;
        let result = word.compare_exchange(from.pack(), to.pack(), AcqRel, Acquire);
        result.map(drop).map_err(|found| Some(Owner::unpack(found)))
    }

    /// The words of these pages, if they are all RAM.
    #[inline]
    fn words_of(&self, Pages { first, count }: Pages) -> Option<&[AtomicU64]> {
        let start = usize::try_from(first.0.wrapping_sub(self.first.0)).ok()?;
        self.words.get(start..)?.get(..usize::try_from(count).ok()?)
    }

    /// Counts a use of each page, or of none if one is not the host's. With `read_only`, pages of
    /// the table area pass too, uncounted.
    #[inline]
    pub fn hold(&self, pages: Pages, read_only: bool) -> Result<(), Error> {
        let words = self.words_of(pages).ok_or(Error::NotHosts)?;
        let add = |word: u64| (word >> KIND == 0).then(|| word + 1);
        let refuses = |word: &AtomicU64| {
            let found = word.fetch_update(AcqRel, Relaxed, add);
            found.is_err_and(|word| !read_only || word != Owner::TableArea.pack())
        };
        let Some(held) = words.iter().position(refuses) else { return Ok(()) };
        uncount(&words[..held]);
        Err(Error::NotHosts)
    }

    /// Undoes [`Self::hold`]. A device's pages have nothing to undo.
    #[inline]
    pub fn release(&self, pages: Pages) {
        if let Some(words) = self.words_of(pages) {
            uncount(words);
        }
    }
}

/// Passes over the table area, which is not counted. A held page cannot change its kind.
#[inline]
fn uncount(words: &[AtomicU64]) {
    for word in words.iter().filter(|word| word.load(Relaxed) >> KIND == 0) {
        word.fetch_sub(1, Release);
    }
}
