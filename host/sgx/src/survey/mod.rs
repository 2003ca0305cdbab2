//! Gathers the facts of this machine. It needs no privilege, and creates no enclave.

mod cpu;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::driver::{Device, Entry};
use crate::{Driver, Kernel, Machine};

/// The devices of Intel's two drivers. Where Linux's own runs, the second may be a link to it.
const OUT_OF_TREE: [&str; 2] = ["/dev/isgx", "/dev/sgx/enclave"];

pub fn machine() -> Machine {
    let kernel = Kernel {
        release: text("/proc/sys/kernel/osrelease").trim().into(),
        has_sgx: Entry::find().is_some(),
        nosgx: has_word("/proc/cmdline", "nosgx"),
    };
    Machine { cpu: cpu::read(std::arch::x86_64::__cpuid_count), kernel, driver: driver() }
}

fn driver() -> Driver {
    match Device::open() {
        Ok(device) => ask(device),
        Err(error) => match error.kind() {
            ErrorKind::NotFound if has_word("/proc/misc", "sgx_enclave") => Driver::Hidden,
            ErrorKind::NotFound if OUT_OF_TREE.iter().any(|path| Path::new(path).exists()) => {
                Driver::OutOfTree
            }
            ErrorKind::NotFound => Driver::Absent,
            ErrorKind::PermissionDenied => Driver::Denied,
            _ => failed(&error),
        },
    }
}

fn ask(mut device: Device) -> Driver {
    if let Err(error) = device.probe_edmm() {
        return match error.raw_os_error() {
            Some(libc::ENOTTY) => Driver::TooOld,
            Some(libc::ENODEV) => Driver::NoSgx2,
            _ => failed(&error),
        };
    }
    match device.probe_execution() {
        Ok(()) => Driver::Ready,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Driver::NoExec,
        Err(error) => failed(&error),
    }
}

fn failed(error: &io::Error) -> Driver {
    Driver::Failed(error.to_string())
}

fn has_word(path: &str, word: &str) -> bool {
    text(path).split_whitespace().any(|each| each == word)
}

/// A file that a sandbox hides says nothing.
fn text(path: &str) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into()
}
