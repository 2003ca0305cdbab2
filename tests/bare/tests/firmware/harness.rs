//! Boots the bare host, and reads what it says.

use std::fs;
use std::path::{Path, PathBuf};

use ringfort_tests::{Launch, Run};
use ringfort_vm::{Firmware, Isolation, Machine};

fn shipped() -> PathBuf {
    ringfort_tests::library("riscv/boot.bin").with_file_name("")
}

fn for_tests() -> PathBuf {
    shipped().join("../../../riscv-tests")
}

pub fn unguarded() -> Firmware {
    Firmware::unguarded(&for_tests(), Isolation::Gpt)
}

/// The smallest machine, on the shipped firmware.
pub fn machine(scenario: &str, harts: u32) -> Machine {
    let machine = Machine::new(
        Firmware::shipped(&shipped(), Isolation::Gpt),
        for_tests().join("bare-host.bin"),
    );
    Machine { command_line: scenario.into(), ram_mib: 128, harts, ..machine }
}

/// The same under the G-stage, and its control, whose G-stage has no holes.
pub fn nested(scenario: &str, harts: u32) -> [Machine; 2] {
    let shipped = Firmware::shipped(&shipped(), Isolation::Gstage);
    [shipped, Firmware::unguarded(&for_tests(), Isolation::Gstage)]
        .map(|firmware| Machine { firmware, ..machine(scenario, harts) })
}

pub fn launch(machine: &Machine) -> Launch {
    Launch::from(machine.command().unwrap()).args(["-serial", "stdio"])
}

/// The values of the lines with this name, from a scenario that must have come to its end.
#[track_caller]
pub fn said(run: &Run, name: &str) -> Vec<String> {
    let text = run.ok();
    assert!(text.ends_with("done: yes\n"), "{text}");
    let value = |line: &str| Some(line.strip_prefix(name)?.strip_prefix(": ")?.to_owned());
    text.lines().filter_map(value).collect()
}

#[track_caller]
pub fn number(run: &Run, name: &str) -> u64 {
    said(run, name).concat().parse().unwrap()
}

/// The firmware's reason, from a machine that it must have stopped before the host ran.
#[track_caller]
pub fn refusal(run: &Run) -> &str {
    assert_eq!(run.status.code(), Some(Machine::FIRMWARE_FAILED), "{run:?}");
    run.stdout.trim().strip_prefix("ringfort: ").unwrap()
}

/// Runs a machine whose RAM starts as `before` and zeros, and gives the RAM as it ends.
pub fn run_with_ram(machine: &Machine, before: &[u8]) -> (Run, Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("ram");
    write_padded(&file, before, machine.ram_mib << 20);
    let mut qemu = machine.command().unwrap();
    let memory =
        format!("memory-backend-file,id=ram,mem-path=ram,share=on,size={}M", machine.ram_mib);
    qemu.current_dir(&folder).args(["-object", &memory, "-machine", "memory-backend=ram"]);
    (Launch::from(qemu).args(["-serial", "stdio"]).run(), fs::read(file).unwrap())
}

pub fn write_padded(path: &Path, start: &[u8], len: u64) {
    fs::write(path, start).unwrap();
    fs::File::options().write(true).open(path).unwrap().set_len(len).unwrap();
}
