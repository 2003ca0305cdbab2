//! All of the crate's unsafe code. Nothing here decides anything.

mod blocks;
pub mod cpu;
pub mod export;
pub mod frames;
pub mod host;
pub mod lock;
pub mod memory;
