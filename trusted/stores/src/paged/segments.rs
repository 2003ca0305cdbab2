//! The untrusted memory: a few large segments, each of whole pages followed by their tags.

use core::ops::Range;

use super::cipher::Tag;
use crate::raw::host::HOST_PAGE;
use crate::raw::memory::Link;
use crate::{Host, Untrusted};

/// The least that is asked for, while the host has that much.
const FIRST_BYTES: usize = 1 << 20;

struct Segment {
    pages: Range<usize>,
    memory: Untrusted,
    earlier: Option<&'static Segment>,
}

/// Where a page is saved.
pub struct Place {
    pub memory: Untrusted,
    pub data: usize,
    pub tag: usize,
}

/// Each segment is half as large as all before it, so a search from the newest is short.
pub struct Segments {
    host: Host,
    page_size: usize,
    newest: Link<Segment>,
}

impl Segments {
    pub fn new(host: Host, page_size: usize) -> Self {
        Self { host, page_size, newest: Link::empty() }
    }

    /// Makes sure that every page below `pages` has a place. One thread at a time may call it.
    pub fn reserve(&self, pages: usize) -> Option<()> {
        let earlier = self.newest.get();
        let start = self.pages();
        if pages <= start {
            return Some(());
        }
        let needed = pages - start;
        let mut count = needed.max(start / 2).max(FIRST_BYTES / self.page_size);
        let stride = self.page_size + size_of::<Tag>();
        let memory = loop {
            match self.host.untrusted((count * stride).next_multiple_of(HOST_PAGE)) {
                Some(memory) => break memory,
                None if count == needed => return None,
                None => count = needed.max(count / 2),
            }
        };
        let pages = start..start + memory.size() / stride;
        self.newest.set(Some(self.host.keep(Segment { pages, memory, earlier })?));
        Some(())
    }

    /// How many pages have a place.
    pub fn pages(&self) -> usize {
        self.newest.get().map_or(0, |segment| segment.pages.end)
    }

    #[inline]
    pub fn place(&self, page: usize) -> Place {
        let segment = self.iter().find(|segment| segment.pages.start <= page);
        let Segment { pages, memory, .. } = segment.expect("the page is reserved");
        let index = page - pages.start;
        let tag = pages.len() * self.page_size + index * size_of::<Tag>();
        Place { memory: *memory, data: index * self.page_size, tag }
    }

    /// The address of the first segment, or zero.
    pub fn base(&self) -> usize {
        self.iter().last().map_or(0, |segment| segment.memory.address())
    }

    pub fn bytes(&self) -> usize {
        self.iter().map(|segment| segment.memory.size()).sum()
    }

    fn iter(&self) -> impl Iterator<Item = &'static Segment> {
        core::iter::successors(self.newest.get(), |segment| segment.earlier)
    }
}
