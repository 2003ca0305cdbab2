//! `libsgx_mm.a`: the interface of Intel's enclave memory manager, over Ringfort's page manager.
//!
//! `region` maps what the program has allocated, and the page manager's pager says which pages
//! are committed. `requests` and `faults` keep the two in step, through a `platform` made of the
//! runtime's hooks. Between calls:
//!
//! - the pager lists every committed page, so none is accepted twice;
//! - a committed page in a region has that region's permissions, and nothing from before it;
//! - a freed page that is kept is an ordinary one, readable and writable.
//!
//! It runs against a model of the hardware and the Linux driver. It has not met hardware.
//!
//! Internal to Ringfort: this crate is unpublished and its Rust interface may change.

#![no_std]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod abi;
mod enclave;
#[expect(unsafe_code, reason = "lends the one manager to whoever holds the runtime's lock")]
mod entry;
#[expect(unsafe_code, reason = "the functions that C calls")]
mod exports;
mod faults;
#[expect(unsafe_code, reason = "calls the runtime, and touches the pages that it manages")]
mod hooks;
#[expect(unsafe_code, reason = "runs ENCLU for C")]
mod instructions;
mod platform;
mod region;
mod requests;
#[expect(unsafe_code, reason = "probes, switches and unwinds the stack")]
mod stack;
#[expect(unsafe_code, reason = "holds a message for C and for debuggers")]
mod stop;
#[expect(unsafe_code, reason = "keeps the maps in raw memory")]
mod tables;
