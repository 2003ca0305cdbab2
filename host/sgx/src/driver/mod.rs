//! Linux's SGX driver (`arch/x86/kernel/cpu/sgx/`), and the vDSO's way into an enclave.
//!
//! Ranges count from the enclave's base, as the driver's do.

#![allow(unsafe_code)]

mod device;
mod entry;
mod resume;
mod space;
mod uapi;

pub use device::{Contents, Device, PageBytes};
pub use entry::{Entry, Exception};
pub use space::Space;
