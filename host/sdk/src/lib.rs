//! Loads, runs and attests RISC-V enclaves.

mod backing;
mod c;
mod enclave;
mod process;
mod running;
mod template;

pub use enclave::{Enclave, REPORT_LEN, Stop, figures, find};
pub use process::{Ending, Fault, Interrupted, Invocation, Lie, Process, Server};
pub use ringfort_driver::{Error, Figures, Mapping, Port};
pub use ringfort_image::{NotAProgram, NotARuntime, Program, Runtime};
pub use running::{Running, THREAD_STACK};
pub use template::{MANIFEST_LEN, Template, development_manifest};
