//! Shows the program a machine with an enclave's memory, as Gramine does.
//!
//! `sysinfo` and `/proc/meminfo` give the chosen total and no swap, and control groups do not
//! exist. A file is known by the absolute path that `open` or `openat` is given. Nothing is written
//! to the program's memory but the answer to its own `sysinfo`.

use std::ffi::OsStr;
use std::fmt::Write;
use std::fs;
use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::{sysinfo, user_regs_struct};
use nix::errno::Errno;
use nix::sys::ptrace::{self, AddressType};
use nix::unistd::Pid;
use ringfort_base::Pages;

use super::call;

/// The calls that must stop, besides those that are recorded.
pub const CALLS: [i64; 3] = [libc::SYS_sysinfo, libc::SYS_open, libc::SYS_openat];

/// Every path that matters is told from the rest by this many bytes.
const PATH_PREFIX: usize = 64;

/// A question about the machine, whose answer is put in place when the call returns.
#[derive(Clone, Copy, Debug)]
pub enum Question {
    /// `sysinfo`, with the address of its structure.
    Sysinfo(u64),
    /// An open of `/proc/meminfo`. It runs as `memfd_create`, which borrows these two registers.
    Meminfo { rdi: u64, rsi: u64 },
}

impl Question {
    /// Handles one of [`CALLS`], at which `tid` is stopped. Returns what is left to answer.
    pub fn enter(tid: Pid, regs: &user_regs_struct) -> Option<Self> {
        let (path, flags) = match regs.orig_rax.cast_signed() {
            libc::SYS_sysinfo => return Some(Self::Sysinfo(regs.rdi)),
            libc::SYS_open => (regs.rdi, regs.rsi),
            libc::SYS_openat => (regs.rsi, regs.rdx),
            _ => return None,
        };
        let name = read_path(tid, path)?;
        let name = Path::new(OsStr::from_bytes(&name));
        if is_of_control_groups(name) {
            call::skip(tid, regs, Err(Errno::ENOENT));
        } else if name == Path::new("/proc/meminfo") {
            let close_on_exec = flags & libc::O_CLOEXEC as u64 != 0;
            let flags = if close_on_exec { libc::MFD_CLOEXEC.into() } else { 0 };
            let orig_rax = libc::SYS_memfd_create.cast_unsigned();
            ptrace::setregs(tid, user_regs_struct { orig_rax, rdi: path, rsi: flags, ..*regs })
                .ok()?;
            return Some(Self::Meminfo { rdi: regs.rdi, rsi: regs.rsi });
        }
        None
    }

    /// Answers `tid`, which is stopped at the call's return and has `mapped` of the `total`.
    pub fn answer(self, tid: Pid, total: Pages, mapped: Pages) -> Option<()> {
        let regs = ptrace::getregs(tid).ok()?;
        let (total, free) = (total.bytes(), total.saturating_sub(mapped).bytes());
        match self {
            Self::Sysinfo(address) => {
                call::result(&regs)?;
                amend_sysinfo(tid, address, total, free).ok()
            }
            Self::Meminfo { rdi, rsi } => {
                ptrace::setregs(tid, user_regs_struct { rdi, rsi, ..regs }).ok()?;
                let descriptor = call::result(&regs)?;
                fs::write(format!("/proc/{tid}/fd/{descriptor}"), meminfo(total, free)).ok()
            }
        }
    }
}

/// The start of the C string at `address`. Aligned words never reach into the page after it.
fn read_path(tid: Pid, address: u64) -> Option<Vec<u8>> {
    const WORD: u64 = size_of::<u64>() as u64;
    let mut path = Vec::new();
    while path.len() < PATH_PREFIX && !path.contains(&0) {
        let next = address.wrapping_add(path.len() as u64);
        let word = ptrace::read(tid, (next - next % WORD) as AddressType).ok()?;
        path.extend(&word.to_ne_bytes()[(next % WORD) as usize..]);
    }
    path.split(|&byte| byte == 0).next().map(Vec::from)
}

fn is_of_control_groups(path: &Path) -> bool {
    path.starts_with("/sys/fs/cgroup")
        || (path.starts_with("/proc") && (path.ends_with("cgroup") || path.ends_with("cgroups")))
}

fn amend_sysinfo(tid: Pid, address: u64, total: u64, free: u64) -> nix::Result<()> {
    let fields = [
        (offset_of!(sysinfo, totalram), total),
        (offset_of!(sysinfo, freeram), free),
        (offset_of!(sysinfo, sharedram), 0),
        (offset_of!(sysinfo, bufferram), 0),
        (offset_of!(sysinfo, totalswap), 0),
        (offset_of!(sysinfo, freeswap), 0),
        (offset_of!(sysinfo, totalhigh), total),
        (offset_of!(sysinfo, freehigh), free),
    ];
    // The unit of these fields, `mem_unit`, is always one byte on a 64-bit kernel.
    fields.into_iter().try_for_each(|(offset, bytes)| {
        ptrace::write(tid, (address + offset as u64) as AddressType, bytes.cast_signed())
    })
}

/// The lines that Gramine has, in its order.
fn meminfo(total: u64, free: u64) -> String {
    let names = "MemTotal MemFree MemAvailable Buffers Cached SwapCached Active Inactive SwapTotal \
                 SwapFree Dirty Writeback Mapped Shmem Slab Committed_AS VmallocTotal VmallocUsed \
                 VmallocChunk";
    names.split(' ').fold(String::new(), |mut text, name| {
        let bytes = match name {
            "MemTotal" | "VmallocTotal" => total,
            "MemFree" | "MemAvailable" => free,
            "Committed_AS" => total - free,
            _ => 0,
        };
        let _ = writeln!(text, "{:<14} {:>8} kB", format!("{name}:"), bytes / 1024);
        text
    })
}
