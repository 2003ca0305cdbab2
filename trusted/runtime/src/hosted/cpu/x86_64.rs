//! What the runtime needs to know of x86-64.

use crate::hosted::backing::Share;

/// A system call that renames, and takes or ignores flags of zero.
pub const RENAME_AT: libc::c_long = libc::SYS_renameat;

#[inline]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the x86-64 psABI keeps the thread pointer in the first word that it points to.
    unsafe {
        core::arch::asm!("mov {}, fs:0", out(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}

/// A library OS has no call for the host's memory. It maps a file there.
pub fn enclave() -> Option<Share> {
    None
}
