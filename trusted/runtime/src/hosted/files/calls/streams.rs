//! Streams. The library's own would call the kernel directly, so ours are cookie streams over our
//! descriptors.

use core::ffi::{CStr, c_char, c_int, c_void};

use libc::{AT_FDCWD, FILE, O_ACCMODE, O_APPEND, O_CREAT, O_RDWR, O_WRONLY};

use super::super::descriptors::Handle;
use super::super::names::claim;
use super::{INVALID, control, io, open};
use crate::hosted::Errno;
use crate::hosted::file::{Error, Result, complain};

/// Where glibc's ABI has `_fileno` in a `FILE`.
const FILENO_AT: usize = 112;

/// `cookie_io_functions_t`. The cookie is the descriptor.
#[repr(C)]
struct Functions {
    read: unsafe extern "C" fn(c_int, *mut c_void, usize) -> isize,
    write: unsafe extern "C" fn(c_int, *const c_void, usize) -> isize,
    seek: unsafe extern "C" fn(c_int, &mut i64, c_int) -> c_int,
    close: unsafe extern "C" fn(c_int) -> c_int,
}

unsafe extern "C" {
    fn fopencookie(cookie: isize, mode: *const c_char, functions: Functions) -> *mut FILE;
}

interpose! {
    fn fopen(path: *const c_char, mode: *const c_char) -> *mut FILE {
        let flags = flags_of(CStr::from_ptr(mode))?;
        Some(open::open_at(AT_FDCWD, path, flags, 0o666)?.and_then(|descriptor| {
            stream(descriptor, flags).inspect_err(|_| _ = control::close(descriptor))
        }))
    }
    fn fdopen(descriptor: c_int, mode: *const c_char) -> *mut FILE {
        let (handle, flags) = (Handle::of(descriptor)?, flags_of(CStr::from_ptr(mode))?);
        let adopted = handle.with(|shelf, index| {
            let has = &mut shelf.descriptions[index].flags;
            let allows = *has & O_ACCMODE == O_RDWR || *has & O_ACCMODE == flags & O_ACCMODE;
            allows.then(|| *has |= flags & O_APPEND).ok_or(INVALID)
        });
        Some(adopted.and_then(|()| stream(descriptor, flags)))
    }
    fn freopen(path: *const c_char, mode: *const c_char, old: *mut FILE) -> *mut FILE {
        (Handle::of(libc::fileno(old)).is_some() || claim(AT_FDCWD, path).is_some()).then(|| {
            complain(format_args!("`freopen` cannot be used with a file in a store"));
            Err(Error(libc::ENOTSUP))
        })
    }
}

/// `None` for a mode that the library refuses.
fn flags_of(mode: &CStr) -> Option<c_int> {
    let (first, rest) = mode.to_bytes().split_first()?;
    let basic = match first {
        b'r' => libc::O_RDONLY,
        b'w' => O_WRONLY | O_CREAT | libc::O_TRUNC,
        b'a' => O_WRONLY | O_CREAT | O_APPEND,
        _ => return None,
    };
    Some(rest.iter().take_while(|&&letter| letter != b',').fold(
        basic,
        |flags, letter| match letter {
            b'+' => flags & !O_ACCMODE | O_RDWR,
            b'x' => flags | libc::O_EXCL,
            b'e' => flags | libc::O_CLOEXEC,
            _ => flags,
        },
    ))
}

fn stream(descriptor: c_int, flags: c_int) -> Result<*mut FILE> {
    let mode = match (flags & O_ACCMODE, flags & O_APPEND != 0) {
        (O_RDWR, true) => c"a+",
        (O_RDWR, false) => c"r+",
        (O_WRONLY, true) => c"a",
        (O_WRONLY, false) => c"w",
        _ => c"r",
    };
    let functions = Functions { read: io::read, write, seek, close: control::close };
    // SAFETY: the functions take the cookie's low half, which is the descriptor. A cookie stream
    // makes no system call with its `_fileno`, which `fileno` and C++ streams ask for.
    unsafe {
        if mode == c"a" {
            io::lseek(descriptor, 0, libc::SEEK_END);
        }
        let stream = fopencookie(descriptor as isize, mode.as_ptr(), functions);
        if stream.is_null() {
            return Err(Error(Errno::of_this_thread().get()));
        }
        stream.byte_add(FILENO_AT).cast::<c_int>().write_unaligned(descriptor);
        Ok(stream)
    }
}

/// A short count is a failure here, and `errno` must say why.
unsafe extern "C" fn write(descriptor: c_int, from: *const c_void, size: usize) -> isize {
    let mut done = 0;
    while done < size {
        // SAFETY: the library passes that many bytes.
        match unsafe { io::write(descriptor, from.byte_add(done), size - done) } {
            count @ 1.. => done += count.cast_unsigned(),
            _ => break,
        }
    }
    done.cast_signed()
}

unsafe extern "C" fn seek(descriptor: c_int, offset: &mut i64, whence: c_int) -> c_int {
    // SAFETY: it touches no memory.
    *offset = unsafe { io::lseek(descriptor, *offset, whence) };
    if *offset < 0 { -1 } else { 0 }
}
