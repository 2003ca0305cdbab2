//! `mremap`. The cache's own mappings shrink and grow in place, and can move even where the runtime
//! cannot move them: Gramine has no such call, and to Linux reused pages may be several mappings.

#![expect(unsafe_code, reason = "the program's own system call")]

use core::ptr;

use ringfort_base::{PageRange, Pages};

use crate::calls::{self, Arguments};
use crate::counters;
use crate::pages::{self, Contents};
use crate::runtime::{self, Errno, NO_MEMORY, Outcome, PRIVATE_ANONYMOUS, READ_WRITE, word};
use crate::units::{self, bytes, start};

const MAY_MOVE: usize = word(libc::MREMAP_MAYMOVE);
const MOVE_TO: usize = MAY_MOVE | word(libc::MREMAP_FIXED);

/// # Safety
///
/// The call is sound with these arguments.
pub unsafe fn remap(arguments: Arguments) -> Outcome {
    let [address, old_len, new_len, flags, target, _] = arguments;
    let (old, grown) = (units::range(address, old_len), units::range(address, new_len));
    let ours = old.filter(|&old| pages::owns(old)).zip(grown);
    if let Some((old, new)) = ours.filter(|_| flags & !MAY_MOVE == 0) {
        if new.len() < old.len() {
            // SAFETY: the program is done with the tail.
            return unsafe { pages::give(old.from_page(new.end())) }.map(|()| address);
        } else if new == old || pages::take_at(new.from_page(old.end()), Contents::Zeroes) {
            return Ok(address);
        }
    }

    let target = units::range(target, new_len).filter(|_| flags & MOVE_TO == MOVE_TO);
    [old, grown].into_iter().flatten().try_for_each(pages::expose)?;
    target.map_or(Ok(()), pages::hand_over)?;
    // SAFETY: the caller's promise.
    let pass_on = || unsafe { runtime::call(libc::SYS_mremap, arguments) };
    // One that must stay fails for want of addresses, which is no reason to flush.
    let outcome = if flags == 0 { pass_on() } else { pages::retrying(pass_on) };
    match (outcome, ours) {
        (Ok(moved), _) => {
            if let Some(old) = old.filter(|_| flags & word(libc::MREMAP_DONTUNMAP) == 0) {
                pages::vacate(old);
            }
            pages::cede(units::block(moved, units::pages(new_len)));
            if ours.is_some() {
                counters::bypass(units::pages(new_len));
            }
            outcome
        }
        (Err(Errno(libc::ENOSYS | libc::EFAULT)), Some((old, new))) => match (flags, target) {
            (0, _) => Err(NO_MEMORY),
            // SAFETY: `old` is plain memory, and the program is done with it.
            (MAY_MOVE, _) => unsafe { Ok(copy(old, pages::take(new.len(), Contents::Zeroes)?)) },
            (MOVE_TO, Some(target)) if target.intersect(old).is_empty() => {
                let flags = PRIVATE_ANONYMOUS | word(libc::MAP_FIXED);
                // SAFETY: the same, and the program asked for the target to be replaced.
                unsafe {
                    let map = [start(target), new_len, READ_WRITE, flags, !0, 0];
                    calls::serve(libc::SYS_mmap, map).transpose()?;
                    Ok(copy(old, target))
                }
            }
            _ => outcome,
        },
        _ => outcome,
    }
}

/// # Safety
///
/// The ranges are apart, readable and writable, and nothing else uses them.
unsafe fn copy(old: PageRange, new: PageRange) -> usize {
    let len = bytes(Pages::min(old.len(), new.len()));
    // SAFETY: the caller's promise.
    unsafe {
        ptr::copy_nonoverlapping(start(old) as *const u8, start(new) as *mut u8, len);
        // The data has moved, so a failure here can only be let pass.
        _ = pages::give(old);
    }
    start(new)
}
