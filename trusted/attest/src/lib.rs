//! Secure boot, attestation and sealing for enclaves on RISC-V.
//!
//! Five parties share this crate, so that they cannot disagree about a byte:
//!
//! - whoever releases a monitor or a runtime makes its [`Header`] with a [`Signer`];
//! - a program's owner signs its [`Manifest`];
//! - the first stage turns its [`Device`] and a monitor's image into a handoff;
//! - the monitor turns that handoff into [`MonitorKeys`], feeds an enclave's pages to a
//!   [`Measurer`], and gives the [`Enclave`] reports and sealing keys;
//! - a verifier, elsewhere, checks a [`Report`] against what it [`Expected`].
//!
//! Every function is deterministic: nothing here needs randomness, a clock or an allocator.
//! `docs/attestation.md` gives the formats and the derivations.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod certificate;
pub mod development;
mod device;
mod error;
mod identity;
mod image;
mod keys;
mod ladder;
mod manifest;
mod measure;
mod protections;
mod report;
mod secret;
mod signature;
mod wire;

pub use device::{Booted, Device};
pub use error::Error;
pub use identity::{Accept, Enclave, Identity, Role};
pub use image::Header;
pub use keys::{MonitorKeys, Versions};
pub use manifest::Manifest;
pub use measure::{Measurement, Measurer};
pub use protections::Protections;
pub use report::{Expected, Report};
pub use secret::Secret;
pub use signature::{PublicKey, Signer};
pub use wire::Format;
