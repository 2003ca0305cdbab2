//! Real programs to measure Ringfort on, and what it takes to build, run and record them.
//!
//! ```no_run
//! use ringfort_bench::{Scale, workloads};
//!
//! for workload in workloads() {
//!     let recorded = workload.build(Scale::FULL)?.recorded()?;
//!     println!("{}: {}", workload.name, recorded.recording.peaks().touched);
//! }
//! # anyhow::Ok(())
//! ```
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![expect(clippy::missing_errors_doc, reason = "every error here is only ever shown to the user")]

mod catalogue;
pub mod cpu;
mod observe;
mod program;
mod redis;
pub mod report;
mod scale;
pub mod stats;
mod toolchain;

pub use catalogue::{Workload, workload, workloads};
pub use observe::{Observed, preloading};
pub use program::{Program, Recorded};
pub use scale::Scale;
