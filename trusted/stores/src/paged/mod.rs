//! The backing of `paged`: pages sealed in untrusted memory.
//!
//! A page's nonce is its number and a count that the host cannot change. So only the latest sealing
//! of that very page can be opened. The first pages have their counts in a flat table in trusted
//! memory, and the rest in a tree.

pub mod cipher;
mod pages;
mod segments;
mod tree;
mod versions;

use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use self::pages::Pages;
use self::tree::{Protected, Tree};
use self::versions::Versions;
use crate::cache::Backing;
use crate::raw::memory::Link;
use crate::{Counters, Fork, Params};

/// Encrypts and authenticates pages, and keeps them outside.
pub struct Sealed {
    pages: Pages,
    versions: Versions,
    /// The pages that the flat table may have, and those that it has.
    flat: usize,
    listed: AtomicUsize,
    tree: Link<Tree>,
}

impl Sealed {
    fn protected(&self) -> Option<Protected<'_>> {
        self.tree.get().map(|tree| Protected { tree, pages: &self.pages })
    }

    /// The tree, if the page is in it.
    #[inline]
    fn tree_of(&self, page: usize) -> Option<Protected<'_>> {
        (page >= self.flat).then(|| self.protected().expect("the page is reserved"))
    }

    fn make_room(&self, pages: usize) -> Option<()> {
        self.pages.segments.reserve(pages)?;
        if pages > self.flat {
            if self.tree.get().is_none() {
                self.tree.set(Some(self.pages.params.host.keep(Tree::new(&self.pages)?)?));
            }
            self.tree.get()?.reserve(pages)?;
        }
        let listed = pages.min(self.flat);
        self.versions
            .reserve(self.listed.load(Relaxed)..listed)
            .then(|| self.listed.store(listed, Relaxed))
    }
}

impl Backing for Sealed {
    fn open(params: &Params) -> Option<Self> {
        Some(Self {
            pages: Pages::new(params)?,
            versions: Versions::new(params.host)?,
            flat: params.table_size / size_of::<u64>(),
            listed: 0.into(),
            tree: Link::empty(),
        })
    }

    fn reserve(&self, pages: usize) -> bool {
        self.make_room(pages).is_some()
    }

    fn load(&self, page: usize, frame: &mut [u8]) -> bool {
        if let Some(tree) = self.tree_of(page) {
            return tree.load(page, frame);
        }
        let Some(version) = self.versions.current(page) else { return false };
        let by = self.pages.generation(|generation| generation.number == version.generation);
        self.pages.open(by, page, version.count, frame) || self.pages.tampered(page)
    }

    fn save(&self, page: usize, frame: &mut [u8]) {
        if let Some(tree) = self.tree_of(page) {
            return tree.save(page, frame);
        }
        self.pages.expect_seal(page, frame);
        let Some(version) = self.versions.advance(page, self.pages.generation(|_| true).number)
        else {
            self.pages.stop(format_args!("page {page} has used up its nonces"));
        };
        self.pages.seal(page, version.count, frame);
    }

    fn forget(&self, page: usize) {
        match self.tree_of(page) {
            Some(tree) => tree.forget(page),
            None => self.versions.forget(page),
        }
    }

    fn first_saved(&self, pages: Range<usize>) -> Option<usize> {
        let mut listed = pages.start..pages.end.min(self.flat);
        let found = listed.find(|&page| self.versions.current(page).is_some());
        found.or_else(|| self.protected()?.first_saved(pages.start.max(self.flat)..pages.end))
    }

    fn vacated(&self, pages: Range<usize>) {
        if let Some(tree) = self.protected() {
            tree.revoke(pages);
        }
    }

    #[inline]
    fn expect(&self, page: usize) {
        if page >= self.flat || self.versions.current(page).is_some() {
            self.pages.expect(page);
        }
    }

    fn base(&self) -> usize {
        self.pages.segments.base()
    }

    /// Parent and child count up from the same values, so they must not share a key.
    fn fork(&self, phase: Fork) {
        if let Some(tree) = self.protected() {
            tree.fork(phase);
        }
        if phase == Fork::Child {
            let first_stamp = self.protected().map_or(0, |tree| tree.forest().new_key());
            if self.pages.new_keys(first_stamp).is_none() {
                self.pages
                    .stop(format_args!("no trusted memory is left for the key of a forked child"));
            }
        }
    }

    fn counters(&self, report: &mut Counters) {
        let tree = self.tree.get().map_or(0, Tree::bytes);
        report(c"backing_bytes", (self.pages.segments.bytes() + tree) as u64);
        report(c"tree_bytes", tree as u64);
        report(c"mountings", self.protected().map_or(0, |tree| tree.forest().mountings()));
        report(c"reseals", self.tree.get().map_or(0, |tree| tree.reseals.load(Relaxed)));
    }
}
