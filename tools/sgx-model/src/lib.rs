//! A model of one SGX2 enclave on Linux, which refuses what the real ones refuse and counts every
//! event.
//!
//! It has three layers. [`Hardware`] follows the instruction reference in Intel's SDM, volume 3D.
//! [`Kernel`] follows the driver in Linux 6.12. [`Machine`] adds the crossings into and out of the
//! enclave, and is what the back end talks to. None of them knows anything of the page manager.
//!
//! Not modelled: the fields of a TCS, EPC paging, and the exits that an interrupt forces on other
//! threads. A page's contents are one word.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![forbid(unsafe_code)]

mod counts;
mod hardware;
mod kernel;
mod machine;
mod table;

pub use counts::Counts;
pub use hardware::{Access, Hardware, Refusal, UNMEASURED, Word};
pub use kernel::{Driver, Errno, Kernel};
pub use machine::{Conduct, Machine};
pub use table::Stopped;
