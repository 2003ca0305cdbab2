//! What a machine has, and what it lacks for EDMM.
//!
//! The driver has the last word, since it works only when everything under it does, and a
//! distribution may have put it into an older kernel. The other facts explain a refusal.

use ringfort_base::Pages;

/// The first release of Linux with the driver.
const SGX_SINCE: (u32, u32) = (5, 11);
/// The first whose driver adds and removes pages.
const EDMM_SINCE: (u32, u32) = (6, 0);

/// The facts that decide whether a machine can use EDMM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    /// The processor.
    pub cpu: Cpu,
    /// The kernel.
    pub kernel: Kernel,
    /// The driver's answer.
    pub driver: Driver,
}

/// What `CPUID` says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cpu {
    /// The brand string.
    pub name: String,
    /// Whether a hypervisor chose what is shown here.
    pub is_virtual: bool,
    /// `None` without SGX, and then the version that is turned on: 0, 1 or 2.
    pub sgx: Option<u8>,
    /// Whether it has Flexible Launch Control, which Linux requires.
    pub launch_control: bool,
    /// The memory for enclaves, over all sockets.
    pub epc: Pages,
}

/// The running kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// As `uname -r` prints it.
    pub release: String,
    /// Whether it was built with `CONFIG_X86_SGX`.
    pub has_sgx: bool,
    /// Whether it was started with `nosgx`.
    pub nosgx: bool,
}

/// How far one gets with `/dev/sgx_enclave`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Driver {
    /// It can add and remove pages.
    Ready,
    /// The kernel has not started it.
    Absent,
    /// The kernel has started it, but this `/dev` does not show it.
    Hidden,
    /// One of Intel's drivers from before Linux had its own is there instead.
    OutOfTree,
    /// This process may not open it.
    Denied,
    /// It cannot be mapped for execution.
    NoExec,
    /// It does not know the calls of EDMM.
    TooOld,
    /// It says that the processor lacks SGX2.
    NoSgx2,
    /// It gave this unexpected error.
    Failed(String),
}

/// One thing that stands between a machine and EDMM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lack {
    /// Its kind. `docs/hardware.md` lists the ids.
    pub id: &'static str,
    /// The cause and the remedy.
    pub message: String,
}

fn lack(id: &'static str, message: impl Into<String>) -> Lack {
    Lack { id, message: message.into() }
}

impl Machine {
    /// Everything that must change, from the processor up. Empty just when the driver is ready.
    pub fn lacks(&self) -> Vec<Lack> {
        if self.driver == Driver::Ready {
            return Vec::new();
        }
        let (cpu, kernel) = (self.cpu.lack(), self.kernel.lack());
        let is_explained = match self.driver {
            Driver::Absent => cpu.is_some() || kernel.is_some(),
            Driver::NoSgx2 => cpu.is_some(),
            Driver::TooOld => kernel.is_some(),
            _ => false,
        };
        let driver = self.driver.lack().filter(|_| !is_explained);
        [cpu, kernel, driver].into_iter().flatten().collect()
    }
}

impl Cpu {
    fn lack(&self) -> Option<Lack> {
        let turn_on = if self.is_virtual {
            "Choose a type of virtual machine with SGX, or have the hypervisor give this one EPC."
        } else {
            "Set SGX to Enabled in the firmware, not to Software Controlled, and give it memory \
             (PRMRR). A server also needs TME on, and its memory fitted as its manual says."
        };
        let needed = "EDMM needs SGX2, as in Xeon Scalable processors since Ice Lake.";
        Some(match self.sgx {
            None => lack(
                "no-sgx",
                format!("The CPU shows no SGX. {needed} Even those can hide it. {turn_on}"),
            ),
            Some(0) => lack("sgx-off", format!("The CPU has SGX, but it is turned off. {turn_on}")),
            Some(1) => lack("no-sgx2", format!("The CPU has only SGX1, for fixed sizes. {needed}")),
            Some(_) if self.epc == Pages::ZERO => {
                lack("no-epc", format!("No memory is set aside for enclaves. {turn_on}"))
            }
            Some(_) if !self.launch_control => lack(
                "no-launch-control",
                "The CPU shows no Flexible Launch Control, without which Linux runs no enclave.",
            ),
            Some(_) => return None,
        })
    }
}

impl Kernel {
    fn lack(&self) -> Option<Lack> {
        let is_before = |first| self.version().is_some_and(|version| version < first);
        if is_before(EDMM_SINCE) {
            let has = if is_before(SGX_SINCE) { "no SGX driver" } else { "no EDMM" };
            let message = format!("Linux {} has {has}. Use 6.0 or later.", self.release);
            Some(lack("old-kernel", message))
        } else if !self.has_sgx {
            let message = "The kernel was built without SGX. Use one with CONFIG_X86_SGX=y.";
            Some(lack("kernel-without-sgx", message))
        } else if self.nosgx {
            let message = "The kernel was started with nosgx. Take that off its command line.";
            Some(lack("kernel-without-sgx", message))
        } else {
            None
        }
    }

