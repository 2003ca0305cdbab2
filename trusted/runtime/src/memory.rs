//! The runtime's own trusted memory. None of it comes from `malloc`, so signal handlers may use it.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;
use core::{fmt, slice};

use crate::stop::stop;
use crate::{shortage, system};

pub const PAGE: usize = 4096;

/// `size` bytes, a multiple of [`PAGE`], or null.
pub fn allocate(size: usize) -> *mut u8 {
    shortage::note(&shortage::TRUSTED, size, system::trusted_alloc(size))
}

/// Whole pages that start as zeros.
pub struct Region {
    start: NonNull<u8>,
    size: usize,
}

// SAFETY: a region is only memory, and has one owner.
unsafe impl Send for Region {}
// SAFETY: a shared one is only read.
unsafe impl Sync for Region {}

impl Region {
    pub fn new(size: usize) -> Option<Self> {
        let size = size.max(1).checked_next_multiple_of(PAGE)?;
        NonNull::new(allocate(size)).map(|start| Self { start, size })
    }

    /// For memory that the runtime cannot do without.
    pub fn needed(size: usize) -> Self {
        Self::new(size).unwrap_or_else(|| exhausted(size))
    }

    pub fn address(&self) -> usize {
        self.start.as_ptr() as usize
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

/// The program may be using other bytes of the region meanwhile.
#[cfg(feature = "hosted")]
impl Region {
    fn at(&self, offset: usize, size: usize) -> *mut u8 {
        assert!(offset <= self.size && size <= self.size - offset);
        self.start.as_ptr().wrapping_add(offset)
    }

    pub fn read(&self, offset: usize, to: &mut [u8]) {
        // SAFETY: `at` checks the bounds.
        unsafe { self.at(offset, to.len()).copy_to(to.as_mut_ptr(), to.len()) }
    }

    pub fn write(&mut self, offset: usize, from: &[u8]) {
        // SAFETY: `at` checks the bounds.
        unsafe { self.at(offset, from.len()).copy_from(from.as_ptr(), from.len()) }
    }

    /// Bytes that the program has no way to.
    pub fn part(&mut self, offset: usize, size: usize) -> &mut [u8] {
        // SAFETY: `at` checks the bounds.
        unsafe { slice::from_raw_parts_mut(self.at(offset, size), size) }
    }
}

impl Deref for Region {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the region owns these bytes, which started as zeros.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.size) }
    }
}

impl DerefMut for Region {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.size) }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: `new` got exactly this from `trusted_alloc`.
        unsafe { system::trusted_free(self.start.as_ptr(), self.size) }
    }
}

pub fn exhausted(size: usize) -> ! {
    stop!("out of trusted memory: {size} more bytes were needed")
}

/// A vector that stops the program if it cannot grow.
pub struct List<T> {
    region: Option<Region>,
    capacity: usize,
    length: usize,
    items: PhantomData<T>,
}

impl<T> List<T> {
    pub const fn new() -> Self {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= PAGE) };
        Self { region: None, capacity: 0, length: 0, items: PhantomData }
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        if self.length == self.capacity {
            self.grow();
        }
        // SAFETY: there is room for an item at `length`.
        unsafe { self.start().add(self.length).write(item) };
        self.length += 1;
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.length = self.length.checked_sub(1)?;
        // SAFETY: an item was there, and the list no longer counts it.
        Some(unsafe { self.start().add(self.length).read() })
    }

    #[inline]
    fn start(&self) -> *mut T {
        self.region.as_ref().map_or(NonNull::dangling(), |region| region.start.cast()).as_ptr()
    }

    #[cold]
    fn grow(&mut self) {
        let larger = Region::needed((2 * self.capacity + 1) * size_of::<T>());
        // SAFETY: the new region is another one, and has room for all the items.
        unsafe { self.start().copy_to_nonoverlapping(larger.start.cast().as_ptr(), self.length) };
        self.capacity = larger.size / size_of::<T>();
        self.region = Some(larger);
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `length` items are there.
        unsafe { slice::from_raw_parts(self.start(), self.length) }
    }
}

impl<T> DerefMut for List<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `length` items are there, and the list owns them.
        unsafe { slice::from_raw_parts_mut(self.start(), self.length) }
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}

impl fmt::Write for List<u8> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(|byte| self.push(byte));
        Ok(())
    }
}

/// A large array, whose pages cost nothing until they are used.
pub struct Zeros<T, const N: usize>(Region, PhantomData<T>);

impl<const N: usize> Zeros<[u16; 2], N> {
    pub fn new() -> Self {
        Self(Region::needed(size_of::<[[u16; 2]; N]>()), PhantomData)
    }
}

impl<T, const N: usize> Deref for Zeros<T, N> {
    type Target = [T; N];

    #[inline]
    fn deref(&self) -> &[T; N] {
        // SAFETY: the region is large enough, and `new` exists only for types that may be zero.
        unsafe { self.0.start.cast().as_ref() }
    }
}

impl<T, const N: usize> DerefMut for Zeros<T, N> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T; N] {
        // SAFETY: as above, and the array owns the region.
        unsafe { self.0.start.cast().as_mut() }
    }
}

/// `aegis` links `alloc` for functions that no store calls, and Rust then demands an allocator.
#[cfg(all(feature = "standalone", not(test)))]
mod no_heap {
    use core::alloc::{GlobalAlloc, Layout};

    struct NoHeap;

    #[global_allocator]
    static NO_HEAP: NoHeap = NoHeap;

    // SAFETY: it hands out nothing.
    unsafe impl GlobalAlloc for NoHeap {
        unsafe fn alloc(&self, _: Layout) -> *mut u8 {
            core::ptr::null_mut()
        }

        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }
}
