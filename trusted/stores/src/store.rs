//! The store interface. `include/ringfort/store.h` is the same for C.

use core::ffi::CStr;
use core::ops::Range;
use core::ptr::NonNull;

use crate::Host;

/// What a store is opened with.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Params {
    /// What the runtime does for the store.
    pub host: Host,
    /// What annotations and statistics call the store.
    pub name: &'static str,
    /// The store's `settings` in the config file.
    pub settings: &'static str,
    /// A power of two.
    pub page_size: usize,
    /// The bytes that a cached store may spend on frames.
    pub cache_size: usize,
    /// So many bytes at the start are in use, and read as zeros at first.
    pub reserved: usize,
    /// The most pages to fetch ahead of a miss.
    pub prefetch: usize,
    /// What a store that encrypts should use.
    pub cipher: Cipher,
    /// The bytes that a store may spend on a flat table of its pages.
    pub table_size: usize,
}

/// The value of the option `cipher`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cipher {
    /// `aegis`.
    Aegis,
    /// `aes-gcm`.
    AesGcm,
}

/// The steps of a `fork`. The thread that forks takes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fork {
    /// Wait for the calls in progress, and hold off new ones.
    Prepare,
    /// Let calls in again.
    Parent,
    /// Forget every pin, and let calls in again.
    Child,
}

/// Where a cached store keeps its pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// How many pages can be pinned at once. The runtime never pins more.
    pub frames: usize,
    /// The address of the first frame.
    pub cache_base: usize,
    /// The address of the backing memory, or zero.
    pub storage_base: usize,
}

/// Takes a statistic. Its name is made of lower-case letters, digits and underscores.
pub type Counters<'a> = dyn FnMut(&CStr, u64) + 'a;

/// A space of bytes, named by offsets below 2^46.
///
/// It is called from many threads at once, never from within itself, and it is never dropped.
pub trait Store: Sized + Sync + 'static {
    /// What each thread keeps for the store: at most 4,032 bytes, aligned to at most 64.
    type Thread: Default;

    /// Whether the runtime must flush the store at exit, and then call [`Store::close`].
    const CLOSES: bool = false;

    /// Makes the store, or returns `None` if it cannot.
    fn open(params: &Params) -> Option<Self>;

    /// Called at exit if [`Store::CLOSES`] is set. Other threads may go on calling the store.
    fn close(&self) {}

    /// The offset of a new block, or `None` if the store is full. `size` is not zero, and `align`
    /// is a power of two of at least 16. A block that fits in a page should not straddle two.
    fn alloc(
        &self,
        thread: &mut Self::Thread,
        size: usize,
        align: usize,
        zeroed: bool,
    ) -> Option<usize>;

    /// Takes back a block, which any thread may have allocated.
    fn free(&self, thread: &mut Self::Thread, block: usize);

    /// The bytes of the block that may be used.
    fn alloc_size(&self, block: usize) -> usize;

    /// Makes the block hold `size` bytes where it is, or returns false.
    fn resize(&self, _block: usize, _size: usize) -> bool {
        false
    }

    /// Takes back what a thread has kept.
    fn thread_exit(&self, _thread: Self::Thread) {}

    /// Takes a step of a `fork`. A threaded program that forks needs it.
    fn fork(&self, _phase: Fork) {}

    /// Reports each statistic.
    fn counters(&self, _report: &mut Counters) {}
}

/// A store that lends the program whole pages, in frames of trusted memory.
pub trait CachedStore: Store {
    /// Where the pages are kept.
    fn layout(&self) -> Layout;

    /// The frame that holds page number `page`, or `None` for a page beyond all that was ever
    /// allocated. The page stays there until each pin has had its [`CachedStore::unpin`], and with
    /// `write` the program may change it until then. A frame is aligned to the page size, or to
    /// 4096 if that is less.
    fn pin(&self, thread: &mut Self::Thread, page: usize, write: bool) -> Option<NonNull<u8>>;

    /// Ends a pin. The arguments are those of the pin, and its result.
    fn unpin(&self, page: usize, frame: NonNull<u8>, write: bool);

    /// Writes the changed pages among these bytes to the storage beneath.
    fn flush(&self, bytes: Range<usize>);
}

/// A store that is called for every access. The bytes may be of any number, and straddle pages.
pub trait DirectStore: Store {
    /// Fills `to` with the bytes at `offset`.
    fn read(&self, offset: usize, to: &mut [u8]);

    /// Replaces the bytes at `offset`.
    fn write(&self, offset: usize, from: &[u8]);
}

/// Makes a [`CachedStore`] the store of this name: `export_cached!(name, Type)`.
#[macro_export]
macro_rules! export_cached {
    ($name:ident, $store:ty) => {
        $crate::__export!($name, $crate::__private::cached::<$store>());
    };
}

/// Makes a [`DirectStore`] the store of this name: `export_direct!(name, Type)`.
#[macro_export]
macro_rules! export_direct {
    ($name:ident, $store:ty) => {
        $crate::__export!($name, $crate::__private::direct::<$store>());
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($name:ident, $operations:expr) => {
        const _: () = {
            #[allow(unsafe_code, reason = "the prefix is reserved for stores")]
            #[unsafe(export_name = concat!("ringfort_store_", stringify!($name)))]
            static STORE: $crate::__private::Operations = $operations;
        };
    };
}
