//! Boots the RISC-V virtual machine.

mod machine;

pub use machine::{BadMachine, Firmware, Machine};
