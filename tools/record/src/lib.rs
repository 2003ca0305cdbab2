//! Records how a Linux program uses memory, and reads such recordings back.
//!
//! [`record`] runs a command and gives a [`Recording`]: a list of [`Event`]s, which an
//! [`AddressSpace`] turns back into the state of a process, and samples of its [`WorkingSet`].
//! A [`Confinement`] runs the command under an enclave's limits. `docs/recording.md` describes the
//! method, its limits and the file format.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

mod confinement;
mod event;
mod format;
mod peaks;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod recorder;
mod replay;
mod run;
mod space;
mod timeline;
mod working_set;

pub use confinement::{Confinement, LimitHit, LimitKind, Request};
pub use event::{Backing, Entry, Event, Mapping, Outcome, ProcessId, Recording, Sample};
pub use format::{Limit, ReadError};
pub use peaks::Peaks;
pub use run::{BlindSpot, Options, RecordError, Run, ScanMethod, record};
pub use space::AddressSpace;
pub use timeline::{Slice, Usage};
pub use working_set::WorkingSet;
