//! Mappings of a store's files. Pages are numbered as in the store's address space.

use core::ops::Range;

use super::areas::{COPIED, DIVERGED, READ, UNMAPPED, View, WRITE};
use super::frames::Page;
use super::shelf::Shelf;
use crate::hosted::file::{Error, Result};
use crate::memory::{PAGE, Region};
use crate::stop::stop;

const NO_MEMORY: Error = Error(libc::ENOMEM);

impl Shelf {
    /// Returns the first page.
    pub fn map(&mut self, view: View) -> Result<usize> {
        self.size(view.file)?;
        let needs_copies = !view.is_shared && view.access & WRITE != 0;
        let copies = needs_copies.then(|| Region::new(view.pages * PAGE).ok_or(NO_MEMORY));
        let area = self.areas.add(view, copies.transpose()?).ok_or(NO_MEMORY)?;
        self.retain(view.file);
        Ok(self.areas.0[area].start)
    }

    /// If it closes a file, the result is that of closing it.
    pub fn unmap(&mut self, pages: Range<usize>) -> Result<()> {
        let mut result = Ok(());
        for index in self.areas.among(&pages).rev() {
            let area = &mut self.areas.0[index];
            if area.unmap(area.part(&pages)) {
                let file = area.view.file;
                result = result.and(self.release(file));
                self.sweep(index);
            }
        }
        result
    }

    /// The area that has all these pages mapped.
    fn area_of(&self, pages: &Range<usize>) -> Result<usize> {
        let index = self.areas.find(pages.start).ok_or(NO_MEMORY)?;
        let (area, part) = (&self.areas.0[index], self.areas.0[index].part(pages));
        let has_holes =
            area.mapped < area.view.pages && part.clone().any(|it| area.marks(it) == UNMAPPED);
        if part.len() < pages.len() || has_holes { Err(NO_MEMORY) } else { Ok(index) }
    }

    /// Moves some pages to a larger area, and returns its first page.
    pub fn grow(&mut self, old: Range<usize>, pages: usize) -> Result<usize> {
        let area = &self.areas.0[self.area_of(&old).map_err(|_| Error(libc::EFAULT))?];
        let part = area.part(&old);
        let (first, access) = (area.view.first + part.start as u64, area.marks(part.start));
        let view = View { first, pages, access: access & (READ | WRITE), ..area.view };
        let start = self.map(view)?;
        let [from, to] =
            [old.start, start].map(|page| self.areas.find(page).expect("it is mapped"));
        let [from, to] = self.areas.0.get_disjoint_mut([from, to]).expect("the area is new");
        if let Some(copies) = &from.copies {
            for (new, old) in part.enumerate().filter(|&(_, old)| from.marks(old) & DIVERGED != 0) {
                let room = to.copies.get_or_insert_with(|| Region::needed(pages * PAGE));
                copies.read(old * PAGE, room.part(new * PAGE, PAGE));
                to.set_marks(new, from.marks(old));
            }
        }
        self.unmap(old).map(|()| start)
    }

    pub fn protect(&mut self, pages: Range<usize>, access: u8) -> Result<()> {
        let index = self.area_of(&pages)?;
        let area = &mut self.areas.0[index];
        if access & !area.view.allowed != 0 {
            return Err(Error(libc::EACCES));
        }
        if access & WRITE != 0 && !area.view.is_shared && area.copies.is_none() {
            area.copies = Some(Region::new(area.view.pages * PAGE).ok_or(NO_MEMORY)?);
        }
        for index in area.part(&pages) {
            area.set_marks(index, area.marks(index) & !(READ | WRITE) | access);
        }
        Ok(())
    }

    /// Makes private pages follow the file again.
    pub fn discard(&mut self, pages: Range<usize>) -> Result<()> {
        let area = self.area_of(&pages)?;
        for index in self.areas.0[area].part(&pages) {
            // Another thread may have a translation, so the copy cannot wait for the next pin.
            if self.areas.0[area].marks(index) & COPIED != 0 {
                self.copy(area, index)?;
            }
        }
        Ok(())
    }

    /// Writes what has changed in the files that are mapped shared at these pages.
    pub fn save_pages(&mut self, pages: Range<usize>, and_sync: bool) -> Result<()> {
        for index in self.areas.among(&pages) {
            let (view, is_mapped) = (self.areas.0[index].view, self.areas.0[index].mapped > 0);
            if is_mapped && view.is_shared {
                if and_sync { self.sync(view.file) } else { self.save_all(view.file) }?;
            }
        }
        Ok(())
    }

    pub fn check_mapped(&self, pages: &Range<usize>) -> Result<()> {
        self.area_of(pages).map(drop)
    }

    /// Whether the file has a mapping through which it may be written.
    pub fn is_written_in_place(&self, file: usize) -> bool {
        let writes = |view: View| view.file == file && view.is_shared && view.allowed & WRITE != 0;
        self.areas.0.iter().any(|area| writes(area.view)) && {
            let frames = &self.frames;
            let mut all =
                core::iter::successors(frames.first_of(file), |&frame| frames.after(frame));
            all.any(|frame| frames.get(frame).dirty)
        }
    }

