//! The cache's bookkeeping, in mappings straight from the runtime.

#![expect(unsafe_code, reason = "slices over mappings")]

use ringfort_base::Pages;
use ringfort_pages::{Full, Metadata, Table};

use crate::runtime;
use crate::units::{block, bytes, pages, start};

pub struct Mapped;

impl Metadata for Mapped {
    type Table<T: Copy + Default> = MappedTable<T>;

    fn table<T: Copy + Default>(&mut self) -> MappedTable<T> {
        MappedTable(&raw mut *<&mut [T]>::default(), Pages::ZERO)
    }
}

/// The elements, and the length of the mapping that they start.
pub struct MappedTable<T>(*mut [T], Pages);

// SAFETY: it owns its elements.
unsafe impl<T: Send> Send for MappedTable<T> {}

impl<T: Copy + Default> Table<T> for MappedTable<T> {
    fn grow(&mut self, len: usize) -> Result<(), Full> {
        if len <= self.0.len() {
            return Ok(());
        }
        let new = runtime::map(pages(2 * len * size_of::<T>())).map_err(|_| Full)?;
        let (first, len) = (start(new) as *mut T, bytes(new.len()) / size_of::<T>());
        for index in 0..len {
            let element = self.as_ref().get(index).copied().unwrap_or_default();
            // SAFETY: the mapping has room for `len` elements, and a page is aligned for any.
            unsafe { first.add(index).write(element) };
        }
        if self.1 > Pages::ZERO {
            // SAFETY: the old elements are borrowed by nobody, and are forgotten next.
            _ = unsafe { runtime::unmap(block(self.0.addr(), self.1)) };
        }
        *self = Self(core::ptr::slice_from_raw_parts_mut(first, len), new.len());
        Ok(())
    }
}

impl<T> AsRef<[T]> for MappedTable<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: it owns the elements, which are all initialised.
        unsafe { &*self.0 }
    }
}

impl<T> AsMut<[T]> for MappedTable<T> {
    fn as_mut(&mut self) -> &mut [T] {
        // SAFETY: it owns the elements, which are all initialised.
        unsafe { &mut *self.0 }
    }
}
