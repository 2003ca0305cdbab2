//! The store interface as C sees it. `include/ringfort/store.h` says what each member must do.

#![expect(missing_docs, reason = "the public header documents every member")]

use core::ffi::{c_char, c_void};

/// `RINGFORT_STORE_VERSION`.
pub const VERSION: u32 = 1;
/// `RINGFORT_THREAD_BYTES`.
pub const THREAD_BYTES: usize = 4096;
/// `RINGFORT_NO_BLOCK`.
pub const NO_BLOCK: u64 = u64::MAX;

/// `struct ringfort_below`.
#[repr(C)]
pub struct Below {
    pub alloc: unsafe extern "C" fn(&Self, size: usize) -> u64,
    pub read: unsafe extern "C" fn(&Self, offset: u64, to: *mut u8, size: usize),
    pub write: unsafe extern "C" fn(&Self, offset: u64, from: *const u8, size: usize),
}

/// `struct ringfort_host`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Host {
    pub trusted_alloc: extern "C" fn(size: usize) -> *mut u8,
    pub trusted_free: unsafe extern "C" fn(memory: *mut u8, size: usize),
    pub untrusted_alloc: extern "C" fn(size: usize) -> *mut u8,
    pub random: unsafe extern "C" fn(bytes: *mut u8, size: usize),
    pub pause: extern "C" fn(),
    pub stop: unsafe extern "C" fn(message: *const c_char) -> !,
    pub expect_dense: extern "C" fn(memory: *mut u8, size: usize),
    pub below: Option<&'static Below>,
}

/// `struct ringfort_params`.
#[repr(C)]
pub struct Params {
    pub host: &'static Host,
    pub name: *const c_char,
    pub settings: *const c_char,
    pub page_size: usize,
    pub cache_size: usize,
    pub reserved: u64,
    pub prefetch: u32,
    pub cipher: u32,
    pub table_size: usize,
}

/// `RINGFORT_CIPHER_AEGIS`.
pub const CIPHER_AEGIS: u32 = 0;
/// `RINGFORT_CIPHER_AES_GCM`.
pub const CIPHER_AES_GCM: u32 = 1;

/// `RINGFORT_FORK_PREPARE`.
pub const FORK_PREPARE: u32 = 0;
/// `RINGFORT_FORK_PARENT`.
pub const FORK_PARENT: u32 = 1;
/// `RINGFORT_FORK_CHILD`.
pub const FORK_CHILD: u32 = 2;

/// `struct ringfort_layout`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Layout {
    pub page_size: usize,
    pub frames: usize,
    pub cache_base: usize,
    pub storage_base: usize,
}

/// `ringfort_counter_fn`.
pub type Counter = unsafe extern "C" fn(context: *mut c_void, name: *const c_char, value: u64);

type This = *mut c_void;
type Thread = *mut c_void;

/// `struct ringfort_store`.
#[repr(C)]
pub struct Operations {
    pub version: u32,
    pub open: Option<unsafe extern "C" fn(&Params) -> This>,
    pub close: Option<unsafe extern "C" fn(This)>,
    pub layout: Option<unsafe extern "C" fn(This, &mut Layout)>,

    pub alloc: Option<unsafe extern "C" fn(This, Thread, usize, usize, bool) -> u64>,
    pub free: Option<unsafe extern "C" fn(This, Thread, u64)>,
    pub alloc_size: Option<unsafe extern "C" fn(This, u64) -> usize>,
    pub resize: Option<unsafe extern "C" fn(This, u64, usize) -> bool>,
    pub thread_exit: Option<unsafe extern "C" fn(This, Thread)>,

    pub read: Option<unsafe extern "C" fn(This, u64, *mut u8, usize)>,
    pub write: Option<unsafe extern "C" fn(This, u64, *const u8, usize)>,

    pub pin: Option<unsafe extern "C" fn(This, Thread, u64, bool) -> *mut u8>,
    pub unpin: Option<unsafe extern "C" fn(This, u64, *mut u8, bool)>,
    pub flush: Option<unsafe extern "C" fn(This, u64, u64)>,

    pub fork: Option<unsafe extern "C" fn(This, u32)>,
    pub counters: Option<unsafe extern "C" fn(This, Counter, *mut c_void)>,
}
