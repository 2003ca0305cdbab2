//! `ringfort vm`, `attest` and `storage`, with a script in the place of QEMU. Nothing here boots.

mod attest;
mod storage;
mod vm;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::Said;

const FILES: [&str; 6] =
    ["boot.bin", "monitor.img", "runtime.img", "Image", "ringfort.ko", "initramfs.cpio"];

/// Where [`program`] has its machine, its segment's permissions and its code.
const MACHINE: usize = 18;
const PERMISSIONS: usize = 68;
const CODE: usize = 120;

/// The least static program: an ELF header, one segment, and a jump to itself.
fn program() -> Vec<u8> {
    let halves = |values: &[u16]| values.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>();
    let words = |values: &[u64]| values.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>();
    [
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
        halves(&[2, 243, 1, 0]),
        words(&[0x1_0000 + CODE as u64, 64, 0]),
        halves(&[0, 0, 64, 56, 1, 0, 0, 0]),
        halves(&[1, 0, 5, 0]),
        words(&[0, 0x1_0000, 0x1_0000, 124, 124, 4096]),
        halves(&[0x6f, 0]),
    ]
    .concat()
}

/// An installed tree whose machine is empty files. Commands run in it, beside `program`.
struct Tree(TempDir);

impl Tree {
    fn new() -> Self {
        let tree = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        for folder in ["bin", "lib/ringfort/riscv", "tmp", "work"] {
            fs::create_dir_all(tree.path(folder)).unwrap();
        }
        fs::hard_link(env!("CARGO_BIN_EXE_ringfort"), tree.path("bin/ringfort")).unwrap();
        for name in FILES {
            tree.write(&format!("lib/ringfort/riscv/{name}"), "");
        }
        tree.write("program", program());
        tree
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Installs a QEMU that sends `line` and then runs `script`.
    fn emulate(&self, line: &[u8], script: &str) {
        self.write("line", line);
        self.write("script", format!("#!/bin/sh\nPATH=/usr/bin:/bin\ncat line\n{script}\n"));
        fs::set_permissions(self.path("script"), PermissionsExt::from_mode(0o755)).unwrap();
        // A file that this process has written cannot be run while another thread is forking.
        let copy = Command::new("cp")
            .args(["script", "bin/qemu-system-riscv64"])
            .current_dir(&self.0)
            .status();
        assert!(copy.unwrap().success());
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(self.path("bin/ringfort"));
        command.args(arguments.split(' ')).current_dir(&self.0).stdin(Stdio::null());
        command.env("PATH", self.path("bin")).env("TMPDIR", self.path("tmp")).env("NO_COLOR", "1");
        command
    }

    fn run(&self, arguments: &str) -> Said {
        self.command(arguments).output().unwrap().into()
    }
}
