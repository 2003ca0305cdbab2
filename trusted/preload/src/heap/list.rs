//! Lists of free blocks, linked through the blocks themselves.
//!
//! A free block's first word is its link and its second a mark. Both are mixed with a secret, so
//! that a stray write cannot steer `malloc`, and data is never taken for a mark. Both are
//! erased when the block leaves its list, so that no later block at that address finds them.

use core::cell::Cell;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::process::stop;
use crate::runtime;

static SECRET: AtomicUsize = AtomicUsize::new(0);

/// Chooses the secret, if there is none yet. This comes before any block is put in a list.
pub fn prepare() {
    if SECRET.load(Relaxed) == 0 {
        // Odd, so that a link which was overwritten with a pointer or with zero shows as unaligned.
        let secret = (runtime::random() ^ SECRET.as_ptr().addr().rotate_left(17)) | 1;
        _ = SECRET.compare_exchange(0, secret, Relaxed, Relaxed);
    }
}

/// Zero bytes are an empty one.
#[derive(Default)]
pub struct List(Cell<usize>);

impl List {
    /// # Safety
    ///
    /// `block` has at least 16 bytes, which are the list's until they are popped.
    #[inline]
    pub unsafe fn push(&self, block: usize) {
        let key = key(block);
        // SAFETY: the caller's promise.
        unsafe { (block as *mut [usize; 2]).write([self.0.replace(block) ^ key, !key]) };
    }

    #[inline]
    pub fn pop(&self) -> Option<usize> {
        let block = Some(self.0.get()).filter(|&block| block != 0)?;
        // SAFETY: the block is the list's.
        let [link, _] = unsafe { (block as *mut [usize; 2]).replace([0; 2]) };
        self.0.set(follow(block, link));
        Some(block)
    }

    /// Leaves the `newest` blocks in the list, and returns the others.
    pub fn split(&self, newest: usize) -> Self {
        let (mut last, mut rest) = (0, self.0.get());
        for _ in 0..newest {
            if rest != 0 {
                // SAFETY: the block is the list's.
                (last, rest) = (rest, follow(rest, unsafe { (rest as *const usize).read() }));
            }
        }
        if last == 0 {
            self.0.set(0);
        } else {
            // SAFETY: the block is the list's.
            unsafe { (last as *mut usize).write(key(last)) };
        }
        Self(Cell::new(rest))
    }
}

#[inline]
fn follow(block: usize, link: usize) -> usize {
    let next = link ^ key(block);
    if !next.is_multiple_of(16) {
        stop(format_args!("a block was written to after it was freed"));
    }
    next
}

/// Erases the link and the mark of a block whose whole list is being dropped.
///
/// # Safety
///
/// It has 16 bytes that nothing else uses.
pub unsafe fn erase(block: usize) {
    // SAFETY: the caller's promise.
    unsafe { (block as *mut [usize; 2]).write([0; 2]) };
}

/// Whether `block` is in a list.
///
/// # Safety
///
/// It has 16 readable bytes.
#[inline]
pub unsafe fn is_listed(block: usize) -> bool {
    // SAFETY: the caller's promise. The read is volatile because the word may never have been set.
    unsafe { (block as *const usize).add(1).read_volatile() == !key(block) }
}

#[inline]
fn key(block: usize) -> usize {
    SECRET.load(Relaxed) ^ block
}
