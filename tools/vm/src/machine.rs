//! The emulated machine: QEMU's `virt` board, as the firmware needs it, with no network and no disk.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use ringfort_boot::layout;

use crate::Isolation;

/// The two files of a firmware.
#[derive(Clone, Debug)]
pub struct Firmware {
    /// The first stage, which holds the device secret and the key of the monitor's signer.
    pub first_stage: PathBuf,
    /// The signed monitor.
    pub monitor: PathBuf,
    /// How that monitor confines the host, which decides whether the CPU has the H extension.
    pub isolation: Isolation,
}

impl Firmware {
    /// The firmware that is installed in `folder`.
    pub fn shipped(folder: &Path, isolation: Isolation) -> Self {
        Self::named(folder, isolation, "")
    }

    /// The test build in `folder`, whose guard is off.
    pub fn unguarded(folder: &Path, isolation: Isolation) -> Self {
        Self::named(folder, isolation, "-unguarded")
    }

    fn named(folder: &Path, isolation: Isolation, build: &str) -> Self {
        Self {
            first_stage: folder.join(format!("boot{build}.bin")),
            monitor: folder.join(format!("monitor{}{build}.img", isolation.suffix())),
            isolation,
        }
    }
}

/// A size that the firmware does not support.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadMachine {
    /// Too little or too much memory, or an odd number of MiB.
    #[error(
        "the machine's memory must be an even number of MiB from {least} to {most}, not {0}",
        least = Machine::RAM_MIB.start(),
        most = Machine::RAM_MIB.end()
    )]
    Memory(u64),
    /// No hart, or too many.
    #[error("the machine must have 1 to {most} harts, not {0}", most = layout::MAX_HARTS)]
    Harts(u32),
}

/// What to boot, and on what.
#[derive(Clone, Debug)]
pub struct Machine {
    /// What runs in machine mode.
    pub firmware: Firmware,
    /// A flat image, which starts in supervisor mode 2 MiB into RAM.
    pub kernel: PathBuf,
    /// The kernel's first files.
    pub initramfs: Option<PathBuf>,
    /// The kernel's arguments. `no4lvl` is put before them, since the guard needs Sv39.
    pub command_line: String,
    /// The memory, in MiB.
    pub ram_mib: u64,
    /// The number of harts.
    pub harts: u32,
    /// Makes each instruction take one nanosecond of the guest's time, and skips idle time. The
    /// harts then take turns, and share one clock.
    pub counting: bool,
    /// Whether a reset boots the machine again. Otherwise it ends QEMU with status 0.
    pub reboots: bool,
    /// QEMU's properties of the CPU, which override ours: `sstc=false`, for one.
    pub cpu_options: Vec<String>,
}

impl Machine {
    /// The emulator.
    pub const QEMU: &str = "qemu-system-riscv64";
    /// The sizes of memory that the firmware supports, in MiB.
    pub const RAM_MIB: RangeInclusive<u64> = layout::MIN_RAM >> 20..=layout::MAX_RAM >> 20;
    /// QEMU's status when the firmware refuses to boot or fails. It prints why on the UART, in a
    /// line that starts with `ringfort: `.
    pub const FIRMWARE_FAILED: i32 = layout::FAILED as i32;

    /// A machine with 1 GiB and one hart.
    pub fn new(firmware: Firmware, kernel: PathBuf) -> Self {
        Self {
            firmware,
            kernel,
            initramfs: None,
            command_line: String::new(),
            ram_mib: 1024,
            harts: 1,
            counting: false,
            reboots: false,
            cpu_options: Vec::new(),
        }
    }

    /// The command that runs the machine. The caller connects the UART, with `-serial`.
    ///
    /// # Errors
    /// If the firmware does not support this memory or this number of harts.
    pub fn command(&self) -> Result<Command, BadMachine> {
        if !Self::RAM_MIB.contains(&self.ram_mib) || !self.ram_mib.is_multiple_of(2) {
            return Err(BadMachine::Memory(self.ram_mib));
        }
        if !(1..=layout::MAX_HARTS).contains(&self.harts) {
            return Err(BadMachine::Harts(self.harts));
        }
        let options = self.cpu_options.iter().map(String::as_str);
        let ours = format!("rv64,h={},zkr=true", self.firmware.isolation == Isolation::Gstage);
        let cpu: Vec<_> = [ours.as_str()].into_iter().chain(options).collect();
        let mut loader = OsString::from(format!("loader,force-raw=on,addr={:#x}", layout::STAGED));
        loader.push(",file=");
        loader.push(option_value(&self.firmware.monitor));

        let mut qemu = Command::new(Self::QEMU);
        qemu.args(["-nodefaults", "-no-user-config", "-display", "none", "-nic", "none"]);
        qemu.args(["-machine", "virt", "-cpu", &cpu.join(",")]);
        qemu.args(["-m", &format!("{}M", self.ram_mib), "-smp", &self.harts.to_string()]);
        qemu.arg("-bios").arg(&self.firmware.first_stage).arg("-device").arg(loader);
        qemu.arg("-kernel").arg(&self.kernel);
        qemu.arg("-append").arg(format!("no4lvl {}", self.command_line));
        if let Some(initramfs) = &self.initramfs {
            qemu.arg("-initrd").arg(initramfs);
        }
        if self.counting {
            qemu.args(["-icount", "shift=0,sleep=off"]);
        }
        if !self.reboots {
            qemu.arg("-no-reboot");
        }
        Ok(qemu)
    }
}

/// In QEMU's lists of options, a comma ends a value unless it is doubled.
fn option_value(path: &Path) -> OsString {
    let pieces: Vec<_> = path.as_os_str().as_bytes().split(|&byte| byte == b',').collect();
    OsString::from_vec(pieces.join(&b",,"[..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_the_firmware_would_refuse_is_named_before_any_boot() {
        let refusal = |ram_mib, harts| {
            let machine =
                Machine::new(Firmware::shipped(Path::new(""), Isolation::Gpt), PathBuf::new());
            Machine { ram_mib, harts, ..machine }.command().err()
        };
        assert_eq!([refusal(128, 1), refusal(65536, 8)], [None, None]);
        for ram_mib in [0, 126, 129, 65538] {
            assert_eq!(refusal(ram_mib, 1), Some(BadMachine::Memory(ram_mib)));
        }
        for harts in [0, 9] {
            assert_eq!(refusal(128, harts), Some(BadMachine::Harts(harts)));
        }
    }
}
