//! A simulated RISC-V machine, the software that drives it, and an audit of its state.

pub mod audit;
pub mod machine;
pub mod mmu;
pub mod script;
pub mod system;

pub use machine::*;
pub use mmu::*;
pub use system::*;
