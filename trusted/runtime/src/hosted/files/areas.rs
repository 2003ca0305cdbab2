//! The address space of a file-backed store: an area for each call of `mmap`.

use core::ops::Range;

use ringfort_abi::pointer::SPAN;

use crate::memory::{List, PAGE, Region};

/// The marks of a page.
pub const READ: u8 = 1;
pub const WRITE: u8 = 2;
pub const UNMAPPED: u8 = 4;
/// Its private copy has been made.
pub const COPIED: u8 = 8;
/// Its private copy may have been written, and no longer follows the file.
pub const DIVERGED: u8 = 16;

/// What a call of `mmap` asks for.
#[derive(Clone, Copy)]
pub struct View {
    pub file: usize,
    /// The file's page that comes first.
    pub first: u64,
    pub pages: usize,
    pub is_shared: bool,
    /// The marks that every page starts with.
    pub access: u8,
    /// Those that `mprotect` may give.
    pub allowed: u8,
}

/// It keeps its addresses until it is all unmapped and no thread has a translation left.
pub struct Area {
    pub view: View,
    /// Its first page in the store.
    pub start: usize,
    /// The pages that are still mapped.
    pub mapped: usize,
    pub pins: usize,
    /// The pages of a private mapping that can be written. A page must stay in the frame where it
    /// was first read, so it is copied then, and not when it is first written.
    pub copies: Option<Region>,
    /// For each page, how its marks differ from the first ones.
    changes: Option<Region>,
}

impl Area {
    pub fn pages(&self) -> Range<usize> {
        self.start..self.start + self.view.pages
    }

    /// Those of `pages` that are in the area, counted from its start.
    pub fn part(&self, pages: &Range<usize>) -> Range<usize> {
        let within = |page: usize| page.saturating_sub(self.start).min(self.view.pages);
        within(pages.start)..within(pages.end)
    }

    #[inline]
    pub fn marks(&self, index: usize) -> u8 {
        let marks = self.view.access ^ self.changes.as_ref().map_or(0, |changes| changes[index]);
        if self.mapped == 0 { UNMAPPED } else { marks }
    }

    pub fn set_marks(&mut self, index: usize, marks: u8) {
        let pages = self.view.pages;
        self.changes.get_or_insert_with(|| Region::needed(pages))[index] = marks ^ self.view.access;
    }

    /// Returns whether that was the last of it.
    pub fn unmap(&mut self, part: Range<usize>) -> bool {
        if part.len() == self.view.pages || self.mapped == 0 {
            return core::mem::take(&mut self.mapped) > 0;
        }
        for index in part {
            if self.marks(index) != UNMAPPED {
                self.set_marks(index, UNMAPPED);
                self.mapped -= 1;
            }
        }
        self.mapped == 0
    }
}

/// In the order of their addresses.
pub struct Areas(pub List<Area>);

impl Areas {
    /// Returns the new area's index.
    pub fn add(&mut self, view: View, copies: Option<Region>) -> Option<usize> {
        // A page on each side stays unmapped.
        let after = |index: usize| index.checked_sub(1).map_or(0, |it| self.0[it].pages().end) + 1;
        let end = usize::try_from(SPAN).ok()? / PAGE;
        let limit = |index: usize| self.0.get(index).map_or(end, |area| area.start);
        let fits = |&index: &usize| view.pages < limit(index).saturating_sub(after(index));
        let index = (0..=self.0.len()).rfind(fits)?;
        let area =
            Area { view, start: after(index), mapped: view.pages, pins: 0, copies, changes: None };
        self.0.push(area);
        self.0[index..].rotate_right(1);
        Some(index)
    }

    pub fn remove(&mut self, index: usize) {
        self.0[index..].rotate_left(1);
        self.0.pop();
    }

    #[inline]
    pub fn find(&self, page: usize) -> Option<usize> {
        let index = self.0.partition_point(|area| area.start <= page).checked_sub(1)?;
        self.0[index].pages().contains(&page).then_some(index)
    }

    /// The indices of the areas that have some of these pages.
    pub fn among(&self, pages: &Range<usize>) -> Range<usize> {
        let first = self.0.partition_point(|area| area.pages().end <= pages.start);
        first..self.0.partition_point(|area| area.start < pages.end)
    }
}
