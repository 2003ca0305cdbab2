//! A simulated RISC-V machine, the software that drives it, and an audit of its state.

pub mod audit;
mod audit_chip;
mod audit_slots;
mod chip;
pub mod forks;
mod machine;
pub mod mmu;
pub mod script;
pub mod services;
pub mod system;

pub use chip::*;
pub use forks::*;
pub use machine::*;
pub use mmu::*;
pub use services::*;
pub use system::*;
