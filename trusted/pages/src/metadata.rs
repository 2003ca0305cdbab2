//! Where the manager keeps its bookkeeping. The caller chooses, so that a fault never has to
//! enter an allocator which might itself be what faulted.

/// A table cannot grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

/// A slice that may be able to grow. Growing keeps the elements that it has.
pub trait Table<T>: AsRef<[T]> + AsMut<[T]> {
    /// Makes the table at least `len` long. It must not call the manager.
    ///
    /// # Errors
    ///
    /// It cannot be that long.
    fn grow(&mut self, len: usize) -> Result<(), Full>;
}

/// A source of tables.
pub trait Metadata {
    /// The tables that it makes.
    type Table<T: Copy + Default>: Table<T>;

    /// Makes a table, of any length.
    fn table<T: Copy + Default>(&mut self) -> Self::Table<T>;
}

/// Tables of `NODES` nodes, inside the manager itself. A node is under 1 KiB and is good for
/// thirteen ranges.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fixed<const NODES: usize>;

impl<const NODES: usize> Metadata for Fixed<NODES> {
    type Table<T: Copy + Default> = [T; NODES];

    fn table<T: Copy + Default>(&mut self) -> [T; NODES] {
        [T::default(); NODES]
    }
}

impl<T, const NODES: usize> Table<T> for [T; NODES] {
    fn grow(&mut self, len: usize) -> Result<(), Full> {
        if len <= NODES { Ok(()) } else { Err(Full) }
    }
}
