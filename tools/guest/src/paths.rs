//! Where things are in the virtual machine.

/// The first program.
pub const INIT: &str = "/init";
/// What it is to do.
pub const ORDER: &str = "/lib/ringfort/order";
/// The start of its standard input, if any was there in time.
pub const INPUT: &str = "/lib/ringfort/input";
/// The driver.
pub const DRIVER: &str = "/lib/ringfort/ringfort.ko";
/// The runtime of enclaves.
pub const RUNTIME: &str = "/lib/ringfort/runtime.img";
/// The shell and the usual commands.
pub const BUSYBOX: &str = "/bin/busybox";
/// The program that runs another in an enclave.
pub const RUNNER: &str = "/bin/ringfort-run";
/// The working folder.
pub const WORK: &str = "/work";
/// A file here is sent out when the job has ended.
pub const REPORT: &str = "/run/report";
