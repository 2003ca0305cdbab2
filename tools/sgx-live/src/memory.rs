//! The real memory behind the enclave's addresses.

use std::ffi::c_void;
use std::{io, ptr};

use ringfort_base::{Page, PageRange, Pages, Perm};

/// Maps pages that are never unmapped, and never huge, so that each can be seen to be touched.
pub fn map(len: Pages, perm: Perm) -> PageRange {
    let (bytes, flags) = (len.bytes() as usize, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping, anywhere.
    let start = unsafe {
        libc::mmap(ptr::null_mut(), bytes, perm.bits().into(), flags | libc::MAP_NORESERVE, -1, 0)
    };
    assert!(start != libc::MAP_FAILED, "mmap: {}", io::Error::last_os_error());
    // SAFETY: advice about that mapping. A kernel without huge pages refuses it.
    unsafe { libc::madvise(start, bytes, libc::MADV_NOHUGEPAGE) };
    PageRange::at(Page::containing(start.expose_provenance() as u64), len)
}

pub fn pointer(page: Page) -> *mut c_void {
    ptr::with_exposed_provenance_mut(page.address() as usize)
}

fn check(call: &str, result: i32) {
    assert!(result == 0, "{call}: {}", io::Error::last_os_error());
}

/// The enclave's pages. Rust holds no reference into them.
pub struct Memory {
    span: PageRange,
    protection: Vec<Perm>,
}

impl Memory {
    pub fn new(len: Pages) -> Self {
        Self { span: map(len, Perm::NONE), protection: vec![Perm::NONE; len.0 as usize] }
    }

    pub fn span(&self) -> PageRange {
        self.span
    }

    /// Panics unless `range` is in the span, which is what makes the other methods safe.
    pub fn indices(&self, range: PageRange) -> std::ops::Range<usize> {
        assert!(self.span.covers(range), "{range:?} is outside the enclave");
        let first = (range.start() - self.span.start()).0 as usize;
        first..first + range.len().0 as usize
    }

    fn extent(&self, range: PageRange) -> (*mut c_void, usize) {
        (pointer(range.start()), Pages(self.indices(range).len() as u64).bytes() as usize)
    }

    pub fn protection(&self, page: Page) -> Perm {
        self.protection[self.indices(PageRange::single(page)).start]
    }

    pub fn protect(&mut self, range: PageRange, perm: Perm) {
        let ((start, bytes), indices) = (self.extent(range), self.indices(range));
        if self.protection[indices.clone()].iter().any(|&old| old != perm) {
            // SAFETY: the enclave's own pages.
            check("mprotect", unsafe { libc::mprotect(start, bytes, perm.bits().into()) });
            self.protection[indices].fill(perm);
        }
    }

    /// Makes the pages zero, and untouched.
    pub fn clear(&mut self, range: PageRange) {
        let (start, bytes) = self.extent(range);
        // SAFETY: the enclave's own pages.
        check("madvise", unsafe { libc::madvise(start, bytes, libc::MADV_DONTNEED) });
    }

    /// Whether each page has been read or written since it was cleared.
    pub fn touched(&self, range: PageRange) -> impl Iterator<Item = bool> + use<> {
        let ((start, bytes), mut flags) = (self.extent(range), vec![0; range.len().0 as usize]);
        // SAFETY: there is a flag for each page.
        check("mincore", unsafe { libc::mincore(start, bytes, flags.as_mut_ptr()) });
        flags.into_iter().map(|flag| flag & 1 != 0)
    }

    pub fn fill(&mut self, range: PageRange, byte: u8) {
        self.protect(range, Perm::RW);
        let (start, bytes) = self.extent(range);
        // SAFETY: the enclave's own pages, which are writable.
        unsafe { start.cast::<u8>().write_bytes(byte, bytes) };
    }

    /// Fills `page` from `source`, which can be read. Other threads do not see it half done.
    pub fn copy(&mut self, page: Page, source: Page) {
        let (start, bytes) = self.extent(PageRange::single(page));
        let made = pointer(map(Pages(1), Perm::RW).start());
        // SAFETY: a new page is filled, closed, and moved over one of the enclave's.
        unsafe {
            made.copy_from(pointer(source), bytes);
            check("mprotect", libc::mprotect(made, bytes, libc::PROT_NONE));
            let moved =
                libc::mremap(made, bytes, bytes, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, start);
            check("mremap", i32::from(moved != start));
        }
    }
}
