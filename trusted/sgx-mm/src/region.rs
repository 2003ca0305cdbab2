//! What the program and its runtime have allocated, and where a new region goes.

use core::num::NonZeroUsize;

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_pages::{RunMap, Value};

use crate::abi::{Errno, Result, require};
use crate::tables::Tables;

/// Who is calling. Each has addresses of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// `sgx_mm_*`, in the range given to `sgx_mm_init`.
    User,
    /// `mm_*`, in the rest of the enclave.
    Runtime,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    FreeForRuntime,
    FreeForUser,
    /// The manager's own tables.
    Tables,
    Reserved,
    /// Added at load.
    Loaded,
    Eager,
    OnDemand,
}

/// The direction in which a region's pages are committed, without gaps.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Growth {
    #[default]
    None,
    Down,
    Up,
}

/// The program's function for faults, and its argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Handler {
    pub function: NonZeroUsize,
    pub data: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Region {
    pub kind: Kind,
    pub growth: Growth,
    pub perm: Perm,
    /// A TCS or a shadow stack, whose permissions cannot change.
    pub special: bool,
    /// It has a [`Handler`]. Few do, so those are in a map of their own.
    pub handled: bool,
    /// Tells neighbours apart, so that a fault commits pages of one allocation only.
    pub origin: u16,
}

// The SDK's signer leaves little room for each region.
const _: () = assert!(size_of::<Region>() <= 8);

impl Region {
    pub fn of(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    pub fn is_free(self) -> bool {
        matches!(self.kind, Kind::FreeForRuntime | Kind::FreeForUser)
    }

    /// Whether it can have pages other than kept ones.
    pub fn has_pages(self) -> bool {
        !self.is_free() && self.kind != Kind::Reserved
    }

    pub fn is_stack(self) -> bool {
        self.kind == Kind::OnDemand && self.growth == Growth::Down
    }

    /// Whether its pages could serve another region. Linux never lets one that was added at load
    /// become executable.
    pub fn is_reusable(self) -> bool {
        self.perm == Perm::RW && self.kind != Kind::Loaded
    }

    /// Whether kept pages may stand in for its uncommitted ones. A handler must see their faults,
    /// and a stack cannot be made read-only to find out whether they were used.
    pub fn hides_kept_pages(self) -> bool {
        self.is_reusable() && !self.handled && self.growth != Growth::Down
    }
}

impl Value for Region {
    fn weight(self, len: Pages) -> u32 {
        if self.kind == Kind::FreeForUser { weight(len) } else { 0 }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Slot(Option<Handler>);

impl Value for Slot {
    fn weight(self, _: Pages) -> u32 {
        0
    }
}

fn weight(len: Pages) -> u32 {
    u32::try_from(len.0).unwrap_or(u32::MAX)
}

pub struct Regions {
    pub map: RunMap<Region, Tables>,
    handlers: RunMap<Slot, Tables>,
    user: PageRange,
}

impl Regions {
    pub fn new(enclave: PageRange, user: PageRange, tables: &mut Tables) -> Result<Self> {
        let (map, handlers) = (RunMap::new(enclave, tables)?, RunMap::new(enclave, tables)?);
        let mut regions = Self { map, handlers, user };
        if !user.is_empty() {
            regions.reserve_for(user)?;
            regions.clear(user);
        }
        Ok(regions)
    }

    pub fn in_enclave(&self, range: PageRange) -> bool {
        self.map.span().covers(range)
    }

    pub fn belongs_to(&self, caller: Caller, range: PageRange) -> bool {
        match caller {
            Caller::User => self.user.covers(range),
            Caller::Runtime => self.in_enclave(range) && self.user.intersect(range).is_empty(),
        }
    }

    pub fn all(&self, range: PageRange, test: impl Fn(Region) -> bool) -> bool {
        self.map.runs(range).all(|(_, region)| test(region))
    }

    /// Checks that the caller has allocated all of `range`, and that each region in it is `fit`.
    pub fn check(&self, caller: Caller, range: PageRange, fit: impl Fn(Region) -> bool) -> Result {
        let allocated = |region: Region| !region.is_free() && region.kind != Kind::Tables;
        require(self.belongs_to(caller, range) && self.all(range, allocated), Errno::Invalid)?;
        require(
            self.all(range, |region| region.kind != Kind::Reserved && fit(region)),
            Errno::Access,
        )
    }

    /// A free range. The program gets the lowest, where kept pages gather. The runtime gets the
    /// highest, far from the image, which it may not have registered yet.
    pub fn find(&self, caller: Caller, len: Pages, alignment: Pages) -> Option<PageRange> {
        let fit = |(run, region): (PageRange, Region), kind, start: u64| {
            let range = PageRange::checked(Page(start), len)?;
            (region.kind == kind && run.covers(range)).then_some(range)
        };
        match caller {
            Caller::User => {
                let (first, _) = self.map.first_weighing(weight(len))?;
                self.map.runs(self.user.from_page(first.start())).find_map(|free| {
                    fit(free, Kind::FreeForUser, free.0.start().0.next_multiple_of(alignment.0))
                })
            }
            Caller::Runtime => self.map.runs(self.map.span()).rev().find_map(|free| {
                let start = free.0.last(len).start().0;
                fit(free, Kind::FreeForRuntime, start - start % alignment.0)
            }),
        }
    }

    /// The highest of the program's free ranges, which it is least likely to ask for.
    pub fn find_for_tables(&self, len: Pages) -> Option<PageRange> {
        self.map.last_weighing(weight(len), Page::LIMIT).map(|(free, _)| free.last(len))
    }

    /// Makes room for any changes to whole runs of `range`.
    pub fn reserve_for(&mut self, range: PageRange) -> Result {
        self.map.reserve_for(range)?;
        Ok(self.handlers.reserve_for(range)?)
    }

    pub fn handler(&self, page: Page) -> Option<Handler> {
        self.handlers.at(page).1.0
    }

    /// Makes all of `range` one region. Room must have been reserved.
    pub fn set(&mut self, range: PageRange, region: Region, handler: Option<Handler>) {
        self.map.set(range, Region { handled: handler.is_some(), ..region });
        self.handlers.set(range, Slot(handler));
    }

    /// Frees `range`, which is all one caller's. Room must have been reserved.
    pub fn clear(&mut self, range: PageRange) {
        let kind = if self.user.covers(range) { Kind::FreeForUser } else { Kind::FreeForRuntime };
        self.set(range, Region::of(kind), None);
    }

    /// Changes each region in `range`. Room must have been reserved.
    pub fn update(&mut self, range: PageRange, change: impl Fn(Region) -> Region) {
        let mut rest = range;
        while let Some((run, region)) = self.map.next(&mut rest) {
            self.map.set(run, change(region));
        }
    }
}