    fn version(&self) -> Option<(u32, u32)> {
        let mut numbers = self.release.split(|c: char| !c.is_ascii_digit());
        Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    }
}

impl Driver {
    /// One word for it, on the screen and in JSON.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Absent | Self::Hidden => "absent",
            Self::OutOfTree => "out-of-tree",
            Self::Denied | Self::NoExec => "denied",
            Self::TooOld | Self::NoSgx2 => "no-edmm",
            Self::Failed(_) => "failed",
        }
    }

    fn lack(&self) -> Option<Lack> {
        Some(match self {
            Self::Ready => return None,
            Self::Absent => lack(
                "no-device",
                "There is no /dev/sgx_enclave, and `dmesg | grep -i sgx` says why. Most often the \
                 firmware has locked SGX's launch control: set it to Unlocked.",
            ),
            Self::Hidden => lack(
                "no-device",
                "The driver is running, but /dev/sgx_enclave is not here. Pass it into the \
                 container, as with `docker run --device /dev/sgx_enclave`.",
            ),
            Self::OutOfTree => lack(
                "old-driver",
                "Intel's out-of-tree driver is loaded. Remove it, and use that of Linux 6.0 or later.",
            ),
            Self::Denied => lack(
                "device-denied",
                "You may not open /dev/sgx_enclave. Join the group that owns it, usually sgx, and \
                 log in again. A container must be allowed the device too.",
            ),
            Self::NoExec => lack(
                "device-denied",
                "/dev/sgx_enclave cannot be mapped for execution. If /dev is mounted noexec, run \
                 `mount -o remount,exec /dev`; if not, look at the security module's log.",
            ),
            Self::TooOld => lack("old-kernel", "The driver has no EDMM. Use Linux 6.0 or later."),
            Self::NoSgx2 => lack("no-sgx2", "The driver says that the CPU has no SGX2."),
            Self::Failed(error) => lack("driver-failed", format!("/dev/sgx_enclave: {error}.")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ids of what a capable machine lacks, after `change`.
    fn lacks(driver: Driver, change: impl FnOnce(&mut Machine)) -> Vec<&'static str> {
        let cpu = Cpu { sgx: Some(2), launch_control: true, epc: Pages(9), ..Cpu::default() };
        let kernel = Kernel { release: "6.0.0-1-amd64".into(), has_sgx: true, nosgx: false };
        let mut machine = Machine { cpu, kernel, driver };
        change(&mut machine);
        machine.lacks().into_iter().map(|lack| lack.id).collect()
    }

    fn release(text: &str) -> impl FnOnce(&mut Machine) {
        move |machine| machine.kernel.release = text.into()
    }

    #[test]
    fn an_absent_driver_is_blamed_on_its_cause() {
        let absent = |change: fn(&mut Machine)| lacks(Driver::Absent, change);
        assert_eq!(absent(|it| it.cpu.sgx = None), ["no-sgx"]);
        assert_eq!(absent(|it| it.cpu.sgx = Some(0)), ["sgx-off"]);
        assert_eq!(absent(|it| it.cpu.epc = Pages::ZERO), ["no-epc"]);
        assert_eq!(absent(|it| it.cpu.launch_control = false), ["no-launch-control"]);
        assert_eq!(absent(|it| it.kernel.has_sgx = false), ["kernel-without-sgx"]);
        assert_eq!(absent(|it| it.kernel.nosgx = true), ["kernel-without-sgx"]);
        assert_eq!(absent(|_| ()), ["no-device"]);
    }

    #[test]
    fn everything_that_is_missing_is_named_once() {
        assert_eq!(lacks(Driver::NoSgx2, |it| it.cpu.sgx = Some(1)), ["no-sgx2"]);
        assert_eq!(lacks(Driver::TooOld, release("5.15.0-91-generic")), ["old-kernel"]);
        let all = lacks(Driver::Denied, |machine| {
            machine.cpu.sgx = Some(1);
            release("5.19")(machine);
        });
        assert_eq!(all, ["no-sgx2", "old-kernel", "device-denied"]);
    }

    #[test]
    fn releases_are_compared_as_numbers() {
        for (text, id) in [("4.19.0", "old-kernel"), ("10.1-rc1", "no-device"), ("", "no-device")] {
            assert_eq!(lacks(Driver::Absent, release(text)), [id], "{text}");
        }
    }

    #[test]
    fn a_driver_that_works_outranks_the_kernels_number() {
        assert_eq!(lacks(Driver::Ready, release("5.14.0-427.el9.x86_64")), [""; 0]);
    }
}
