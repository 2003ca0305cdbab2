//! The tables behind the maps of memory, in pages above the runtime's image.
//!
//! Tables start side by side in the image, so a small program pays for no page of theirs. One that
//! grows moves to fresh pages, twice as many. No address is used twice, and as the sizes double
//! that wastes at most half of them.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};
use core::{ptr, slice};

use ringfort_base::{PAGE_SIZE, Pages, Perm};
use ringfort_calls::{EnclaveCall, MAX_BATCH};
use ringfort_pages::{Full, Metadata, Table};
use ringfort_requests::layout::RUNTIME;

use crate::bare;

/// The next address for a table. `link.ld` keeps the image below the first.
static NEXT: AtomicU64 = AtomicU64::new(RUNTIME.start + (512 << 10));

/// Room for the three maps of a program with up to about twenty areas.
static NURSERY: [AtomicU64; 800] = [const { AtomicU64::new(0) }; _];
/// How many of its words are taken.
static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// The address of `bytes` of the nursery, which are given out only once.
fn nursery(bytes: usize) -> Option<u64> {
    let words = NURSERY.get(TAKEN.load(Relaxed)..)?.get(..bytes.div_ceil(size_of::<u64>()))?;
    TAKEN.fetch_add(words.len(), Relaxed);
    Some(words.as_ptr().expose_provenance() as u64)
}

#[derive(Default)]
pub struct Tables;

/// A slice that has its pages, or its part of the nursery, to itself.
pub struct Growing<T> {
    start: ptr::NonNull<T>,
    len: usize,
    pages: Extent,
}

/// Mapped pages, which are freed with this value.
#[derive(Default)]
struct Extent {
    address: u64,
    pages: u64,
}

impl Extent {
    fn new(wanted: u64) -> Result<Self, Full> {
        let mut extent = Self { address: NEXT.load(Relaxed), pages: 0 };
        while extent.pages < wanted {
            let (address, pages) = (extent.end(), MAX_BATCH.min(wanted - extent.pages));
            let map = EnclaveCall::Map { address, pages, perm: Perm::RW.bits().into() };
            // SAFETY: the monitor maps only where there is nothing.
            unsafe { bare::call(map) }.map_err(|_| Full)?;
            extent.pages += pages;
        }
        NEXT.store(extent.end(), Relaxed);
        Ok(extent)
    }

    const fn end(&self) -> u64 {
        self.address + self.pages * PAGE_SIZE
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        while self.pages > 0 {
            let pages = MAX_BATCH.min(self.pages);
            self.pages -= pages;
            // SAFETY: the slice in these pages has gone.
            let freed = unsafe { bare::call(EnclaveCall::Unmap { address: self.end(), pages }) };
            assert!(freed.is_ok());
        }
    }
}

impl Metadata for Tables {
    type Table<T: Copy + Default> = Growing<T>;

    fn table<T: Copy + Default>(&mut self) -> Growing<T> {
        Growing { start: ptr::NonNull::dangling(), len: 0, pages: Extent::default() }
    }
}

impl<T: Copy + Default> Table<T> for Growing<T> {
    fn grow(&mut self, len: usize) -> Result<(), Full> {
        const { assert!(align_of::<T>() <= align_of::<AtomicU64>()) };
        if len <= self.len {
            return Ok(());
        }
        let first = if self.len == 0 { nursery((len + 1) * size_of::<T>()) } else { None };
        let (address, len, pages) = if let Some(address) = first {
            (address, len + 1, Extent::default())
        } else {
            let needed = Pages::holding((len * size_of::<T>()) as u64).0;
            let pages = Extent::new(needed.max(2 * self.pages.pages))?;
            (pages.address, (pages.pages * PAGE_SIZE) as usize / size_of::<T>(), pages)
        };
        let start = ptr::with_exposed_provenance_mut::<T>(address as usize);
        for index in 0..len {
            let value = self.as_ref().get(index).copied().unwrap_or_default();
            // SAFETY: the memory is fresh, aligned, and holds `len` values.
            unsafe { start.add(index).write(value) };
        }
        let start = ptr::NonNull::new(start).ok_or(Full)?;
        *self = Self { start, len, pages };
        Ok(())
    }
}

impl<T> AsRef<[T]> for Growing<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: `grow` wrote `len` values there, in memory that lives as long as `self`.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T> AsMut<[T]> for Growing<T> {
    fn as_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `as_ref`, and nothing else names this memory.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}