    /// Shows mappings what a descriptor wrote.
    pub fn show(&mut self, page: Page, within: usize, bytes: &[u8]) {
        if let Some(frame) = self.frames.find(page) {
            self.frames.bytes.write(frame * PAGE + within, bytes);
        }
        for area in self.areas.0.iter_mut().filter(|area| area.view.file == page.file) {
            let index = page.number.checked_sub(area.view.first).and_then(|it| it.try_into().ok());
            let follows = |&it: &usize| {
                it < area.view.pages && area.marks(it) & (COPIED | DIVERGED) == COPIED
            };
            if let (Some(index), Some(copies)) = (index.filter(follows), &mut area.copies) {
                copies.write(index * PAGE + within, bytes);
            }
        }
    }

    /// Drops the private copies of the pages from `first` on, which the file has lost.
    pub fn cut_copies(&mut self, file: usize, first: u64) {
        for area in self.areas.0.iter_mut().filter(|it| it.view.file == file && it.copies.is_some())
        {
            let kept = usize::try_from(first.saturating_sub(area.view.first)).unwrap_or(usize::MAX);
            for index in kept..area.view.pages {
                let marks = area.marks(index);
                if let Some(copies) = area.copies.as_mut().filter(|_| marks & COPIED != 0) {
                    copies.write(index * PAGE, &[0; PAGE]);
                    area.set_marks(index, marks & !DIVERGED);
                }
            }
        }
    }

    /// The address of the page's bytes, unless the access would fault.
    #[inline]
    pub fn pin(&mut self, page: usize, write: bool) -> Option<usize> {
        let index = self.areas.find(page)?;
        let area = &self.areas.0[index];
        let (within, file) = (page - area.start, area.view.file);
        let needed = if write { WRITE } else { READ };
        let page = Page { file, number: area.view.first + within as u64 };
        let is_in_file = page.number * (PAGE as u64) < self.files[file].contents.size();
        let is_copied = area.marks(within) & COPIED != 0;
        if !(area.marks(within) & needed != 0 && (is_in_file || is_copied) || self.is_repinning) {
            // This says so if a fork took the file away.
            _ = (area.mapped > 0).then(|| self.size(file));
            return None;
        }
        let address = if area.copies.is_some() {
            self.pin_copy(index, within, write)
        } else {
            let frame = self.frames.find(page).unwrap_or_else(|| self.bring(page));
            self.frames.pin(frame, write)
        };
        self.areas.0[index].pins += 1;
        Some(address)
    }

    #[inline]
    pub fn unpin(&mut self, page: usize, address: usize, write: bool) {
        if let Some(frame) = self.frames.at(address) {
            self.frames.unpin(frame, write);
        }
        let area = self.areas.find(page).expect("an area outlasts its pins");
        self.areas.0[area].pins -= 1;
        self.sweep(area);
    }

    /// Removes an area if nothing needs it any more.
    #[inline]
    pub fn sweep(&mut self, index: usize) {
        let area = &self.areas.0[index];
        if area.mapped == 0 && area.pins == 0 {
            let file = area.view.file;
            self.areas.remove(index);
            self.reap(file);
        }
    }

    pub fn forget_pins(&mut self) {
        self.frames.forget_pins();
        self.areas.0.iter_mut().for_each(|area| area.pins = 0);
        self.is_repinning = true;
    }

    #[inline(never)]
    fn pin_copy(&mut self, area: usize, index: usize, write: bool) -> usize {
        if self.areas.0[area].marks(index) & COPIED == 0 && !self.is_repinning {
            let file = self.areas.0[area].view.file;
            self.copy(area, index).unwrap_or_else(|error| self.unreadable(file, error));
        }
        let area = &mut self.areas.0[area];
        if write {
            area.set_marks(index, area.marks(index) | DIVERGED);
        }
        area.copies.as_ref().map_or(0, Region::address) + index * PAGE
    }

    fn copy(&mut self, area: usize, index: usize) -> Result<()> {
        let (view, mut bytes) = (self.areas.0[area].view, [0; PAGE]);
        self.read(view.file, (view.first + index as u64) * PAGE as u64, &mut bytes)?;
        let area = &mut self.areas.0[area];
        area.copies.iter_mut().for_each(|copies| copies.write(index * PAGE, &bytes));
        area.set_marks(index, area.marks(index) & !DIVERGED | COPIED);
        Ok(())
    }

    #[inline(never)]
    fn bring(&mut self, page: Page) -> usize {
        let frame = self.frames.take_free().unwrap_or_else(|| self.make_room());
        self.load(page, frame).unwrap_or_else(|error| self.unreadable(page.file, error));
        self.frames.enter(frame, page);
        frame
    }

    /// On a full disk, changed pages stay for as long as there are others to evict.
    fn make_room(&mut self) -> usize {
        let mut failure = NO_MEMORY;
        for _ in 0..=2 * self.frames.count() {
            let Some(frame) = self.frames.tick() else { continue };
            match self.save(frame) {
                Ok(()) => {
                    self.frames.evict(frame);
                    return self.frames.take_free().expect("a frame has just been freed");
                }
                Err(error) => failure = error,
            }
        }
        stop!("the cache is full of changed pages that cannot be written to their files: {failure}")
    }

    /// Where Linux would send `SIGBUS`.
    #[cold]
    fn unreadable(&self, file: usize, error: Error) -> ! {
        stop!("{}: a mapped page could not be read: {error}", self.files[file].path)
    }
}
