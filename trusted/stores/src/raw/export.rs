//! Turns a store's traits into the table of `store.h`.
//!
//! Every unsafe function here has that header as its contract: `this` is what `open` returned,
//! `thread` is the calling thread's area for this store, and other pointers are valid.

use core::ffi::{CStr, c_char, c_void};
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};
use core::slice;

use ringfort_abi::store::{self as abi, NO_BLOCK, Operations, THREAD_BYTES};

use crate::{CachedStore, Cipher, DirectStore, Fork, Host, Params, Store};

/// The table of a cached store.
pub const fn cached<S: CachedStore>() -> Operations {
    Operations {
        layout: Some(cached_layout::<S>),
        pin: Some(pin::<S>),
        unpin: Some(unpin::<S>),
        flush: Some(flush::<S>),
        ..common::<S>()
    }
}

/// The table of a direct store.
pub const fn direct<S: DirectStore>() -> Operations {
    Operations { read: Some(read::<S>), write: Some(write::<S>), ..common::<S>() }
}

const fn common<S: Store>() -> Operations {
    Operations {
        version: abi::VERSION,
        open: Some(open::<S>),
        close: if S::CLOSES { Some(close::<S>) } else { None },
        layout: Some(layout::<S>),
        alloc: Some(alloc::<S>),
        free: Some(free::<S>),
        alloc_size: Some(alloc_size::<S>),
        resize: Some(resize::<S>),
        thread_exit: Some(thread_exit::<S>),
        read: None,
        write: None,
        pin: None,
        unpin: None,
        flush: None,
        fork: Some(fork::<S>),
        counters: Some(counters::<S>),
    }
}

/// What `this` points to.
#[repr(C)]
struct Opened<S> {
    store: S,
    page_size: usize,
}

/// A thread's area. All zeros is one that has no value yet.
#[repr(C)]
pub(super) struct Area<T> {
    ready: bool,
    value: MaybeUninit<T>,
}

#[expect(clippy::cast_possible_truncation, reason = "addresses have 64 bits")]
pub(crate) const fn word(value: u64) -> usize {
    const { assert!(usize::BITS == u64::BITS) };
    value as usize
}

/// Moves a store to where it stays, and returns its `this`, or null.
pub(super) fn settle<S: 'static>(params: &Params, store: Option<S>) -> *mut c_void {
    store
        .and_then(|store| params.host.keep(Opened { store, page_size: params.page_size }))
        .map_or(ptr::null_mut(), |opened| ptr::from_mut(opened).cast())
}

#[inline]
pub(super) unsafe fn store<S>(this: *mut c_void) -> &'static S {
    // SAFETY: `settle` made `this`, which is never freed.
    unsafe { &(*this.cast::<Opened<S>>()).store }
}

#[inline]
pub(super) unsafe fn local<'a, T: Default>(thread: *mut c_void) -> &'a mut T {
    #[cold]
    #[inline(never)]
    fn fill<T: Default>(area: &mut Area<T>) {
        *area = Area { ready: true, value: MaybeUninit::new(T::default()) };
    }
    const {
        let fits = size_of::<Area<T>>() <= THREAD_BYTES && align_of::<T>() <= 64;
        assert!(fits, "the store's `Thread` is too large");
    }
    // SAFETY: the area is this thread's, an `Area` fits in it, and it started as zeros.
    let area = unsafe { &mut *thread.cast::<Area<T>>() };
    if !area.ready {
        fill(area);
    }
    // SAFETY: `ready` says that there is a value.
    unsafe { area.value.assume_init_mut() }
}

pub(super) unsafe fn convert(params: &abi::Params) -> Option<Params> {
    // SAFETY: the name and the settings are C strings that last for ever.
    let text = |text: *const c_char| unsafe { CStr::from_ptr(text) }.to_str().ok();
    Some(Params {
        // SAFETY: the runtime made the table.
        host: unsafe { Host::new(params.host) },
        name: text(params.name)?,
        settings: text(params.settings)?,
        page_size: params.page_size,
        cache_size: params.cache_size,
        reserved: word(params.reserved),
        prefetch: params.prefetch as usize,
        cipher: match params.cipher {
            abi::CIPHER_AEGIS => Cipher::Aegis,
            abi::CIPHER_AES_GCM => Cipher::AesGcm,
            _ => return None,
        },
        table_size: params.table_size,
    })
}

pub(super) fn phase(phase: u32) -> Fork {
    match phase {
        abi::FORK_PREPARE => Fork::Prepare,
        abi::FORK_PARENT => Fork::Parent,
        _ => Fork::Child,
    }
}

