//! The wrappers of system calls that make, change or end a mapping.
//!
//! `mremap` and `syscall` are variadic in C. On x86-64 their arguments arrive as fixed ones do, and
//! those that were not given are not used.

use core::ffi::{c_int, c_long, c_uint};

use crate::calls;
use crate::next::next;
use crate::runtime::word;

/// # Safety
///
/// The call is sound with these arguments.
#[inline]
unsafe fn call<const N: usize>(number: c_long, given: [usize; N]) -> isize {
    let all = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: the caller's promise.
    match unsafe { calls::serve(number, all) } {
        Some(outcome) => outcome.inspect_err(|errno| errno.set()).map_or(-1, usize::cast_signed),
        // SAFETY: the caller's promise.
        None => unsafe { (next().syscall)(number, all[0], all[1], all[2], all[3], all[4], all[5]) },
    }
}

/// Defines each function as a system call. One that returns an `int` in C has it in the low half.
macro_rules! wrap {
    ($($name:ident($($argument:ident: $type:ty),*) = $number:expr, $words:expr;)*) => {
        export! {$(
            fn $name($($argument: $type),*) -> isize {
                // SAFETY: the caller's promise.
                unsafe { call($number, $words) }
            }
        )*}
    };
}

wrap! {
    mmap(address: usize, len: usize, protection: c_int, flags: c_int, file: c_int, offset: usize) =
        libc::SYS_mmap, [address, len, word(protection), word(flags), word(file), offset];
    mmap64(address: usize, len: usize, protection: c_int, flags: c_int, file: c_int, at: usize) =
        libc::SYS_mmap, [address, len, word(protection), word(flags), word(file), at];
    munmap(address: usize, len: usize) = libc::SYS_munmap, [address, len];
    mremap(address: usize, old: usize, new: usize, flags: c_int, target: usize) =
        libc::SYS_mremap, [address, old, new, word(flags), target_if_given(flags, target)];
    mprotect(address: usize, len: usize, protection: c_int) =
        libc::SYS_mprotect, [address, len, word(protection)];
    pkey_mprotect(address: usize, len: usize, protection: c_int, key: c_int) =
        if key == -1 { libc::SYS_mprotect } else { libc::SYS_pkey_mprotect },
        [address, len, word(protection), word(key)];
    madvise(address: usize, len: usize, advice: c_int) =
        libc::SYS_madvise, [address, len, word(advice)];
    mlock(address: usize, len: usize) = libc::SYS_mlock, [address, len];
    mlock2(address: usize, len: usize, flags: c_uint) =
        if flags == 0 { libc::SYS_mlock } else { libc::SYS_mlock2 }, [address, len, flags as usize];
    mlockall(flags: c_int) = libc::SYS_mlockall, [word(flags)];
    shmat(segment: c_int, address: usize, flags: c_int) =
        libc::SYS_shmat, [word(segment), address, word(flags)];
    vmsplice(pipe: c_int, pieces: usize, count: usize, flags: c_uint) =
        libc::SYS_vmsplice, [word(pipe), pieces, count, flags as usize];
    syscall(number: c_long, a0: usize, a1: usize, a2: usize, a3: usize, a4: usize, a5: usize) =
        number, [a0, a1, a2, a3, a4, a5];
}

fn target_if_given(flags: c_int, target: usize) -> usize {
    if flags & (libc::MREMAP_FIXED | libc::MREMAP_DONTUNMAP) == 0 { 0 } else { target }
}
