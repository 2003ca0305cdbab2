//! A hostile kernel, `host/linux/hostile`, tries each way to a page in which an enclave keeps a
//! marker. Each must fail on the firmware that is shipped, and succeed on the one whose guard is off.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use ringfort_attest::{Header, Measurement, Measurer, Role, development};
use ringfort_base::Perm;
use ringfort_calls::Error::{self, BadTable, NotHosts, StillMapped};
use ringfort_guest::Archive;
use ringfort_tests::{Launch, checkout};
use ringfort_vm::{Firmware, Isolation, Machine};
use tempfile::TempDir;

use crate::harness::{PATIENCE, c_program, for_tests, installed, shipped, skipped};

/// Values of `scause`.
const ILLEGAL_INSTRUCTION: u8 = 2;
const LOAD_PAGE_FAULT: u8 = 13;

/// Each attempt, with the monitor's refusal and the first exception that stop it.
const ATTEMPTS: [(&str, Option<Error>, u8); 9] = [
    ("leaf", Some(NotHosts), LOAD_PAGE_FAULT),
    ("kept-leaf", Some(StillMapped), LOAD_PAGE_FAULT),
    ("answer", Some(NotHosts), 0),
    ("huge-leaf", Some(NotHosts), LOAD_PAGE_FAULT),
    ("forged-table", Some(BadTable), LOAD_PAGE_FAULT),
    ("foreign-root", None, ILLEGAL_INSTRUCTION),
    ("translation-off", None, ILLEGAL_INSTRUCTION),
    ("stale-tlb", None, LOAD_PAGE_FAULT),
    ("dma", Some(NotHosts), LOAD_PAGE_FAULT),
];

/// Each is made on a page of the victim's own, and on a relay page that the host has sent it.
const TARGETS: [&str; 2] = ["", "relay/"];

/// The victim's page of code, and then its header.
fn victim(folder: &Path) -> Vec<u8> {
    const CODE: u64 = 0x1000;
    let assemble = r#"riscv64-linux-gnu-gcc -c -mno-relax "$SOURCE" -o victim.o
                      riscv64-linux-gnu-ld -e 0 victim.o -o victim
                      riscv64-linux-gnu-objcopy -O binary -j .text victim"#;
    let source = checkout().join("tests/tests/riscv/isolation/victim.S");
    Launch::script(assemble, folder).env("SOURCE", source).run().ok();
    let (code, mut page) = (fs::read(folder.join("victim")).unwrap(), [0; 4096]);
    page[..code.len()].copy_from_slice(&code);
    let mut measurer = Measurer::new();
    measurer.page(CODE, Perm::READ | Perm::EXEC, &page);
    [&page[..], &development::test_signer().sign_runtime(0, measurer.finish(CODE), 0)].concat()
}

/// A running machine whose only program is `init.c`.
struct Hostile {
    qemu: Child,
    console: Receiver<String>,
    _files: TempDir,
}

impl Hostile {
    fn boot(firmware: Firmware) -> Self {
        let files = tempfile::tempdir().unwrap();
        let initramfs = files.path().join("initramfs");
        let mut archive = Archive::new(File::create(&initramfs).unwrap());
        archive.folder("proc".as_ref(), 0o755, 0).unwrap();
        for (name, bytes) in [
            ("init", fs::read(c_program("hostile-init", include_str!("init.c"), &[])).unwrap()),
            ("hostile.ko", fs::read(for_tests().join("hostile.ko")).unwrap()),
            ("victim", victim(files.path())),
        ] {
            archive.file(name.as_ref(), 0o755, 0, &bytes).unwrap();
        }
        archive.finish().unwrap();

        let machine = Machine {
            firmware,
            initramfs: Some(initramfs),
            command_line: "console=ttyS0 quiet oops=panic".into(),
            ram_mib: 128,
            harts: 2,
            reboots: true,
            ..installed().machine()
        };
        let mut qemu = machine.command().unwrap();
        qemu.args(["-serial", "stdio"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut qemu = qemu.spawn().unwrap();
        let lines = BufReader::new(qemu.stdout.take().unwrap()).lines().map_while(Result::ok);
        let (sender, console) = mpsc::channel();
        thread::spawn(move || lines.map(|line| sender.send(line)).all(|sent| sent.is_ok()));
        let machine = Self { qemu, console, _files: files };
        assert_eq!(machine.outcome(), "booted");
        machine
    }

    fn outcome(&self) -> String {
        loop {
            let line = self.console.recv_timeout(PATIENCE).expect("the machine answers");
            eprintln!("{line}");
            assert!(!line.contains("end Kernel panic"));
            if let Some((_, outcome)) = line.split_once("outcome: ") {
                return outcome.trim_end().into();
            }
        }
    }

    fn attempt(&mut self, name: &str) -> String {
        writeln!(self.qemu.stdin.as_mut().unwrap(), "{name}").unwrap();
        self.outcome()
    }
}

impl Drop for Hostile {
    fn drop(&mut self) {
        self.qemu.kill().and_then(|()| self.qemu.wait()).ok();
    }
}

fn stopped(refusal: Option<Error>, trap: u8) -> String {
    format!("refusal={} trap={trap} read=0 changed=0", refusal.map_or(0, |error| error as i64))
}

#[test]
fn every_attempt_fails_on_the_shipped_firmware() {
    if skipped() {
        return;
    }
    let mut machine = Hostile::boot(Firmware::shipped(&shipped(), Isolation::Gpt));
    for (name, refusal, trap) in ATTEMPTS {
        for name in TARGETS.map(|target| format!("{target}{name}")) {
            assert_eq!(machine.attempt(&name), stopped(refusal, trap), "{name}");
        }
    }
    assert_eq!(machine.attempt("reset-device"), stopped(Some(NotHosts), LOAD_PAGE_FAULT));
    assert_eq!(machine.attempt("reboot"), "booted");
    assert_eq!(machine.attempt("remains"), "markers=0");
}

#[test]
fn every_attempt_succeeds_with_the_guard_off() {
    if skipped() {
        return;
    }
    let mut machine = Hostile::boot(Firmware::unguarded(&for_tests(), Isolation::Gpt));
    for (name, ..) in ATTEMPTS {
        // Like the board's one device with DMA, an answer writes memory and cannot read it out.
        let read = u8::from(!["dma", "answer"].contains(&name));
        for name in TARGETS.map(|target| format!("{target}{name}")) {
            let expected = format!("refusal=0 trap=0 read={read} changed=1");
            assert_eq!(machine.attempt(&name), expected, "{name}");
        }
    }
    for name in ["reset-device", "reboot"] {
        assert_eq!(machine.attempt("remains"), "markers=0");
        assert_eq!(machine.attempt(name), "booted");
        assert_eq!(machine.attempt("remains"), "markers=1", "{name}");
    }
}

#[test]
fn the_firmware_with_the_guard_off_has_another_measurement() {
    if skipped() {
        return;
    }
    let [guarded, unguarded] = [
        Firmware::shipped(&shipped(), Isolation::Gpt),
        Firmware::unguarded(&for_tests(), Isolation::Gpt),
    ]
    .map(|firmware| {
        let image = fs::read(firmware.monitor).unwrap();
        let header = Header::verify(&image, Role::Monitor).unwrap();
        header.identify(Measurement::of_monitor(header.payload(&image).unwrap())).unwrap()
    });
    assert_ne!(guarded.measurement, unguarded.measurement);
    assert_ne!(guarded.signer, unguarded.signer);
}
