//! The tuner: replays a recording through the page manager on the SGX model, and chooses settings.
//!
//! A [`Program`] is one or more recordings, freed from their native addresses. [`replay()`] counts
//! what one policy does with it, [`Costs`] turns counts into predicted times, [`search()`] finds the
//! best policy for a [`Goal`], and [`gramine`] answers for stock Gramine under its own rules.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![forbid(unsafe_code)]

mod bound;
mod costs;
mod extent;
mod findings;
mod goal;
pub mod gramine;
mod heap;
mod impact;
mod lower;
mod player;
mod program;
mod replay;
mod script;
mod search;
mod stacks;

pub use costs::{Costs, Estimate};
pub use findings::{Finding, Severity, failed_run, unmet_limit};
pub use goal::{Goal, Objective, Score};
pub use heap::Heap;
pub use program::Program;
pub use replay::{ReplayError, Setup, Tally, replay};
pub use search::{Choice, search};
