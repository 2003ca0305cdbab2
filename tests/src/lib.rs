//! What tests, benchmarks and `xtask` share: builds and runs of programs under an installed tree,
//! Debian's archive, and the cache of slow results.
//!
//! ```no_run
//! use ringfort_tests::Build;
//!
//! let program = Build::c("int main(void) { return 0; }").flags(["-fringfort-heap=paged"]).link();
//! assert_eq!(program.options("cache=1M").run().ok(), "");
//! ```
//!
//! The compiler is the tree that `RINGFORT_PREFIX` names, or else the one that `cargo xtask stage`
//! made.

#![expect(clippy::missing_panics_doc, reason = "a harness fails a test by panicking")]

mod build;
pub mod cache;
pub mod debian;
pub mod examples;
pub mod live;
pub mod programs;
mod run;
mod tree;

pub use build::{Build, Program};
pub use run::{Launch, Run};
pub use tree::{Compiler, checkout, library, prefix};

/// Whether the long tests were asked for.
pub fn full() -> bool {
    std::env::var_os("RINGFORT_FULL_TESTS").is_some()
}
