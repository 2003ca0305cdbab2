//! The system packages that the tasks need.
//!
//! A package counts as present when what it provides works, wherever that came from. So a Go or a
//! JDK installed by hand is left alone, and a machine without apt needs no special case.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use self::Probe::{File, Header, Library, Llvm, Program, PythonModule};

/// A Debian package's name, and how to tell that it is not needed.
pub struct Package(&'static str, Probe);

/// For building Ringfort, whose compression library is written in C.
pub const BUILD: &[Package] =
    &[Package("gcc", Program("cc")), Package("libc6-dev", Header("stdlib.h"))];

/// For building the page manager's libraries and QEMU's plugin.
pub const LIBRARIES: &[Package] = &[BINUTILS, LLD];

/// For building the compiler, and for running it.
pub const COMPILER: &[Package] = &[
    BINUTILS,
    Package("clang-19", Program("clang-19")),
    LLD,
    Package("llvm-19", Program("llvm-config-19")),
    Package("llvm-19-dev", Llvm("--includedir", "llvm/IR/Module.h")),
    Package("make", Program("make")),
];

/// For the compiler's tests, which build projects in every usual way.
pub const PROJECTS: &[Package] = &[
    Package("llvm-19-tools", Llvm("--bindir", "FileCheck")),
    Package("autoconf", Program("autoreconf")),
    Package("automake", Program("automake")),
    Package("libtool", Program("libtoolize")),
    Package("cmake", Program("cmake")),
    Package("csmith", Program("csmith")),
    Package("libcsmith-dev", Header("csmith/csmith.h")),
    Package("liblz4-dev", Header("lz4.h")),
    Package("valgrind", Program("valgrind")),
    Package("xz-utils", Program("xz")),
    Package("bzip2", Program("bzip2")),
    Package("tcl", Program("tclsh")),
];

/// For building and testing SQLite, Redis and memcached.
pub const SUITES: &[Package] = &[
    Package("iproute2", Program("ip")),
    Package("libevent-dev", Header("event2/event.h")),
    Package("perl", Program("prove")),
    Package("pkgconf", Program("pkg-config")),
    Package("procps", Program("ps")),
    Package("qemu-user", Program("qemu-riscv64")),
    Package("tcl-dev", Header("tcl/tcl.h")),
    Package("util-linux", Program("unshare")),
];

/// For the linters, and the headers of the code that they read.
pub const LINT: &[Package] = &[
    Package("git", Program("git")),
    Package("clang-format-19", Program("clang-format-19")),
    Package("clang-tidy-19", Program("clang-tidy-19")),
    Package("shellcheck", Program("shellcheck")),
    VENV,
    VERILATOR,
    GO,
    OPENSSL,
    LIBSVM,
];

/// For the programs that tests and benchmarks record.
pub const WORKLOADS: &[Package] = &[
    Package("libc6-dev", Library("libc.a")),
    Package("python3", Program("python3")),
    Package("r-base-core", Program("Rscript")),
    Package("redis-server", Program("redis-server")),
    Package("default-jdk-headless", Program("javac")),
    Package("nodejs", Program("node")),
    QEMU_USER,
    GO,
    OPENSSL,
    LIBSVM,
];

/// For the tests of the page manager's libraries, and of the SGX driver's calls.
pub const MANAGER: &[Package] = &[
    Package("python3", PythonModule(SYSTEM_PYTHON, "sys")),
    Package("libpython3.11-testsuite", PythonModule(SYSTEM_PYTHON, "test.test_mmap")),
    Package("linux-libc-dev", Header("asm/sgx.h")),
    Package("sqlite3", Program("sqlite3")),
    JEMALLOC,
    OPENSSL,
];

/// For running the RISC-V firmware, and for building programs for it.
pub const RISCV: &[Package] = &[
    Package("qemu-system-misc", Program("qemu-system-riscv64")),
    Package("gcc-riscv64-linux-gnu", Program("riscv64-linux-gnu-gcc")),
    Package("libc6-dev-riscv64-cross", File("/usr/riscv64-linux-gnu/lib/libc.a")),
    LLD,
];

/// For tracing programs with `ringfort tree compare`.
pub const TRACER: &[Package] = &[QEMU_USER];

/// For C++ on RISC-V. Clang needs only the library, but its package has a version in its name.
pub const RISCV_CXX: &[Package] =
    &[Package("g++-riscv64-linux-gnu", Program("riscv64-linux-gnu-g++"))];

/// For building Linux.
pub const KERNEL: &[Package] = &[
    Package("linux-source-6.12", File(LINUX_SOURCE)),
    Package("bc", Program("bc")),
    Package("bison", Program("bison")),
    Package("flex", Program("flex")),
    Package("make", Program("make")),
    Package("patch", Program("patch")),
    Package("xz-utils", Program("xz")),
];

/// Where Debian puts it.
pub const LINUX_SOURCE: &str = "/usr/src/linux-source-6.12.tar.xz";

/// For simulating the hardware blocks.
pub const SIMULATION: &[Package] = &[VERILATOR, CXX];

/// For synthesising them, and for fetching the core that they are compared with.
pub const SYNTHESIS: &[Package] = &[Package("yosys", Program("yosys")), VENV];

/// For the benchmarks' peers.
pub const PEERS: &[Package] = &[
    Package("age", Program("age")),
    Package("libmimalloc2.0", Library("libmimalloc.so.2")),
    JEMALLOC,
];

/// For the test that opens the report.
pub const BROWSER: &[Package] = &[Package("chromium", Program("chromium"))];

/// For packing a release.
pub const DIST: &[Package] =
    &[Package("dpkg", Program("dpkg-deb")), Package("tar", Program("tar"))];

/// For building libFuzzer.
pub const FUZZ: &[Package] = &[CXX];

/// Python's own tests run under this one, whichever is on `PATH`.
const SYSTEM_PYTHON: &str = "/usr/bin/python3";

const BINUTILS: Package = Package("binutils", Program("objcopy"));
const CXX: Package = Package("g++", Program("c++"));
const VENV: Package = Package("python3-venv", PythonModule("python3", "ensurepip"));
const VERILATOR: Package = Package("verilator", Program("verilator"));
const LLD: Package = Package("lld-19", Program("ld.lld-19"));
const GO: Package = Package("golang-go", Program("go"));
const QEMU_USER: Package = Package("qemu-user", Program("qemu-x86_64"));
const JEMALLOC: Package = Package("libjemalloc2", Library("libjemalloc.so.2"));
const OPENSSL: Package = Package("libssl-dev", Header("openssl/evp.h"));
const LIBSVM: Package = Package("libsvm-dev", Header("libsvm/svm.h"));

#[derive(Clone, Copy)]
enum Probe {
    /// The program is on `PATH`.
    Program(&'static str),
    /// The file exists.
    File(&'static str),
    /// The C compiler finds the header.
    Header(&'static str),
    /// The C compiler finds the library.
    Library(&'static str),
    /// The folder that `llvm-config` gives for this flag holds the file.
    Llvm(&'static str, &'static str),
    /// This Python imports the module.
    PythonModule(&'static str, &'static str),
}

impl Probe {
    fn passes(self, sh: &Shell) -> bool {
        match self {
            Program(name) => {
                let path = sh.var_os("PATH").unwrap_or_default();
                std::env::split_paths(&path).any(|folder| folder.join(name).is_file())
            }
            File(path) => Path::new(path).is_file(),
            Header(name) => succeeds(&cmd!(sh, "cc -E -include {name} -x c /dev/null")),
            // The compiler repeats the bare name of a library that it cannot find.
            Library(name) => (cmd!(sh, "cc -print-file-name={name}").read())
                .is_ok_and(|found| Path::new(&found).is_absolute()),
            Llvm(flag, file) => (cmd!(sh, "llvm-config-19 {flag}").read())
                .is_ok_and(|folder| Path::new(&folder).join(file).exists()),
            PythonModule(python, name) => {
                succeeds(&cmd!(sh, "{python} -c").arg(format!("import {name}")))
            }
        }
    }
}

/// Installs those packages of `groups` that are missing, and says which they are.
pub fn ensure(sh: &Shell, groups: &[&[Package]]) -> Result<()> {
    let names = missing(sh, groups);
    if names.is_empty() {
        return Ok(());
    }
    let list = names.join(" ");
    ensure!(
        Program("apt-get").passes(sh),
        "there is no apt-get here; install the equivalents of these Debian packages: {list}"
    );
    let sudo = (cmd!(sh, "id -u").read()? != "0").then_some("sudo");
    ensure!(
        sudo.is_none_or(|sudo| Program(sudo).passes(sh)),
        "there is no sudo here; install these packages as root: {list}"
    );

    eprintln!("Installing missing packages: {list}");
    let apt = || {
        cmd!(sh, "env {sudo...} DEBIAN_FRONTEND=noninteractive apt-get -qy")
            .args(["-o", "DPkg::Lock::Timeout=300"])
    };
    apt().arg("update").run()?;
    apt().args(["install", "--no-install-recommends"]).args(names).run()?;

    let unusable = missing(sh, groups);
    ensure!(unusable.is_empty(), "installed, but not found afterwards: {}", unusable.join(" "));
    Ok(())
}

/// Adds rustfmt and Clippy to a Rust toolchain that lacks them.
pub fn ensure_rust_linters(sh: &Shell) -> Result<()> {
    for (command, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if !succeeds(&cmd!(sh, "cargo {command} --version")) {
            ensure!(Program("rustup").passes(sh), "there is no rustup here; install {component}");
            eprintln!("Installing the missing Rust component {component}");
            cmd!(sh, "rustup component add {component}").run()?;
        }
    }
    Ok(())
}

fn missing(sh: &Shell, groups: &[&[Package]]) -> Vec<&'static str> {
    let absent = groups.iter().copied().flatten().filter(|Package(_, probe)| !probe.passes(sh));
    let mut names: Vec<_> = absent.map(|Package(name, _)| *name).collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn succeeds(command: &Cmd) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_probe_tells_present_from_absent() {
        let sh = Shell::new().unwrap();
        for (present, absent) in [
            (Program("sh"), Program("ringfort-absent")),
            (File("/bin/sh"), File("/bin/ringfort-absent")),
            (Header("stdlib.h"), Header("ringfort-absent.h")),
            (Library("libgcc.a"), Library("libringfort-absent.a")),
            (Llvm("--bindir", "llvm-config"), Llvm("--bindir", "ringfort-absent")),
            (PythonModule("python3", "sys"), PythonModule("python3", "ringfort_absent")),
        ] {
            assert!(present.passes(&sh));
            assert!(!absent.passes(&sh));
        }
    }

    #[test]
    fn without_apt_each_missing_package_is_named_once() {
        let sh = Shell::new().unwrap();
        let empty = tempfile::tempdir().unwrap();
        sh.set_var("PATH", empty.path());
        let error = ensure(&sh, &[&[GO], FUZZ, &[GO]]).unwrap_err().to_string();
        assert!(error.ends_with("Debian packages: g++ golang-go"), "{error}");
    }
}
