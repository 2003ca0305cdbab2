//! What the runtime needs to know of RISC-V, and of its enclaves.

use crate::hosted::backing::Share;
use crate::hosted::keeping_errno;

/// The system call of an enclave's runtime, in `trusted/enclave`. Linux has none of this number.
const BACKING_MEMORY: libc::c_long = 0x5246_0000 + 14;

/// A system call that renames, and takes or ignores flags of zero.
pub const RENAME_AT: libc::c_long = libc::SYS_renameat2;

#[inline]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the psABI keeps the thread pointer in `tp`.
    unsafe { core::arch::asm!("mv {}, tp", out(reg) pointer, options(pure, nomem, nostack)) };
    pointer
}

/// The way to the host's memory, if the program is in an enclave. The host is not asked.
pub fn enclave() -> Option<Share> {
    share(0).and(Some(share))
}

fn share(size: usize) -> Option<usize> {
    // SAFETY: it maps only addresses that are set aside for the host's memory.
    usize::try_from(keeping_errno(|| unsafe { libc::syscall(BACKING_MEMORY, size) })).ok()
}

/// The compiler's helpers that this CPU needs come with unwinding tables, which name it. They call
/// nothing, so nothing unwinds through them.
#[cfg(feature = "standalone")]
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() -> ! {
    crate::stop::stop!("internal error: an exception reached one of the compiler's helpers")
}
