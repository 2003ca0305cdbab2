//! The runtime's services, and the memory that lies outside the enclave.

use core::arch::asm;
use core::fmt::{self, Write};
use core::ops::Range;
use core::ptr::{self, NonNull};

use ringfort_abi::store as abi;

/// The alignment of the host's memory, and the unit of its untrusted memory.
pub const HOST_PAGE: usize = 4096;

const CACHE_LINE: usize = 64;
const SPINS_BEFORE_PAUSE: u32 = 100;

/// What the runtime does for a store, with or without a C library.
#[derive(Clone, Copy)]
pub struct Host(&'static abi::Host);

impl Host {
    /// # Safety
    /// Each member must do what `store.h` says.
    pub(crate) unsafe fn new(host: &'static abi::Host) -> Self {
        Self(host)
    }

    /// Trusted memory that lasts for ever and starts as zeros, aligned to 4096.
    pub fn trusted(self, size: usize) -> Option<&'static mut [u8]> {
        let memory = self.trusted_raw(size)?;
        // SAFETY: the host gave these initialised bytes to us alone, and we never free them.
        Some(unsafe { NonNull::slice_from_raw_parts(memory, size).as_mut() })
    }

    /// As [`Self::trusted`], for memory that will all be used, at random.
    pub fn dense(self, size: usize) -> Option<&'static mut [u8]> {
        let memory = self.trusted(size)?;
        (self.0.expect_dense)(memory.as_mut_ptr(), size);
        Some(memory)
    }

    /// Whether the store is stacked on another, which then holds what [`Self::untrusted`] gives.
    pub fn is_stacked(self) -> bool {
        self.0.below.is_some()
    }

    pub(super) fn trusted_raw(self, size: usize) -> Option<NonNull<u8>> {
        isize::try_from(size).ok()?;
        NonNull::new((self.0.trusted_alloc)(size.max(1)))
    }

    /// Backing memory of at least `size` bytes, or `None` if there is no more. Each call is a
    /// system call at least, so ask for few and large pieces.
    pub fn untrusted(self, size: usize) -> Option<Untrusted> {
        let size = size.checked_next_multiple_of(HOST_PAGE)?;
        let place = match self.0.below {
            None => Place::Memory(NonNull::new((self.0.untrusted_alloc)(size))?),
            // SAFETY: the runtime made the table.
            Some(below) => match unsafe { (below.alloc)(below, size) } {
                abi::NO_BLOCK => return None,
                start => Place::Below(below, start),
            },
        };
        Some(Untrusted { place, size })
    }

    /// Fills `bytes` with randomness that is fit for a key.
    pub fn random(self, bytes: &mut [u8]) {
        // SAFETY: the pointer and the length are those of a slice that we may write.
        unsafe { (self.0.random)(bytes.as_mut_ptr(), bytes.len()) }
    }

    /// Lets another thread run. For use after spinning for a while.
    pub fn pause(self) {
        (self.0.pause)();
    }

    /// One turn of a loop that waits for another thread. `turns` starts as zero.
    #[cold]
    pub(crate) fn wait(self, turns: &mut u32) {
        if *turns < SPINS_BEFORE_PAUSE {
            *turns += 1;
            core::hint::spin_loop();
        } else {
            self.pause();
        }
    }

    /// Prints the message, or its first 255 bytes, and ends the program.
    #[cold]
    pub fn stop(self, message: impl fmt::Display) -> ! {
        let mut text = Text { bytes: [0; 256], length: 0 };
        // If the message fails half-way, half is better than none.
        let _ = write!(text, "{message}");
        // SAFETY: `Text` leaves its last byte zero.
        unsafe { (self.0.stop)(text.bytes.as_ptr().cast()) }
    }
}

/// A C string that drops what does not fit.
struct Text {
    bytes: [u8; 256],
    length: usize,
}

impl Write for Text {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        let count = more.len().min(self.bytes.len() - 1 - self.length);
        self.bytes[self.length..][..count].copy_from_slice(&more.as_bytes()[..count]);
        self.length += count;
        Ok(())
    }
}

/// Memory that the host can read and change at any time. It can only be copied in and out, so
/// whatever is checked after a copy cannot change before it is used.
#[derive(Clone, Copy)]
pub struct Untrusted {
    place: Place,
    size: usize,
}

#[derive(Clone, Copy)]
enum Place {
    Memory(NonNull<u8>),
    /// From this offset of the store beneath.
    Below(&'static abi::Below, u64),
}

// SAFETY: the memory is never unmapped, and no reference to it is ever made. Another thread can do
// no worse to it than the host can.
unsafe impl Send for Untrusted {}
// SAFETY: as for `Send`.
unsafe impl Sync for Untrusted {}

impl Untrusted {
    /// Its size in bytes.
    pub fn size(self) -> usize {
        self.size
    }

    /// The address of its first byte, or zero if it is in another store.
    pub fn address(self) -> usize {
        match self.place {
            Place::Memory(start) => start.addr().get(),
            Place::Below(..) => 0,
        }
    }

    /// Copies the bytes at `offset` in.
    ///
    /// # Panics
    /// If they reach past the end.
    #[inline]
    pub fn read(self, offset: usize, to: &mut [u8]) {
        let (to, size) = (to.as_mut_ptr(), to.len());
        // SAFETY: `at` checks the bounds, and no slice overlaps untrusted memory.
        unsafe {
            match self.at(offset, size) {
                Place::Memory(from) => ptr::copy_nonoverlapping(from.as_ptr(), to, size),
                Place::Below(below, from) => (below.read)(below, from, to, size),
            }
        }
        hide(to);
    }

    /// Copies bytes out to `offset`.
    ///
    /// # Panics
    /// If they reach past the end.
    #[inline]
    pub fn write(self, offset: usize, from: &[u8]) {
        let (from, size) = (from.as_ptr(), from.len());
        hide(from);
        // SAFETY: as in `read`.
        unsafe {
            match self.at(offset, size) {
                Place::Memory(to) => ptr::copy_nonoverlapping(from, to.as_ptr(), size),
                Place::Below(below, to) => (below.write)(below, to, from, size),
            }
        }
    }

    /// Starts to bring these bytes into the CPU's cache.
    #[inline]
    pub(crate) fn prefetch(self, bytes: Range<usize>) {
        if let Place::Memory(start) = self.place {
            prefetch_at(start.as_ptr().wrapping_add(bytes.start), bytes.len());
        }
    }

    #[inline]
    fn at(self, offset: usize, size: usize) -> Place {
        assert!(offset <= self.size && size <= self.size - offset, "outside the backing memory");
        match self.place {
            // SAFETY: it is within the memory.
            Place::Memory(start) => Place::Memory(unsafe { start.add(offset) }),
            Place::Below(below, start) => Place::Below(below, start + offset as u64),
        }
    }
}

#[inline]
pub(super) fn prefetch_at(start: *const u8, size: usize) {
    for offset in (0..size).step_by(CACHE_LINE) {
        super::cpu::prefetch(start.wrapping_add(offset));
    }
}

/// Makes the compiler assume that the buffer is used here, so that it cannot merge a copy with the
/// code that fills or reads the buffer, which would then work in untrusted memory.
#[inline]
fn hide(buffer: *const u8) {
    // SAFETY: there are no instructions.
    unsafe { asm!("/* {} */", in(reg) buffer, options(nostack, preserves_flags)) };
}
