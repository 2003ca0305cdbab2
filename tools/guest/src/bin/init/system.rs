//! Makes a usable system of a kernel that has just booted.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ringfort_guest::{Order, paths};
use rustix::mount::MountFlags;
use rustix::time::{ClockId, clock_settime};

const FILE_SYSTEMS: [(&str, &str); 4] =
    [("devtmpfs", "/dev"), ("devpts", "/dev/pts"), ("proc", "/proc"), ("sysfs", "/sys")];

const DESCRIPTORS: [(&str, &str); 4] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];

pub fn mount() -> Result<()> {
    for (kind, place) in FILE_SYSTEMS {
        fs::create_dir_all(place)?;
        rustix::mount::mount(kind, place, kind, MountFlags::empty(), None)
            .with_context(|| format!("cannot mount {place}"))?;
    }
    for (link, target) in DESCRIPTORS {
        std::os::unix::fs::symlink(target, link)?;
    }
    Ok(())
}

/// Linux keeps some 30 MiB free so that it has huge pages at hand, which enclaves never use.
fn spare_less() -> Result<()> {
    const SETTING: &str = "/proc/sys/vm/min_free_kbytes";
    /// What it keeps in 1 GiB when it has no huge pages.
    const ENOUGH: u64 = 4096;
    let spared: u64 = fs::read_to_string(SETTING)?.trim().parse()?;
    if spared > ENOUGH {
        fs::write(SETTING, ENOUGH.to_string()).context(SETTING)?;
    }
    Ok(())
}

/// The harts' own lists of free pages may grow to an eighth of RAM. Linux does not count those as
/// available, so the driver would refuse an enclave while they lay idle.
fn hoard_less() -> Result<()> {
    const SETTING: &str = "/proc/sys/vm/percpu_pagelist_high_fraction";
    fs::write(SETTING, "256").context(SETTING)
}

pub fn prepare(order: &Order) -> Result<()> {
    clock_settime(ClockId::Realtime, order.now.try_into()?).context("cannot set the clock")?;
    if let Ok(driver) = File::open(paths::DRIVER) {
        rustix::system::finit_module(driver, c"", 0).context("cannot load the driver")?;
        spare_less()?;
        hoard_less()?;
    }
    // From here on a message could quote a job's text, which need not be ASCII. An oops or a panic
    // raises the level again, and `dmesg` shows the rest.
    fs::write("/proc/sys/kernel/printk", "1").context("cannot quieten the kernel")?;
    // An enclave cannot start other programs, and need not wait for their names.
    if order.command[0] != paths::RUNNER {
        let install = Command::new(paths::BUSYBOX).args(["--install", "-s", "/bin"]).status();
        ensure!(install.is_ok_and(|status| status.success()), "cannot install BusyBox");
    }
    Ok(())
}
