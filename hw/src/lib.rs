//! Simulates the blocks in `hw/rtl` with Verilator, and synthesises them with Yosys.
//!
//! ```no_run
//! use ringfort_hw::{Design, ports};
//!
//! ports!(struct Pins { req_valid_i, req_ready_o });
//!
//! let mut sim = Design::new("walker", "rf_walker").simulate()?;
//! let pins = Pins::of(&sim);
//! sim.set(pins.req_valid_i, true);
//! while !sim.is_high(pins.req_ready_o) {
//!     sim.tick();
//! }
//! # anyhow::Ok(())
//! ```
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![expect(clippy::missing_errors_doc, reason = "each fails as its tool or the cache does")]
#![expect(clippy::missing_panics_doc, reason = "a harness fails a test by panicking")]

pub mod cache;
mod design;
pub mod engine;
pub mod rig;
pub mod rocket;
mod sim;
mod verilator;
pub mod walker;
mod yosys;

pub use design::Design;
pub use sim::{Port, Sim};
pub use yosys::{Area, synthesiser};
