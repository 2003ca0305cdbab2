//! The addresses of an enclave in its host's process.

use std::ffi::c_void;
use std::os::fd::{AsFd, AsRawFd};
use std::{io, ptr};

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_PRIVATE, MAP_SHARED, PROT_NONE};
use ringfort_base::{PAGE_SIZE, Page, PageRange, Pages, Perm};

use super::Device;

unsafe extern "C" {
    /// From `hook/populate.c`. Only the kernel reads at `address`, so any will do.
    safe fn ringfort_mm_populate(address: *mut c_void, length: usize) -> usize;
}

/// A range that is aligned to its size. No reference ever points into it.
pub struct Space {
    /// Twice the size, so that it holds such a range.
    reservation: *mut c_void,
    size: Pages,
}

impl Space {
    /// Reserves `size`, which the processor wants to be a power of two.
    ///
    /// # Errors
    ///
    /// The process has no room.
    pub fn reserve(size: Pages) -> io::Result<Self> {
        let (length, flags) = (2 * bytes(size), MAP_PRIVATE | MAP_ANONYMOUS);
        // SAFETY: a mapping at no fixed address replaces nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, PROT_NONE, flags, -1, 0) };
        Ok(Self { reservation: mapped(start)?, size })
    }

    /// The address of a page of the enclave.
    pub fn address(&self, page: Page) -> u64 {
        (self.reservation.addr() as u64).next_multiple_of(self.size.bytes()) + page.address()
    }

    /// The address at which `range` starts.
    ///
    /// # Panics
    ///
    /// It is not all inside the enclave.
    pub fn start_of(&self, range: PageRange) -> u64 {
        assert!(PageRange::at(Page(0), self.size).covers(range), "{range:?} is outside");
        self.address(range.start())
    }

    /// Maps `range` from the device. Over an earlier mapping, this empties the page tables and
    /// leaves the enclave's pages as they are.
    ///
    /// # Errors
    ///
    /// A page was loaded with less than `perm`, or the device may not be executed.
    pub fn map(&self, device: &Device, range: PageRange, perm: Perm) -> io::Result<()> {
        let (start, length) = self.part(range);
        let (prot, flags) = (perm.bits().into(), MAP_SHARED | MAP_FIXED);
        // SAFETY: `part` stays inside the reservation. The driver goes by the address alone.
        let start =
            unsafe { libc::mmap(start, length, prot, flags, device.as_fd().as_raw_fd(), 0) };
        mapped(start).map(drop)
    }

    /// Has the kernel fault on each page of `range`, as the hook does. Returns the pages,
    /// from the lowest, that are now there.
    pub fn populate(&self, range: PageRange) -> Pages {
        let (start, length) = self.part(range);
        Pages(ringfort_mm_populate(start, length) as u64 / PAGE_SIZE)
    }

    fn part(&self, range: PageRange) -> (*mut c_void, usize) {
        (self.reservation.with_addr(self.start_of(range) as usize), bytes(range.len()))
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        // SAFETY: the reservation is this value's own.
        unsafe { libc::munmap(self.reservation, 2 * bytes(self.size)) };
    }
}

fn bytes(pages: Pages) -> usize {
    pages.bytes() as usize
}

fn mapped(start: *mut c_void) -> io::Result<*mut c_void> {
    if start == MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start) }
}
