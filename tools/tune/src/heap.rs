//! The page manager's metadata, on an ordinary heap.

use ringfort_pages::{Full, Metadata, Table};

/// Tables that grow as vectors do. Outside an enclave, no fault can re-enter the allocator.
#[derive(Clone, Copy, Debug, Default)]
pub struct Heap;

pub struct HeapTable<T>(Vec<T>);

impl Metadata for Heap {
    type Table<T: Copy + Default> = HeapTable<T>;

    fn table<T: Copy + Default>(&mut self) -> HeapTable<T> {
        HeapTable(Vec::new())
    }
}

impl<T: Copy + Default> Table<T> for HeapTable<T> {
    fn grow(&mut self, len: usize) -> Result<(), Full> {
        self.0.resize(len.max(self.0.len()), T::default());
        Ok(())
    }
}

impl<T> AsRef<[T]> for HeapTable<T> {
    fn as_ref(&self) -> &[T] {
        &self.0
    }
}

impl<T> AsMut<[T]> for HeapTable<T> {
    fn as_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}
