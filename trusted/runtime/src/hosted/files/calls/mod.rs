//! The functions of the C library that a program with a file-backed store gets from us.
//!
//! Each has the contract of its namesake, and takes only plain pointers, but for those of `maps`
//! and `public`.

/// Defines functions whose body gives `None` if the call is not ours, and the library must take it.
macro_rules! interpose {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(export_name = concat!("__ringfort_file_", stringify!($name)))]
        #[allow(unused_unsafe, unused_variables, reason = "the bodies differ")]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            const INDEX: usize = super::position(stringify!($name));
            // SAFETY: the caller keeps the contract, by which each pointer is valid.
            let ours = || -> Option<crate::hosted::file::Result<$result>> { unsafe { $body } };
            if let Some(result) = ours() {
                return super::answer(result);
            }
            // SAFETY: it is the library's function of this name, with the same arguments.
            unsafe {
                let next: unsafe extern "C" fn($($type),*) -> $result = core::mem::transmute(super::next(INDEX));
                next($($argument),*)
            }
        }
    )*};
}

mod control;
mod io;
mod maps;
mod open;
mod paths;
mod public;
mod streams;

use core::ffi::{c_int, c_void};
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use ringfort_abi::files::INTERPOSED;

use crate::hosted::file::{Error, Result};
use crate::hosted::set_errno;
use crate::stop::stop;

/// The library's own functions, in the order of [`INTERPOSED`].
static NEXT: [AtomicPtr<c_void>; INTERPOSED.len()] = [const { AtomicPtr::new(null_mut()) }; _];

const INVALID: Error = Error(libc::EINVAL);

/// The line of [`INTERPOSED`] that starts with this name.
const fn position(name: &str) -> usize {
    let (name, mut index) = (name.as_bytes(), 0);
    loop {
        let (line, mut same) = (INTERPOSED[index].as_bytes(), 0);
        while same < name.len() && same < line.len() && name[same] == line[same] {
            same += 1;
        }
        if same == name.len() && (same == line.len() || line[same] == b' ') {
            return index;
        }
        index += 1;
    }
}

#[cold]
fn find(index: usize) -> *mut c_void {
    let mut name = [0; 32];
    let first = INTERPOSED[index].bytes().take_while(|&byte| byte != b' ');
    name.iter_mut().zip(first).for_each(|(to, from)| *to = from);
    // SAFETY: the name is shorter than the array, and so ends in a null.
    let found = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) };
    NEXT[index].store(found, Relaxed);
    found
}

/// Looks every function up, which a signal handler could not do safely. False in a static program.
pub fn find_library() -> bool {
    (0..INTERPOSED.len()).filter(|&index| !find(index).is_null()).count() > 0
}

#[inline]
fn next(index: usize) -> *mut c_void {
    let known = NEXT[index].load(Relaxed);
    let found = if known.is_null() { find(index) } else { known };
    if found.is_null() {
        stop!("the C library has no `{}`", INTERPOSED[index]);
    }
    found
}

/// What a function of this type returns when it fails.
trait Failed {
    const FAILED: Self;
}

macro_rules! failed {
    ($($type:ty = $value:expr;)*) => {$(
        impl Failed for $type {
            const FAILED: Self = $value;
        }
    )*};
}

failed! {
    () = ();
    c_int = -1;
    i64 = -1;
    isize = -1;
    *mut libc::FILE = null_mut();
    *mut c_void = libc::MAP_FAILED;
}

fn answer<T: Failed>(result: Result<T>) -> T {
    result.unwrap_or_else(|Error(code)| {
        set_errno(code);
        T::FAILED
    })
}

/// An offset or a size that the program gave.
fn unsigned(value: i64) -> Result<u64> {
    value.try_into().map_err(|_| INVALID)
}

fn signed(value: u64) -> Result<i64> {
    value.try_into().map_err(|_| Error(libc::EOVERFLOW))
}

fn done<T>(result: Result<T>) -> Result<c_int> {
    result.map(|_| 0)
}
