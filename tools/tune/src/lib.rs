//! The tuner: replays a recording through the page manager on the SGX model, and chooses settings.
//!
//! A [`Program`] is one or more recordings, freed from their native addresses. [`replay()`] counts
//! what one policy does with it, [`Costs`] turns counts into predicted times, [`search()`] finds
//! the best policy for a [`Goal`], and [`stock`] answers for each runtime under its own rules.
//! [`Library`] says what the preload library or `libsgx_mm.a` would save there. [`Advice`] is all
//! of these together, with the findings.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![forbid(unsafe_code)]

mod advice;
mod allocators;
mod bound;
mod calibrate;
mod costs;
mod emmt;
mod extent;
mod findings;
mod goal;
mod habits;
mod heap;
mod host;
mod impact;
mod library;
mod lower;
mod player;
mod profile;
mod program;
mod replay;
mod script;
mod search;
mod settle;
mod stacks;
pub mod stock;
mod verify;

pub use advice::{Advice, Question, StaticCurve};
pub use allocators::allocator_trials;
pub use calibrate::{Calibration, CalibrationError, Observation, calibrate};
pub use costs::{Costs, Estimate};
pub use emmt::{EmmtError, from_emmt};
pub use findings::{Finding, Severity, check_limits, check_preload, counted, failed_run, human};
pub use goal::{Goal, Objective, Score};
pub use heap::Heap;
pub use library::{Library, Preloading, Worth};
pub use profile::{Profile, ProfileError};
pub use program::{Production, Program};
pub use replay::{ReplayError, Setup, Tally, replay};
pub use search::{Choice, search};
pub use verify::{confinement, judge};
