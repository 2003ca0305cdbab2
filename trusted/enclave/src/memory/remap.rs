//! `mremap`. The monitor cannot move a page, so a mapping that moves is copied.

use ringfort_base::{PAGE_SIZE, PageRange, Pages, Perm};
use ringfort_pages::{Place, Usage};
use ringfort_requests::{Ending, Errno};

use super::{Area, Memory};
use crate::{Change, Machine, Result, require};

/// The old pages are freed in steps of this, so that a move needs little more memory than it had.
const STEP: Pages = Pages(512);

impl<M: Machine> Memory<M> {
    /// Makes `old` `len` pages long where it is, or else moves it to `elsewhere`. If that is fixed,
    /// it always moves.
    pub fn remap(
        &mut self,
        old: PageRange,
        len: Pages,
        elsewhere: Option<Place>,
    ) -> Result<PageRange> {
        require(!old.is_empty() && len > Pages::ZERO, Errno::INVAL)?;
        require(self.areas.span().covers(old), Errno::FAULT)?;
        self.require_none(old, Area::PINNED, Errno::PERM)?;
        let (whole, area) = self.areas.at(old.start());
        require(area.contains(Area::MAPPED) && whole.covers(old), Errno::FAULT)?;
        require(len <= old.len() || !area.contains(Area::FILE), Errno::INVAL)?;

        let here = PageRange::checked(old.start(), len).ok_or(Errno::NOMEM)?;
        let added = here.from_page(old.end());
        match elsewhere {
            Some(Place::Fixed(new)) if !new.intersect(old).is_empty() => Err(Errno::INVAL),
            Some(place @ Place::Fixed(_)) => self.relocate(old, area, place),
            _ if added.is_empty() => self.unmap(old.from_page(here.end())).map(|()| here),
            _ if self.is_vacant(added) => self.map(Place::Fixed(added), area.perm()).map(|_| here),
            _ => self.relocate(old, area, elsewhere.ok_or(Errno::NOMEM)?),
        }
    }

    fn relocate(&mut self, old: PageRange, area: Area, place: Place) -> Result<PageRange> {
        let new = self.add(place, area.with_perm(Perm::RW), Usage::Ordinary)?;
        // Half a move cannot be undone. Running out of memory here is as it is on a fault.
        if self.carry(old, new).and_then(|()| self.protect(new, area.perm())).is_err() {
            self.machine.end(Ending::OutOfMemory);
        }
        Ok(new)
    }

    fn carry(&mut self, old: PageRange, new: PageRange) -> Result<()> {
        self.protect(old, Perm::READ)?;
        let mut rest = old.first(new.len());
        while !rest.is_empty() {
            let step = rest.first(STEP);
            for from in step.pages() {
                // A page that was never used stays missing.
                if self.machine.pages(Change::Verify, PageRange::single(from), Perm::READ).is_ok() {
                    let to = new.start() + (from - old.start());
                    self.touch(to, Perm::WRITE)?;
                    self.machine.copy(from.address(), to.address(), PAGE_SIZE);
                }
            }
            self.unmap(step)?;
            rest = rest.from_page(step.end());
        }
        self.unmap(old)
    }
}
