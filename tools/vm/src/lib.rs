//! Boots the RISC-V virtual machine, and runs one [`Job`] in it.
//!
//! ```no_run
//! # fn main() -> Result<(), ringfort_vm::Error> {
//! use ringfort_vm::{Installed, Job};
//!
//! let installed = Installed::at("/usr/lib/ringfort/riscv".as_ref())?;
//! let captured = Job::script(&installed, "tr a-z A-Z").harts(2).output(b"hello")?;
//! assert_eq!(captured.ok(), "HELLO");
//! # Ok(())
//! # }
//! ```
//!
//! Nothing that the guest sends is believed. No file is made but in a job's own folder, the
//! terminal's modes are left alone, and QEMU dies with its caller. So nothing needs cleaning up,
//! however this process ends.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

mod error;
mod folder;
mod initramfs;
mod installed;
mod isolation;
mod job;
mod machine;
mod outcome;
mod qemu;
mod session;
mod signals;
mod streams;

pub use error::Error;
pub use folder::{BadChange, Changes, Folder, Trouble};
pub use initramfs::Initramfs;
pub use installed::Installed;
pub use isolation::Isolation;
pub use job::{Job, Server};
pub use machine::{BadMachine, Firmware, Machine};
pub use outcome::{Captured, Death, Ending, Outcome};
pub use ringfort_guest::{Figures, MAX_COPIES, NO_MANIFEST};
pub use streams::Streams;
