//! Tests of the crate's public interface.

mod checks;
mod edits;
mod model;
mod preload;
mod public;
mod reading;
mod support;
mod templates;
#[cfg(unix)]
mod writing;
