//! Sealed pages in untrusted memory, and the keys that they are under.
//!
//! A page is sealed in its frame and then copied out, and is copied in and then opened, so the
//! cipher only ever works in trusted memory.

use core::fmt::Arguments;

use super::cipher::{Key, Tag, nonce, random};
use super::segments::{Place, Segments};
use super::versions::GENERATIONS;
use crate::Params;
use crate::raw::memory::{Link, prefetch};

/// How much of a page is asked for ahead of its loading, and of its sealing. The CPU follows on by
/// itself.
const EXPECTED_BYTES: usize = 4096;
const STARTING_BYTES: usize = 512;

/// A process's keys. It seals with no others, but opens what its ancestors sealed with theirs.
pub struct Generation {
    pub number: u64,
    /// The first of the tree's stamps that are its own.
    pub first_stamp: u64,
    pub tree_key: ringfort_mmt::Key,
    key: Key,
    parent: Option<&'static Generation>,
}

pub struct Pages {
    pub params: Params,
    pub segments: Segments,
    newest: Link<Generation>,
}

impl Pages {
    pub fn new(params: &Params) -> Option<Self> {
        let segments = Segments::new(params.host, params.page_size);
        let pages = Self { params: *params, segments, newest: Link::empty() };
        pages.new_keys(0).map(|()| pages)
    }

    pub fn new_keys(&self, first_stamp: u64) -> Option<()> {
        let Params { host, cipher, .. } = self.params;
        let parent = self.newest.get();
        let number = parent.map_or(0, |parent| parent.number + 1);
        if number == GENERATIONS {
            self.stop(format_args!(
                "this process descends from {GENERATIONS} forks, which is too many"
            ));
        }
        let (key, tree_key) = (Key::new(host, cipher), random(host).into());
        self.newest.set(Some(host.keep(Generation {
            number,
            first_stamp,
            tree_key,
            key,
            parent,
        })?));
        Some(())
    }

    /// The newest generation that is wanted.
    #[inline]
    pub fn generation(&self, wanted: impl Fn(&Generation) -> bool) -> &'static Generation {
        core::iter::successors(self.newest.get(), |newer| newer.parent)
            .find(|generation| wanted(generation))
            .expect("this process or an ancestor has the key")
    }

    /// Returns false unless the page was sealed under this count, and with this size.
    #[inline]
    #[must_use]
    pub fn open(&self, by: &Generation, page: usize, count: u64, frame: &mut [u8]) -> bool {
        let Place { memory, data, tag: tag_at } = self.segments.place(page);
        let mut tag = Tag::default();
        memory.read(tag_at, &mut tag);
        memory.read(data, frame);
        by.key.open(nonce(page, count), frame, &tag)
    }

    /// The page must never have had this count under this process's key.
    #[inline]
    pub fn seal(&self, page: usize, count: u64, frame: &mut [u8]) {
        let Place { memory, data, tag: tag_at } = self.segments.place(page);
        let mut tag = self.generation(|_| true).key.seal(nonce(page, count), frame);
        ringfort_oram::reveal_bytes(frame);
        ringfort_oram::reveal_bytes(&mut tag);
        memory.write(data, frame);
        memory.write(tag_at, &tag);
    }

    #[inline]
    pub fn expect(&self, page: usize) {
        let Place { memory, data, tag } = self.segments.place(page);
        memory.prefetch(tag..tag + 1);
        memory.prefetch(data..data + self.params.page_size.min(EXPECTED_BYTES));
    }

    /// Starts the waits for memory that sealing the frame would otherwise meet one after another.
    #[inline]
    pub fn expect_seal(&self, page: usize, frame: &[u8]) {
        let Place { memory, data, tag } = self.segments.place(page);
        memory.prefetch(tag..tag + 1);
        memory.prefetch(data..data + STARTING_BYTES);
        prefetch(&frame[..STARTING_BYTES.min(frame.len())]);
    }

    #[cold]
    pub fn tampered(&self, page: usize) -> ! {
        self.stop(format_args!(
            "integrity check failed: page {page} was changed, moved or replayed in the backing memory"
        ))
    }

    #[cold]
    pub fn stop(&self, why: Arguments) -> ! {
        self.params.host.stop(format_args!("store {}: {why}", self.params.name))
    }
}
