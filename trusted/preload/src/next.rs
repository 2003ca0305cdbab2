//! The functions that this library hides: glibc's, or those of a library that is loaded later.

#![expect(unsafe_code, reason = "symbols are found by name")]

use core::ffi::{CStr, c_int, c_long, c_void};
use core::mem::{MaybeUninit, transmute_copy};

use spin::Once;

use crate::process::variable;

pub type Hook = Option<extern "C" fn()>;

/// Pointers cross as numbers, which the C calling convention passes alike.
pub struct Next {
    pub syscall: unsafe extern "C" fn(c_long, ...) -> isize,
    pub register_atfork: unsafe extern "C" fn(Hook, Hook, Hook, usize) -> c_int,
    pub pthread_create: unsafe extern "C" fn(usize, usize, usize, usize) -> c_int,
    pub malloc: extern "C" fn(usize) -> usize,
    pub calloc: extern "C" fn(usize, usize) -> usize,
    pub posix_memalign: extern "C" fn(&mut usize, usize, usize) -> c_int,
    pub realloc: unsafe extern "C" fn(usize, usize) -> usize,
    pub free: unsafe extern "C" fn(usize),
    pub malloc_usable_size: unsafe extern "C" fn(usize) -> usize,
    /// Whether the program keeps the `malloc` that it had. One that is not glibc's always stays,
    /// since the program may hand blocks to functions that only that allocator has.
    pub has_own_malloc: bool,
}

/// The first call comes before the program has a second thread, because making one comes here.
#[inline]
pub fn next() -> &'static Next {
    static NEXT: Once<Next> = Once::new();
    // SAFETY: each field has the type of the function that it is named after.
    NEXT.call_once(|| unsafe {
        Next {
            syscall: function(c"syscall"),
            register_atfork: function(c"__register_atfork"),
            pthread_create: function(c"pthread_create"),
            malloc: function(c"malloc"),
            calloc: function(c"calloc"),
            posix_memalign: function(c"posix_memalign"),
            realloc: function(c"realloc"),
            free: function(c"free"),
            malloc_usable_size: function(c"malloc_usable_size"),
            has_own_malloc: is_malloc_declined()
                || library_of(c"malloc") != library_of(c"gnu_get_libc_version"),
        }
    })
}

/// A library that is opened with `RTLD_DEEPBIND` calls glibc's `free` whatever is preloaded, so a
/// program that has one must keep glibc's `malloc` too.
fn is_malloc_declined() -> bool {
    variable(c"RINGFORT_KEEP_MALLOC").is_some_and(|value| !matches!(value.to_bytes(), b"" | b"0"))
}

/// Only a search that fails allocates, and glibc has every name that is asked for.
fn find(name: &CStr) -> *mut c_void {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }
}

/// # Safety
///
/// `F` is a pointer to a function of the type that glibc gives `name`.
unsafe fn function<F>(name: &CStr) -> F {
    // SAFETY: the caller's promise.
    unsafe { transmute_copy(&find(name)) }
}

fn library_of(name: &CStr) -> Option<*mut c_void> {
    let mut found = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and has filled `found` if it does not return zero.
    unsafe {
        (libc::dladdr(find(name), found.as_mut_ptr()) != 0).then(|| found.assume_init().dli_fbase)
    }
}
