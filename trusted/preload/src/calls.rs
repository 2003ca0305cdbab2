//! The memory calls. A plain anonymous mapping is served from the cache. Anything else goes to the
//! runtime, which then sees the same mappings as it would without the cache, and gives the result.

#![expect(unsafe_code, reason = "the program's own system calls")]

use core::ffi::{c_int, c_long};

use crate::pages::{self, Contents};
use crate::runtime::{self, Outcome, PRIVATE_ANONYMOUS, READ_WRITE, word};
use crate::units::{self, PAGE};
use crate::{counters, remap};

pub type Arguments = [usize; 6];

/// Advice that leaves nothing behind, or only a hint that does the next owner no harm.
const PASSING_ADVICE: [c_int; 12] = [
    libc::MADV_NORMAL,
    libc::MADV_RANDOM,
    libc::MADV_SEQUENTIAL,
    libc::MADV_WILLNEED,
    libc::MADV_DONTNEED,
    libc::MADV_FREE,
    libc::MADV_HUGEPAGE,
    libc::MADV_NOHUGEPAGE,
    libc::MADV_COLD,
    libc::MADV_PAGEOUT,
    libc::MADV_POPULATE_READ,
    libc::MADV_POPULATE_WRITE,
];

/// Makes a system call for the program. Returns `None`, and does nothing, if the call is of no
/// concern to the cache.
///
/// # Safety
///
/// The call is sound with these arguments.
#[inline]
pub unsafe fn serve(number: c_long, arguments: Arguments) -> Option<Outcome> {
    let [address, len, how, ..] = arguments;
    // SAFETY: the caller's promise.
    let pass_on = || unsafe { runtime::call(number, arguments) };
    let after = |prepare: fn(_) -> Outcome<()>| {
        units::range(address, len).map_or(Ok(()), prepare).and_then(|()| pages::retrying(pass_on))
    };
    let is = |value: c_int| how & word(!0) == word(value);
    Some(match number {
        libc::SYS_mmap => map(arguments, pass_on),
        libc::SYS_munmap => match units::range(address, len) {
            // SAFETY: the caller's promise.
            Some(range) => unsafe { pages::give(range) }.map(|()| 0),
            None => pass_on(),
        },
        // SAFETY: the caller's promise.
        libc::SYS_mremap => unsafe { remap::remap(arguments) },
        libc::SYS_mprotect if how == READ_WRITE => after(pages::expose),
        libc::SYS_madvise if PASSING_ADVICE.into_iter().any(is) => after(pages::expose),
        libc::SYS_mprotect
        | libc::SYS_pkey_mprotect
        | libc::SYS_madvise
        | libc::SYS_mbind
        | libc::SYS_mseal => after(pages::hand_over),
        // These round their address down.
        libc::SYS_mlock | libc::SYS_mlock2 => {
            let range = units::range(address - address % PAGE, len.wrapping_add(address % PAGE));
            range.map_or(Ok(()), pages::hand_over).and_then(|()| pages::retrying(pass_on))
        }
        // After these, any page may have a property that its next owner must not inherit.
        libc::SYS_mlockall | libc::SYS_userfaultfd | libc::SYS_vmsplice => {
            pages::keep_nothing().and_then(|()| pass_on())
        }
        // Here the address comes second, and its length is not given.
        libc::SYS_shmat if len != 0 => pages::keep_nothing().and_then(|()| pass_on()),
        _ => return None,
    })
}

fn map(arguments: Arguments, pass_on: impl Fn() -> Outcome) -> Outcome {
    let [address, len, protection, flags, _, offset] = arguments;
    let has = |flag| flags & word(flag) != 0;
    if (address, protection, flags, offset) == (0, READ_WRITE, PRIVATE_ANONYMOUS, 0) && len > 0 {
        return pages::take(units::pages(len), Contents::Zeroes).map(units::start);
    }
    if has(libc::MAP_FIXED) && !has(libc::MAP_FIXED_NOREPLACE) {
        units::range(address, len).map_or(Ok(()), pages::hand_over)?;
    } else if address != 0 {
        units::range(address - address % PAGE, len).map_or(Ok(()), pages::expose)?;
    }
    let range = units::block(pages::retrying(pass_on)?, units::pages(len));
    pages::cede(range);
    if has(libc::MAP_ANONYMOUS) {
        counters::bypass(range.len());
    }
    Ok(units::start(range))
}
