//! Loads, runs and attests RISC-V enclaves.

mod enclave;

pub use enclave::{Enclave, REPORT_LEN, Stop, figures};
pub use ringfort_driver::{Error, Figures};
pub use ringfort_image::{NotAProgram, NotARuntime, Program, Runtime};