unsafe extern "C" fn open<S: Store>(params: &abi::Params) -> *mut c_void {
    // SAFETY: the module's contract.
    let params = unsafe { convert(params) };
    params.map_or(ptr::null_mut(), |params| settle(&params, S::open(&params)))
}

unsafe extern "C" fn close<S: Store>(this: *mut c_void) {
    // SAFETY: the module's contract.
    unsafe { store::<S>(this) }.close();
}

pub(super) unsafe extern "C" fn layout<S: Store>(this: *mut c_void, to: &mut abi::Layout) {
    // SAFETY: the module's contract.
    let page_size = unsafe { (*this.cast::<Opened<S>>()).page_size };
    *to = abi::Layout { page_size, ..abi::Layout::default() };
}

pub(super) unsafe extern "C" fn cached_layout<S: CachedStore>(
    this: *mut c_void,
    to: &mut abi::Layout,
) {
    // SAFETY: the module's contract.
    let Opened { store, page_size } = unsafe { &*this.cast::<Opened<S>>() };
    let crate::Layout { frames, cache_base, storage_base } = store.layout();
    *to = abi::Layout { page_size: *page_size, frames, cache_base, storage_base };
}

pub(super) unsafe extern "C" fn alloc<S: Store>(
    this: *mut c_void,
    thread: *mut c_void,
    size: usize,
    align: usize,
    zeroed: bool,
) -> u64 {
    // SAFETY: the module's contract.
    let block = unsafe { store::<S>(this).alloc(local(thread), size, align, zeroed) };
    block.map_or(NO_BLOCK, |block| block as u64)
}

pub(super) unsafe extern "C" fn free<S: Store>(this: *mut c_void, thread: *mut c_void, block: u64) {
    // SAFETY: the module's contract.
    unsafe { store::<S>(this).free(local(thread), word(block)) };
}

pub(super) unsafe extern "C" fn alloc_size<S: Store>(this: *mut c_void, block: u64) -> usize {
    // SAFETY: the module's contract.
    unsafe { store::<S>(this) }.alloc_size(word(block))
}

pub(super) unsafe extern "C" fn resize<S: Store>(
    this: *mut c_void,
    block: u64,
    size: usize,
) -> bool {
    // SAFETY: the module's contract.
    unsafe { store::<S>(this) }.resize(word(block), size)
}

pub(super) unsafe extern "C" fn thread_exit<S: Store>(this: *mut c_void, thread: *mut c_void) {
    // SAFETY: the module's contract.
    unsafe { store::<S>(this).thread_exit(core::mem::take(local(thread))) };
}

unsafe extern "C" fn read<S: DirectStore>(this: *mut c_void, at: u64, to: *mut u8, size: usize) {
    if size > 0 {
        // SAFETY: the module's contract.
        unsafe { store::<S>(this).read(word(at), slice::from_raw_parts_mut(to, size)) };
    }
}

unsafe extern "C" fn write<S: DirectStore>(
    this: *mut c_void,
    at: u64,
    from: *const u8,
    size: usize,
) {
    if size > 0 {
        // SAFETY: the module's contract.
        unsafe { store::<S>(this).write(word(at), slice::from_raw_parts(from, size)) };
    }
}

pub(super) unsafe extern "C" fn pin<S: CachedStore>(
    this: *mut c_void,
    thread: *mut c_void,
    page: u64,
    write: bool,
) -> *mut u8 {
    // SAFETY: the module's contract.
    let frame = unsafe { store::<S>(this).pin(local(thread), word(page), write) };
    frame.map_or(ptr::null_mut(), NonNull::as_ptr)
}

pub(super) unsafe extern "C" fn unpin<S: CachedStore>(
    this: *mut c_void,
    page: u64,
    frame: *mut u8,
    write: bool,
) {
    // SAFETY: the module's contract, by which `frame` is what a pin returned.
    unsafe { store::<S>(this).unpin(word(page), NonNull::new_unchecked(frame), write) };
}

pub(super) unsafe extern "C" fn flush<S: CachedStore>(this: *mut c_void, offset: u64, size: u64) {
    // SAFETY: the module's contract.
    unsafe { store::<S>(this) }.flush(word(offset)..word(offset.saturating_add(size)));
}

pub(super) unsafe extern "C" fn fork<S: Store>(this: *mut c_void, step: u32) {
    // SAFETY: the module's contract.
    unsafe { store::<S>(this) }.fork(phase(step));
}

pub(super) unsafe extern "C" fn counters<S: Store>(
    this: *mut c_void,
    counter: abi::Counter,
    context: *mut c_void,
) {
    // SAFETY: the module's contract.
    unsafe { store::<S>(this).counters(&mut |name, value| counter(context, name.as_ptr(), value)) };
}
