//! A native run, as the kernel counts it.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::process::Command;
use std::sync::mpsc::Sender;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};
use nix::sys::prctl::set_thp_disable;
use nix::sys::resource::{UsageWho, getrusage};
use ringfort_base::Pages;
use ringfort_pages::Route;

use crate::cpu;

const POLL: Duration = Duration::from_millis(20);

/// A run that succeeded. Its time and faults are only right while no other child is waited for.
#[derive(Clone, Debug)]
pub struct Observed {
    /// Its standard output.
    pub printed: String,
    /// With that of its children.
    pub cpu_time: Duration,
    /// The minor faults of it and its children, without huge pages: one for each fresh page.
    pub faults: u64,
    /// The most that was resident, up to a moment before its end.
    pub peak: Pages,
}

/// The variable that loads the preload library.
pub fn preloading() -> (&'static str, OsString) {
    ("LD_PRELOAD", ringfort_tests::library(Route::Preload.library()).into())
}

pub fn observe(
    command: &[OsString],
    variables: &[(&str, OsString)],
    started: &Sender<u32>,
) -> Result<Observed> {
    let faults = || getrusage(UsageWho::RUSAGE_CHILDREN).map(|used| used.minor_page_faults());
    let (mut output, before) = (tempfile::tempfile()?, (cpu::children()?, faults()?));
    let mut launch = Command::new(&command[0]);
    launch.args(&command[1..]).envs(variables.iter().cloned()).stdout(output.try_clone()?);
    // An enclave has no huge pages. The child inherits the setting.
    set_thp_disable(true)?;
    let child = launch.spawn();
    set_thp_disable(false)?;
    let (mut child, mut peak) = (child?, Pages::ZERO);
    // Only a client listens, and one that has gone has its own error to report.
    _ = started.send(child.id());

    // The peak that `wait` reports would include this process's own.
    let status = loop {
        peak = peak.max(high_water(child.id()).unwrap_or_default());
        match child.try_wait()? {
            Some(status) => break status,
            None => thread::sleep(POLL),
        }
    };
    ensure!(status.success(), "it ended with {status}");
    let mut printed = String::new();
    output.rewind().and_then(|()| output.read_to_string(&mut printed))?;
    let cpu_time = cpu::children()?.saturating_sub(before.0);
    Ok(Observed { printed, cpu_time, faults: (faults()? - before.1).try_into()?, peak })
}

fn high_water(process: u32) -> Option<Pages> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(Pages::holding(kib << 10))
}
