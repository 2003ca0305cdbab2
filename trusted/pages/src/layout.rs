//! What the program has mapped, and where a new mapping goes.
//!
//! Placement depends on the requests alone, never on the policy.

use ringfort_base::{Page, PageRange, Pages, Perm};

use crate::{Error, Metadata, RunMap, Value};

/// An inaccessible mapping longer than this is taken for a reservation that will be used sparsely.
const LARGE_RESERVATION: Pages = Pages::mib(4);

/// Where a mapping goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In any free range of this length.
    Anywhere(Pages),
    /// Exactly here, in place of whatever is there.
    Fixed(PageRange),
}

impl Place {
    /// Whether a mapping should stay clear of the pool and of kept pages, which it would waste.
    pub fn is_sparse(self, perm: Perm, usage: Usage) -> bool {
        let large = matches!(self, Self::Anywhere(len) if len > LARGE_RESERVATION);
        usage == Usage::Stack || (large && perm == Perm::NONE)
    }
}

/// How a mapping will be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// Nothing is known.
    Ordinary,
    /// From the top down, and seldom all of it.
    Stack,
    /// All of it at once, as when a file is read into it. It is committed under every policy.
    Filled,
}

/// Tells neighbouring mappings apart, so that a fault window ends where its mapping does. Pieces
/// that are mapped into an older mapping or reservation share its origin, and join up again.
pub(crate) type Origin = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mapping {
    pub origin: Origin,
    pub perm: Perm,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Area {
    #[default]
    Free,
    /// Not mapped, and not free either.
    Reserved(Origin),
    Mapped(Mapping),
}

impl Value for Area {
    fn weight(self, len: Pages) -> u32 {
        if self == Self::Free { u32::try_from(len.0).unwrap_or(u32::MAX) } else { 0 }
    }
}

/// The areas of a span. On its own, it shows where a manager would place mappings.
pub struct Layout<M: Metadata> {
    pub(crate) areas: RunMap<Area, M>,
    last_origin: Origin,
    filled: Pages,
}

impl<M: Metadata> Layout<M> {
    /// An empty layout.
    ///
    /// # Errors
    ///
    /// The metadata is too small to start with.
    pub fn new(span: PageRange, metadata: &mut M) -> Result<Self, Error> {
        Ok(Self { areas: RunMap::new(span, metadata)?, last_origin: 0, filled: Pages::ZERO })
    }

    /// Takes a range as a mapping would, and returns it.
    ///
    /// # Errors
    ///
    /// A bad range, or no room or metadata.
    pub fn hold(&mut self, place: Place, sparse: bool) -> Result<PageRange, Error> {
        let (range, origin) = self.place(place, sparse)?;
        self.areas.reserve_for(range)?;
        self.set(range, Area::Reserved(origin));
        Ok(range)
    }

    /// Frees a range.
    ///
    /// # Errors
    ///
    /// A bad range, or no metadata.
    pub fn free(&mut self, range: PageRange) -> Result<(), Error> {
        self.areas.reserve_for(self.check(range)?)?;
        self.set(range, Area::Free);
        Ok(())
    }

    /// Makes all of `range` one area. Room for it must have been reserved.
    pub(crate) fn set(&mut self, range: PageRange, area: Area) {
        let filled = |(run, area): (PageRange, Area)| match area {
            Area::Mapped(Mapping { usage: Usage::Filled, .. }) => run.len(),
            _ => Pages::ZERO,
        };
        self.filled -= self.areas.runs(range).map(filled).sum();
        self.filled += filled((range, area));
        self.areas.set(range, area);
    }

    /// The pages that are mapped as [`Usage::Filled`].
    pub(crate) fn filled(&self) -> Pages {
        self.filled
    }

    /// Chooses the range and origin of a new mapping, without making it.
    ///
    /// The lowest fit wins, because the pool is at the bottom and freed pages gather there.
    /// Sparse mappings take the highest.
    pub(crate) fn place(
        &mut self,
        place: Place,
        sparse: bool,
    ) -> Result<(PageRange, Origin), Error> {
        let (range, old) = match place {
            Place::Fixed(range) => (self.check(range)?, self.areas.at(range.start()).1),
            Place::Anywhere(len) => (self.find_free(len, sparse)?, Area::Free),
        };
        let origin = match old {
            Area::Reserved(origin) | Area::Mapped(Mapping { origin, .. }) => origin,
            Area::Free => {
                // After a wrap two neighbours could share an origin, and with it only a window.
                self.last_origin = self.last_origin.wrapping_add(1);
                self.last_origin
            }
        };
        Ok((range, origin))
    }

    fn find_free(&self, len: Pages, highest: bool) -> Result<PageRange, Error> {
        let found = match u32::try_from(len.0) {
            Ok(0) => return Err(Error::BadRange),
            Ok(weight) if highest => self.areas.last_weighing(weight, Page::LIMIT),
            Ok(weight) => self.areas.first_weighing(weight),
            Err(_) => None,
        };
        let (free, _) = found.ok_or(Error::NoRoom)?;
        Ok(if highest { free.last(len) } else { free.first(len) })
    }

    /// `range`, if it is in the span and is not empty.
    pub(crate) fn check(&self, range: PageRange) -> Result<PageRange, Error> {
        let valid = !range.is_empty() && self.areas.span().covers(range);
        if valid { Ok(range) } else { Err(Error::BadRange) }
    }

    /// Checks that every page of `range` is mapped.
    pub(crate) fn check_mapped(&self, range: PageRange) -> Result<(), Error> {
        let mut areas = self.areas.runs(self.check(range)?);
        let mapped = areas.all(|(_, area)| matches!(area, Area::Mapped(_)));
        if mapped { Ok(()) } else { Err(Error::NotMapped) }
    }

    /// The mapping around `page`, as far as its permissions are the same.
    pub(crate) fn mapping_at(&self, page: Page) -> Result<(PageRange, Mapping), Error> {
        match self.areas.span().contains(page).then(|| self.areas.at(page)) {
            Some((range, Area::Mapped(mapping))) => Ok((range, mapping)),
            _ => Err(Error::NotMapped),
        }
    }
}
