//! The host's side of SGX2: what a machine has, Linux's driver, and an enclave that times them.
//!
//! It follows the driver of Linux 6.12 and Intel's SDM, volume 3D, and is tested against a mock of
//! both. It has not met hardware.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

mod machine;
mod timings;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod driver;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod enclave;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod survey;

pub use machine::{Cpu, Driver, Kernel, Lack, Machine};
pub use timings::{Failure, Timings};

/// Looks at this machine, and changes nothing. `None` unless it runs Linux on x86-64.
pub fn survey() -> Option<Machine> {
    cfg_select! {
        all(target_os = "linux", target_arch = "x86_64") => Some(survey::machine()),
        _ => None,
    }
}

/// Loads the test enclave `rounds` times, and takes its pages through their whole life in each.
///
/// # Errors
///
/// A step was refused, or did not have its effect.
pub fn calibrate(rounds: usize) -> Result<Vec<Timings>, Failure> {
    cfg_select! {
        all(target_os = "linux", target_arch = "x86_64") => enclave::time(rounds),
        _ => {
            let _ = rounds;
            Err(Failure { step: "start", cause: "it needs Linux on x86-64".into() })
        }
    }
}
