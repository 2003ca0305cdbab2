//! The blocks as C sees them. `include/ringfort/blocks.h` is the contract of every function here.

use core::ffi::{CStr, c_char, c_void};
use core::ops::Range;
use core::ptr;
use core::sync::atomic::AtomicU64;

use ringfort_abi::store as abi;

use super::export::{self, convert, phase, settle, store, word};
use crate::blocks::{Backing, Cached, Heap, Lock, PageTable, Space};
use crate::direct::{Direct, Storage};
use crate::{Counters, Fork, Host, Params, Store};

/// `RINGFORT_BLOCK_THREAD_BYTES`.
const THREAD_BYTES: usize = 1024;
const _: () = assert!(size_of::<export::Area<<CCache as Store>::Thread>>() <= THREAD_BYTES);

type Context = *mut c_void;

/// Exports members of a store's table under names of their own.
macro_rules! members {
    ($($name:ident = $member:ident::<$store:ty>($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(this: *mut c_void, $($argument: $type),*) $(-> $result)? {
            // SAFETY: the two have the same contract.
            unsafe { export::$member::<$store>(this, $($argument),*) }
        }
    )*};
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_lock_acquire(lock: &Lock<()>, host: &'static abi::Host) {
    // SAFETY: the runtime made the host.
    core::mem::forget(lock.lock(unsafe { Host::new(host) }));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_lock_release(lock: &Lock<()>) {
    // SAFETY: the caller has acquired it.
    unsafe { lock.open() };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_table_open(host: &'static abi::Host) -> Option<&'static PageTable> {
    // SAFETY: the runtime made the host.
    let host = unsafe { Host::new(host) };
    Some(host.keep(PageTable::new(host)?)?)
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_table_get(table: &PageTable, page: u64) -> Option<&AtomicU64> {
    table.get(word(page))
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_table_make(table: &PageTable, page: u64) -> Option<&AtomicU64> {
    table.make(word(page))
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_table_fork(table: &PageTable, step: u32) {
    table.fork(phase(step));
}

/// `struct ringfort_space`.
#[derive(Clone, Copy)]
#[repr(C)]
struct CSpace {
    context: Context,
    reserve: unsafe extern "C" fn(Context, u64) -> bool,
    zero: unsafe extern "C" fn(Context, u64, u64),
    discard: Option<unsafe extern "C" fn(Context, u64, u64)>,
}

// SAFETY: its functions may be called from any thread.
unsafe impl Sync for CSpace {}

impl Space for CSpace {
    fn reserve(&self, bytes: usize) -> bool {
        // SAFETY: the function gets its own context.
        unsafe { (self.reserve)(self.context, bytes as u64) }
    }

    fn zero(&self, bytes: Range<usize>) {
        // SAFETY: the function gets its own context.
        unsafe { (self.zero)(self.context, bytes.start as u64, bytes.len() as u64) };
    }

    fn discard(&self, bytes: Range<usize>) {
        if let Some(discard) = self.discard {
            // SAFETY: the function gets its own context.
            unsafe { discard(self.context, bytes.start as u64, bytes.len() as u64) };
        }
    }
}

impl Storage for CSpace {
    /// Only C can open one, since only C has the functions.
    fn open(_params: &Params) -> Option<Heap<Self>> {
        None
    }
}

type CHeap = Direct<CSpace>;

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_heap_open(params: &abi::Params, space: &CSpace) -> *mut c_void {
    // SAFETY: the runtime made the parameters.
    let Some(params) = (unsafe { convert(params) }) else { return ptr::null_mut() };
    settle(&params, Heap::new(&params, *space).map(Direct))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_heap_context(this: *mut c_void) -> Context {
    // SAFETY: `ringfort_heap_open` made `this`.
    unsafe { store::<CHeap>(this) }.0.space().context
}

members! {
    ringfort_heap_layout = layout::<CHeap>(to: &mut abi::Layout);
    ringfort_heap_alloc = alloc::<CHeap>(thread: *mut c_void, size: usize, align: usize, zeroed: bool) -> u64;
    ringfort_heap_free = free::<CHeap>(thread: *mut c_void, block: u64);
    ringfort_heap_alloc_size = alloc_size::<CHeap>(block: u64) -> usize;
    ringfort_heap_resize = resize::<CHeap>(block: u64, size: usize) -> bool;
    ringfort_heap_thread_exit = thread_exit::<CHeap>(thread: *mut c_void);
    ringfort_heap_fork = fork::<CHeap>(step: u32);
    ringfort_heap_counters = counters::<CHeap>(counter: abi::Counter, context: Context);
}

/// `struct ringfort_backing`.
#[derive(Clone, Copy)]
#[repr(C)]
struct CBacking {
    context: Context,
    load: unsafe extern "C" fn(Context, u64, *mut u8) -> bool,
    save: unsafe extern "C" fn(Context, u64, *mut u8),
    forget: unsafe extern "C" fn(Context, u64),
    reserve: Option<unsafe extern "C" fn(Context, u64) -> bool>,
    fork: Option<unsafe extern "C" fn(Context, u32)>,
    counters: Option<unsafe extern "C" fn(Context, abi::Counter, Context)>,
}

// SAFETY: its functions may be called from any thread.
unsafe impl Sync for CBacking {}

impl Backing for CBacking {
    /// Only C can open one, since only C has the functions.
    fn open(_params: &Params) -> Option<Self> {
        None
    }

    fn reserve(&self, pages: usize) -> bool {
        // SAFETY: the function gets its own context.
        self.reserve.is_none_or(|reserve| unsafe { reserve(self.context, pages as u64) })
    }

    fn load(&self, page: usize, frame: &mut [u8]) -> bool {
        // SAFETY: the function gets its own context, and a whole frame.
        unsafe { (self.load)(self.context, page as u64, frame.as_mut_ptr()) }
    }

    fn save(&self, page: usize, frame: &mut [u8]) {
        // SAFETY: the function gets its own context, and a whole frame.
        unsafe { (self.save)(self.context, page as u64, frame.as_mut_ptr()) };
    }

    fn forget(&self, page: usize) {
        // SAFETY: the function gets its own context.
        unsafe { (self.forget)(self.context, page as u64) };
    }

    fn fork(&self, phase: Fork) {
        let step = match phase {
            Fork::Prepare => abi::FORK_PREPARE,
            Fork::Parent => abi::FORK_PARENT,
            Fork::Child => abi::FORK_CHILD,
        };
        if let Some(fork) = self.fork {
            // SAFETY: the function gets its own context.
            unsafe { fork(self.context, step) };
        }
    }

    fn counters(&self, mut report: &mut Counters) {
        unsafe extern "C" fn relay(report: Context, name: *const c_char, value: u64) {
            // SAFETY: the backing passes on the context from below, with a C string.
            unsafe { (*report.cast::<&mut Counters>())(CStr::from_ptr(name), value) };
        }
        if let Some(counters) = self.counters {
            // SAFETY: the function gets its own context, and `relay` gets the one that it expects.
            unsafe { counters(self.context, relay, (&raw mut report).cast()) };
        }
    }
}

type CCache = Cached<CBacking>;

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_cache_open(params: &abi::Params, backing: &CBacking) -> *mut c_void {
    // SAFETY: the runtime made the parameters.
    let Some(params) = (unsafe { convert(params) }) else { return ptr::null_mut() };
    settle(&params, CCache::over(&params, *backing))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_cache_context(this: *mut c_void) -> Context {
    // SAFETY: `ringfort_cache_open` made `this`.
    unsafe { store::<CCache>(this) }.cache().backing().context
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_cache_reserve(this: *mut c_void, size: u64) -> bool {
    // SAFETY: `ringfort_cache_open` made `this`.
    unsafe { store::<CCache>(this) }.cache().reserve(word(size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_cache_zero(this: *mut c_void, offset: u64, size: u64) {
    // SAFETY: `ringfort_cache_open` made `this`.
    unsafe { store::<CCache>(this) }.cache().zero(word(offset)..word(offset + size));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_cache_discard(this: *mut c_void, offset: u64, size: u64) {
    // SAFETY: `ringfort_cache_open` made `this`.
    unsafe { store::<CCache>(this) }.cache().discard(word(offset)..word(offset + size));
}

members! {
    ringfort_cache_layout = cached_layout::<CCache>(to: &mut abi::Layout);
    ringfort_cache_alloc = alloc::<CCache>(thread: *mut c_void, size: usize, align: usize, zeroed: bool) -> u64;
    ringfort_cache_free = free::<CCache>(thread: *mut c_void, block: u64);
    ringfort_cache_alloc_size = alloc_size::<CCache>(block: u64) -> usize;
    ringfort_cache_resize = resize::<CCache>(block: u64, size: usize) -> bool;
    ringfort_cache_thread_exit = thread_exit::<CCache>(thread: *mut c_void);
    ringfort_cache_pin = pin::<CCache>(thread: *mut c_void, page: u64, write: bool) -> *mut u8;
    ringfort_cache_unpin = unpin::<CCache>(page: u64, frame: *mut u8, write: bool);
    ringfort_cache_flush = flush::<CCache>(offset: u64, size: u64);
    ringfort_cache_fork = fork::<CCache>(step: u32);
    ringfort_cache_counters = counters::<CCache>(counter: abi::Counter, context: Context);
}
