//! `malloc`, over the cache.
//!
//! glibc's calls its own `mmap` and `brk`, which no library can replace, so it is replaced whole.
//! Then small blocks, large ones and mappings all reuse each other's pages, under one limit.
//!
//! Blocks are addresses here. One that the [`map`] does not know is glibc's, asked for by
//! its own name.

#![expect(unsafe_code, reason = "an allocator")]

mod class;
mod list;
mod local;
mod map;
mod run;
mod slab;
mod spare;

use core::ptr;

use ringfort_base::Pages;

use self::class::{Class, LARGEST};
use self::local::Local;
use self::map::Kind;
pub use self::slab::{hold, release};
use crate::next::next;
use crate::pages::{self, Contents};
use crate::process::stop;
use crate::runtime::{NO_MEMORY, Outcome};
use crate::units::{self, PAGE, bytes};

/// What every block is aligned to.
const ALIGNMENT: usize = 16;

#[inline]
pub fn allocate(size: usize) -> Outcome {
    at_hand(size).map_or_else(|| fetch(size, ALIGNMENT, Contents::Anything), Ok)
}

#[inline]
pub fn allocate_zeroed(size: usize) -> Outcome {
    // SAFETY: the block is new, and has at least that size.
    let zeroed =
        at_hand(size).inspect(|&block| unsafe { ptr::write_bytes(block as *mut u8, 0, size) });
    zeroed.map_or_else(|| fetch(size, ALIGNMENT, Contents::Zeroes), Ok)
}

/// `alignment` is a power of two.
pub fn allocate_aligned(size: usize, alignment: usize) -> Outcome {
    fetch(size, alignment.max(ALIGNMENT), Contents::Anything)
}

/// # Safety
///
/// `block` is an allocated block that nothing uses any more.
#[inline]
pub unsafe fn free(block: usize) {
    // SAFETY: the caller's promise, which is checked as far as is cheap.
    unsafe {
        match map::get(block) {
            Kind::Small(class, _) if block.is_multiple_of(ALIGNMENT) && !list::is_listed(block) => {
                Local::get().push(class, block);
            }
            _ => free_slowly(block),
        }
    }
}

/// Gives `block` a `size` that is not zero. If that fails, it is as it was.
///
/// # Safety
///
/// `block` is an allocated block.
pub unsafe fn reallocate(block: usize, size: usize) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe {
        let (old, new) = match kind_of(block) {
            Kind::Foreign => {
                return Some((next().realloc)(block, size))
                    .filter(|&new| new != 0)
                    .ok_or(NO_MEMORY);
            }
            Kind::Small(class, _) if size <= class.size() && size >= class.size() / 2 => {
                return Ok(block);
            }
            Kind::Small(class, _) => (class.size(), allocate(size)),
            Kind::Large(len) if size <= LARGEST => (bytes(len), allocate(size)),
            Kind::Large(len) if run::resize(units::block(block, len), units::pages(size)) => {
                return Ok(block);
            }
            // With an eighth to spare, a block that grows in small steps is copied in linear time.
            Kind::Large(len) => {
                let roomy = size.max(bytes(len + Pages(len.0 / 8)));
                (bytes(len), allocate(roomy).or_else(|_| allocate(size)))
            }
        };
        let Ok(new) = new else { return if size <= old { Ok(block) } else { new } };
        ptr::copy_nonoverlapping(block as *const u8, new as *mut u8, old.min(size));
        free(block);
        Ok(new)
    }
}

/// # Safety
///
/// `block` is zero, or an allocated block.
#[inline]
pub unsafe fn usable_size(block: usize) -> usize {
    match map::get(block) {
        // SAFETY: the caller's promise.
        Kind::Foreign => unsafe { (next().malloc_usable_size)(block) },
        Kind::Small(class, _) => class.size(),
        Kind::Large(len) => bytes(len),
    }
}

/// Gives back what this thread and the cache keep. Returns whether any pages went.
pub fn trim() -> bool {
    Local::get().flush();
    pages::flush()
}

#[inline]
fn at_hand(size: usize) -> Option<usize> {
    if size <= LARGEST { Local::get().pop(Class::of(size)) } else { None }
}

#[inline(never)]
fn fetch(size: usize, alignment: usize, contents: Contents) -> Outcome {
    try_fetch(size, alignment, contents).or_else(|_| {
        trim();
        try_fetch(size, alignment, contents).or(Err(NO_MEMORY))
    })
}

fn try_fetch(size: usize, alignment: usize, contents: Contents) -> Outcome {
    if size > LARGEST || alignment > PAGE {
        let is_plain = alignment <= PAGE && contents == Contents::Anything;
        let spare = is_plain.then(|| Local::get().take_large(units::pages(size))).flatten();
        return spare.map_or_else(|| run::allocate(size, alignment, contents), Ok);
    }
    let (local, class) = (Local::get(), Class::of(size.max(1).next_multiple_of(alignment)));
    let block = local.pop(class).map_or_else(|| local.refill(class), Ok)?;
    if contents == Contents::Zeroes {
        // SAFETY: the block is new, and has at least that size.
        unsafe { ptr::write_bytes(block as *mut u8, 0, size) };
    }
    Ok(block)
}

/// # Safety
///
/// As for [`free`], of a block that is not small.
#[inline(never)]
unsafe fn free_slowly(block: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if let Kind::Large(len) = kind_of(block) {
            Local::get().free_large(units::block(block, len));
        } else {
            (next().free)(block);
        }
    }
}

/// Stops the program if `block` is plainly not an allocated one.
#[inline]
fn kind_of(block: usize) -> Kind {
    let kind = map::get(block);
    let is_allocated = match kind {
        Kind::Foreign => true,
        // SAFETY: an aligned address in the heap's pages has 16 readable bytes.
        Kind::Small(..) => block.is_multiple_of(ALIGNMENT) && !unsafe { list::is_listed(block) },
        Kind::Large(_) => block.is_multiple_of(PAGE),
    };
    if is_allocated {
        kind
    } else {
        stop(format_args!("a block was freed twice, or is not from malloc"))
    }
}
