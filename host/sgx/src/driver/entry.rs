//! Enters an enclave through the vDSO (`arch/x86/entry/vdso/vsgx.S`), which turns a fault inside it
//! into a result where there would have been a signal.

use std::arch::asm;
use std::ffi::c_void;
use std::ptr::NonNull;

use sgx_isa::Enclu;

use super::uapi::Run;

/// `__vdso_sgx_enter_enclave`.
#[derive(Clone, Copy)]
pub struct Entry(NonNull<c_void>);

/// A fault that the kernel could not mend, in the enclave or on the way in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("exception {vector}, with error code {error_code:#x}, at {address:#x}")]
pub struct Exception {
    vector: u16,
    error_code: u16,
    address: u64,
}

impl Entry {
    /// `None` if the kernel was built without SGX. The processor does not matter.
    pub fn find() -> Option<Self> {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        // SAFETY: with these flags nothing is loaded, so no constructor runs.
        let vdso = NonNull::new(unsafe { libc::dlopen(c"linux-vdso.so.1".as_ptr(), flags) })?;
        // SAFETY: the handle is open, and stays so.
        let entry = unsafe { libc::dlsym(vdso.as_ptr(), c"__vdso_sgx_enter_enclave".as_ptr()) };
        NonNull::new(entry).map(Self)
    }

    /// Runs the thread at `tcs` until it leaves. It starts with `arguments` in `RDI`, `RSI`, `RDX`,
    /// `R8` and `R9`.
    ///
    /// # Errors
    ///
    /// It faulted, and is left in the middle of its work.
    ///
    /// # Safety
    ///
    /// With those arguments, the enclave writes only to itself and to what the caller has lent it.
    /// It leaves to the address that it got in `RCX`, with `RBP` and `RSP` as they were.
    pub unsafe fn enter(self, tcs: u64, arguments: [u64; 5]) -> Result<(), Exception> {
        let mut run = Run {
            tcs,
            function: 0,
            exception_vector: 0,
            exception_error_code: 0,
            exception_addr: 0,
            user_handler: 0,
            user_data: 0,
            reserved: [0; _],
        };
        // SAFETY: this is a call in C's convention, with a seventh argument on an aligned stack,
        // except that a fault in the enclave clears `R12` to `R15`.
        unsafe {
            asm!(
                "push {run}",
                "push {run}",
                "call {entry}",
                "add rsp, 16",
                run = in(reg) &raw mut run,
                entry = in(reg) self.0.as_ptr(),
                in("rdi") arguments[0],
                in("rsi") arguments[1],
                in("rdx") arguments[2],
                in("ecx") Enclu::EEnter as u32,
                in("r8") arguments[3],
                in("r9") arguments[4],
                lateout("r12") _,
                lateout("r13") _,
                lateout("r14") _,
                lateout("r15") _,
                clobber_abi("C"),
            );
        }
        // The vDSO returns zero after a fault too. Only the last leaf tells the two apart.
        if run.function == Enclu::EExit as u32 {
            return Ok(());
        }
        let (vector, error_code) = (run.exception_vector, run.exception_error_code);
        Err(Exception { vector, error_code, address: run.exception_addr })
    }
}
