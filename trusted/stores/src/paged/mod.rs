//! The backing of `paged`: pages sealed in untrusted memory.
//!
//! A page is sealed in its frame and then copied out, and is copied in and then opened, so the
//! cipher only ever works in trusted memory. The nonce is the page's number and version, and the
//! version is in trusted memory. So only the latest sealing of that very page can be opened.

mod cipher;
mod segments;
mod versions;

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use self::cipher::{Key, Tag};
use self::segments::{Place, Segments};
use self::versions::{GENERATIONS, Versions};
use crate::cache::Backing;
use crate::raw::memory::Link;
use crate::{Counters, Fork, Params};

/// How much of a page is asked for ahead of its copy. The CPU follows on by itself.
const EXPECTED_BYTES: usize = 4096;

/// A process's key. It seals with no other, but opens what its ancestors sealed with theirs.
struct Generation {
    number: u64,
    key: Key,
    parent: Option<&'static Generation>,
}

/// Encrypts and authenticates pages, and keeps them outside.
pub struct Sealed {
    params: Params,
    generation: Link<Generation>,
    versions: Versions,
    segments: Segments,
    reserved: AtomicUsize,
}

impl Sealed {
    fn new_key(&self) -> Option<()> {
        let Params { host, cipher, .. } = self.params;
        let parent = self.generation.get();
        let number = parent.map_or(0, |parent| parent.number + 1);
        if number == GENERATIONS {
            self.stop(format_args!(
                "this process descends from {GENERATIONS} forks, which is too many"
            ));
        }
        let generation = host.keep(Generation { number, key: Key::new(host, cipher), parent })?;
        self.generation.set(Some(generation));
        Some(())
    }

    #[cold]
    fn stop(&self, why: core::fmt::Arguments) -> ! {
        self.params.host.stop(format_args!("store {}: {why}", self.params.name))
    }
}

impl Backing for Sealed {
    fn open(params: &Params) -> Option<Self> {
        let sealed = Self {
            params: *params,
            generation: Link::empty(),
            versions: Versions::new(params.host)?,
            segments: Segments::new(params.host, params.page_size),
            reserved: 0.into(),
        };
        sealed.new_key().map(|()| sealed)
    }

    fn reserve(&self, pages: usize) -> bool {
        let reserved = self.segments.reserve(pages).is_some()
            && self.versions.reserve(self.reserved.load(Relaxed)..pages);
        if reserved {
            self.reserved.store(pages, Relaxed);
        }
        reserved
    }

    fn load(&self, page: usize, frame: &mut [u8]) -> bool {
        let Some(version) = self.versions.current(page) else { return false };
        let Place { memory, data, tag: tag_at } = self.segments.place(page);
        let mut tag = Tag::default();
        memory.read(tag_at, &mut tag);
        memory.read(data, frame);

        let generation = core::iter::successors(self.generation.get(), |newer| newer.parent)
            .find(|generation| generation.number == version.generation)
            .expect("this process or an ancestor sealed the page");
        if !generation.key.open(version.nonce(page), frame, &tag) {
            self.stop(format_args!(
                "integrity check failed: page {page} was changed, moved or replayed in the backing memory"
            ));
        }
        true
    }

    fn save(&self, page: usize, frame: &mut [u8]) {
        let Place { memory, data, tag: tag_at } = self.segments.place(page);
        let Generation { number, key, .. } = self.generation.get().expect("`open` made a key");
        let Some(version) = self.versions.advance(page, *number) else {
            self.stop(format_args!("page {page} has used up its nonces"));
        };
        let tag = key.seal(version.nonce(page), frame);
        memory.write(data, frame);
        memory.write(tag_at, &tag);
    }

    fn forget(&self, page: usize) {
        self.versions.forget(page);
    }

    #[inline]
    fn expect(&self, page: usize) {
        if self.versions.current(page).is_some() {
            let Place { memory, data, tag } = self.segments.place(page);
            memory.prefetch(tag..tag + 1);
            memory.prefetch(data..data + self.params.page_size.min(EXPECTED_BYTES));
        }
    }

    fn base(&self) -> usize {
        self.segments.base()
    }

    fn fork(&self, phase: Fork) {
        // Parent and child count versions up from the same values, so they must not share a key.
        if phase == Fork::Child && self.new_key().is_none() {
            self.stop(format_args!("no trusted memory is left for the key of a forked child"));
        }
    }

    fn counters(&self, report: &mut Counters) {
        report(c"backing_bytes", self.segments.bytes() as u64);
    }
}
