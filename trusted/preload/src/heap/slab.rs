//! Slabs: runs of pages that are cut into blocks of one class, and that all threads share.
//!
//! A slab goes back to the cache when its last block is freed, so any class or mapping can reuse it.

use core::cell::Cell;
use core::iter;
use core::ptr;

use ringfort_base::PageRange;

use super::class::{CLASSES, Class};
use super::list::{self, List};
use super::map::{self, Kind};
use super::run;
use crate::lock::Lock;
use crate::pages::Contents;
use crate::runtime::Outcome;
use crate::units::{self, bytes, start};

/// At the end of its pages, so that the blocks are as aligned as their size.
struct Slab {
    pages: PageRange,
    free: List,
    /// The first block that was never handed out. Nothing from there on has been touched.
    uncut: Cell<usize>,
    /// The blocks that are handed out, and the most that can be.
    used: Cell<usize>,
    capacity: usize,
    previous: Link,
    next: Link,
}

type Link = Cell<Option<&'static Slab>>;

/// The slabs of one class. Its lock covers their headers too.
struct Shelf {
    /// Those that have room.
    open: Option<&'static Slab>,
    /// The bytes in all.
    held: usize,
}

// SAFETY: a header is reached only with its shelf locked, or while it is on no shelf and unused.
unsafe impl Send for Shelf {}

static SHELVES: [Lock<Shelf>; CLASSES] = [const { Lock::new(Shelf { open: None, held: 0 }) }; _];

/// Adds from one block to a batch of them to `list`, and returns how many.
pub fn fetch(class: Class, most: usize, list: &List) -> Outcome {
    let (shelf, taken) = (&SHELVES[class.index()], List::default());
    let (mut count, held) = shelf.with(|shelf| (shelf.take(class, most, &taken), shelf.held));
    if count == 0 {
        let slab = Slab::new(class, held)?;
        count = shelf.with(|shelf| {
            shelf.held += bytes(slab.pages.len());
            shelf.link(slab);
            shelf.take(class, most, &taken)
        });
    }
    // Turned round again, new blocks come out in the order of their addresses.
    // SAFETY: they are free.
    iter::from_fn(|| taken.pop()).for_each(|block| unsafe { list.push(block) });
    Ok(count)
}

/// Frees `blocks`. Returns whether any pages went to the cache.
///
/// # Safety
///
/// They came from [`fetch`] for `class`, and nothing uses them.
pub unsafe fn restore(class: Class, blocks: impl Iterator<Item = usize>) -> bool {
    let mut emptied = None;
    SHELVES[class.index()].with(|shelf| {
        for block in blocks {
            let Kind::Small(_, header) = map::get(block) else { continue };
            // SAFETY: a slab lives while any of its blocks is handed out, as this one is.
            let slab = unsafe { &*(header as *const Slab) };
            // SAFETY: the caller's promise.
            unsafe { slab.free.push(block) };
            let mut candidate = Some(slab);
            if slab.used.replace(slab.used.get() - 1) == slab.capacity {
                // If the shelf had an empty slab, it has no more need of it.
                candidate = shelf.open.filter(|first| first.used.get() == 0).or(candidate);
                shelf.link(slab);
            }
            // The only open one stays, or a program at the edge of a slab would make it over and over.
            if let Some(empty) = candidate.filter(|it| it.used.get() == 0 && !it.is_alone()) {
                shelf.unlink(empty);
                shelf.held -= bytes(empty.pages.len());
                empty.next.set(emptied.replace(empty));
            }
        }
    });
    let any = emptied.is_some();
    while let Some(slab) = emptied {
        let (pages, cut) = (slab.pages, start(slab.pages)..slab.uncut.get());
        emptied = slab.next.get();
        // SAFETY: it is on no shelf, and none of its blocks is handed out.
        unsafe {
            cut.step_by(class.size()).for_each(|block| list::erase(block));
            run::give(pages, pages);
        }
    }
    any
}

/// Keeps all threads away from every slab, until [`release`].
pub fn hold() {
    SHELVES.iter().for_each(Lock::hold);
}

/// # Safety
///
/// It follows [`hold`].
pub unsafe fn release() {
    // SAFETY: the caller's promise.
    SHELVES.iter().for_each(|shelf| unsafe { shelf.release() });
}

impl Slab {
    /// An enclave pays for a whole slab at once, so the slabs of a class start small and grow.
    fn new(class: Class, held: usize) -> Outcome<&'static Self> {
        let (size, header) = (class.size(), size_of::<Self>());
        let wanted = (held / 2).clamp(8 << 10, (8 * size).max(64 << 10)) - header;
        let len = units::pages((wanted / size).max(1) * size + header);
        let pages = run::take(len, len, Contents::Anything)?;
        let address = start(pages) + bytes(len) - header;
        map::set(pages, Kind::Small(class, address));
        let slab = Self {
            pages,
            free: List::default(),
            uncut: Cell::new(start(pages)),
            used: Cell::new(0),
            capacity: (bytes(len) - header) / size,
            previous: Link::default(),
            next: Link::default(),
        };
        // SAFETY: the pages are ours, and a header that ends where they do is aligned.
        unsafe {
            ptr::write(address as *mut Self, slab);
            Ok(&*(address as *const Self))
        }
    }

    fn is_alone(&self) -> bool {
        self.previous.get().or(self.next.get()).is_none()
    }
}

impl Shelf {
    fn take(&mut self, class: Class, most: usize, list: &List) -> usize {
        for count in 0..most {
            let Some(slab) = self.open else { return count };
            let cut = || slab.uncut.replace(slab.uncut.get() + class.size());
            // SAFETY: an open slab has a free block, or else one that is not yet cut.
            unsafe { list.push(slab.free.pop().unwrap_or_else(cut)) };
            slab.used.set(slab.used.get() + 1);
            if slab.used.get() == slab.capacity {
                self.unlink(slab);
            }
        }
        most
    }

    fn link(&mut self, slab: &'static Slab) {
        slab.previous.set(None);
        slab.next.set(self.open);
        if let Some(first) = self.open.replace(slab) {
            first.previous.set(Some(slab));
        }
    }

    fn unlink(&mut self, slab: &Slab) {
        match slab.previous.get() {
            Some(previous) => previous.next.set(slab.next.get()),
            None => self.open = slab.next.get(),
        }
        if let Some(next) = slab.next.get() {
            next.previous.set(slab.previous.get());
        }
    }
}
