//! The live model: an enclave with real memory and real faults, for C programs that link
//! `libsgx_mm.a`. `model.h` is its interface.
//!
//! The rules are those of `ringfort-sgx-model`. After each change, `machine` gives every page the
//! protection that the EPCM and the host's page tables allow together. `runtime` plays the trusted
//! part of Intel's SDK, and `host` the untrusted part, honestly or not.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#[expect(unsafe_code, reason = "the functions of model.h")]
mod controls;
mod host;
mod machine;
#[expect(unsafe_code, reason = "maps and protects the enclave's memory")]
mod memory;
#[expect(unsafe_code, reason = "the hooks that C calls, and a signal handler")]
mod runtime;
#[expect(unsafe_code, reason = "switches stacks")]
mod world;
