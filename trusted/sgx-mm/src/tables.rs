//! The memory of the maps. Each starts in the image, and moves to pages of the enclave if it grows.
//! So the library needs no allocator, and a small enclave commits nothing for it.

use core::cell::{Cell, UnsafeCell};
use core::marker::PhantomData;
use core::slice;

use ringfort_base::{Page, PageRange, Pages};
use ringfort_pages::{Full, Metadata, Table};

use crate::hooks;

/// The room that is kept free in a table: for the next request, for moving the table, and for
/// stacks that grow meanwhile. It is good for 75 runs.
const SLACK: usize = 6 << 10;

#[repr(C, align(8))]
struct Bytes<const N: usize>(UnsafeCell<[u8; N]>);

// SAFETY: each is reached only through its shelf.
unsafe impl<const N: usize> Sync for Bytes<N> {}

static REGIONS: Bytes<{ 24 << 10 }> = Bytes(UnsafeCell::new([0; _]));
static HANDLERS: Bytes<{ 12 << 10 }> = Bytes(UnsafeCell::new([0; _]));
static FRAMES: Bytes<{ 24 << 10 }> = Bytes(UnsafeCell::new([0; _]));
/// The pager's second table, which never grows.
static LAYOUT: Bytes<{ 2 << 10 }> = Bytes(UnsafeCell::new([0; _]));

static SHELVES: [Shelf; 4] =
    [Shelf::on(&REGIONS), Shelf::on(&HANDLERS), Shelf::on(&FRAMES), Shelf::on(&LAYOUT)];

/// Where one table is.
pub struct Shelf {
    base: Cell<*mut u8>,
    capacity: Cell<usize>,
    used: Cell<usize>,
    in_image: Cell<bool>,
}

// SAFETY: only the thread that holds the manager reaches a shelf.
unsafe impl Sync for Shelf {}

impl Shelf {
    const fn on<const N: usize>(bytes: &'static Bytes<N>) -> Self {
        let base = Cell::new(bytes.0.get().cast());
        Self { base, capacity: Cell::new(N), used: Cell::new(0), in_image: Cell::new(true) }
    }

    pub fn size(&self) -> Pages {
        Pages::holding(self.capacity.get() as u64)
    }

    /// Moves the table to `room`, which is committed, is longer and is nobody else's.
    /// No map may be in use. Returns the pages that it leaves.
    pub fn move_to(&self, room: PageRange) -> Option<PageRange> {
        let old = self.base.replace(hooks::pointer(room.start()));
        let len = Pages::holding(self.capacity.replace(hooks::size(room.len().bytes())) as u64);
        // SAFETY: both places hold `used` bytes, and no slice of the table outlives a map's method.
        unsafe { self.base.get().copy_from_nonoverlapping(old, self.used.get()) };
        let left = PageRange::at(Page::containing(old.addr() as u64), len);
        (!self.in_image.replace(false)).then_some(left)
    }
}

/// The tables that are nearly full.
pub fn crowded() -> impl Iterator<Item = &'static Shelf> {
    SHELVES[..3].iter().filter(|shelf| shelf.used.get() + SLACK > shelf.capacity.get())
}

/// The tables of the regions and of the pages.
pub fn largest() -> [&'static Shelf; 2] {
    [&SHELVES[0], &SHELVES[2]]
}

/// Hands out some of the shelves, each once.
pub struct Tables(slice::Iter<'static, Shelf>);

impl Tables {
    /// Those of the regions, and those of the pager.
    ///
    /// # Safety
    ///
    /// No table from an earlier call is alive.
    pub unsafe fn take() -> [Self; 2] {
        let (regions, pager) = SHELVES.split_at(2);
        [Self(regions.iter()), Self(pager.iter())]
    }
}

impl Metadata for Tables {
    type Table<T: Copy + Default> = Shelved<T>;

    fn table<T: Copy + Default>(&mut self) -> Shelved<T> {
        const { assert!(align_of::<T>() <= 8) };
        Shelved {
            shelf: self.0.next().expect("each map has a shelf"),
            len: 0,
            element: PhantomData,
        }
    }
}

pub struct Shelved<T> {
    shelf: &'static Shelf,
    len: usize,
    element: PhantomData<T>,
}

impl<T> AsRef<[T]> for Shelved<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: `grow` wrote `len` elements there.
        unsafe { slice::from_raw_parts(self.shelf.base.get().cast(), self.len) }
    }
}

impl<T> AsMut<[T]> for Shelved<T> {
    fn as_mut(&mut self) -> &mut [T] {
        // SAFETY: the same, and this is the shelf's only table.
        unsafe { slice::from_raw_parts_mut(self.shelf.base.get().cast(), self.len) }
    }
}

impl<T: Default> Table<T> for Shelved<T> {
    fn grow(&mut self, len: usize) -> Result<(), Full> {
        if len > self.shelf.capacity.get() / size_of::<T>() {
            return Err(Full);
        }
        while self.len < len {
            // SAFETY: the shelf has room for `len` elements.
            unsafe { self.shelf.base.get().cast::<T>().add(self.len).write(T::default()) };
            self.len += 1;
        }
        self.shelf.used.set(self.len * size_of::<T>());
        Ok(())
    }
}
