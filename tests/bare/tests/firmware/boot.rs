//! What the firmware boots on, what it refuses, and what it leaves in memory.

use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use ringfort_attest::Header;
use ringfort_attest::development::DEVICE_SECRET;
use ringfort_boot::layout::{BOOT_STACK, HANDOFF, KERNEL, MONITOR, RAM, STACK_BYTES, STACKS, USED};
use ringfort_vm::{Firmware, Machine};

use crate::harness::{
    launch, machine, number, refusal, run_with_ram, said, unguarded, write_padded,
};

fn offsets(addresses: Range<u64>) -> Range<usize> {
    (addresses.start - RAM) as usize..(addresses.end - RAM) as usize
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

#[test]
fn machines_of_each_size_run_an_enclave_and_give_the_monitor_at_most_a_twentieth() {
    // At 1,040 MiB, QEMU's device tree lies in what becomes the table area.
    for (ram_mib, harts) in [(128, 1), (1024, 2), (1040, 3), (8192, 8)] {
        let run = launch(&Machine { ram_mib, ..machine("machine", harts) }).run();
        let (fixed, ram) = (number(&run, "fixed bytes"), ram_mib << 20);
        assert_eq!(number(&run, "harts"), u64::from(harts));
        assert_eq!(fixed + number(&run, "host bytes"), ram);
        assert!(fixed <= ram / 20);
    }
}

#[test]
fn the_host_is_told_only_of_what_it_may_use() {
    let cpu_options = vec!["svpbmt=true,svnapot=true,svinval=true".into()];
    let run = launch(&Machine { cpu_options, ..machine("machine", 1) }).run();
    let mut nodes = said(&run, "node");
    nodes.sort();
    assert_eq!(
        nodes,
        ["chosen", "cpus", "memory@80000000", "plic@c000000", "serial@10000000", "soc"]
    );
    let isa = said(&run, "isa").concat();
    assert!(isa.starts_with("rv64imafdc_") && isa.ends_with("_sstc"), "{isa}");
    assert!(!isa.contains("zkr") && !isa.contains("_sv"), "{isa}");
}

#[test]
fn a_machine_that_cannot_be_guarded_is_refused_with_the_reason() {
    for (option, value, reason) in [
        ("-cpu", "rv64,h=true,zkr=true", "the H extension"),
        ("-cpu", "rv64,h=false", "lacks the Zkr extension"),
        ("-cpu", "rv64,h=false,zkr=true,d=false", "lacks the D extension"),
        ("-smp", "9", "1 to 8 harts"),
        ("-m", "64M", "from 128 MiB"),
    ] {
        let run = launch(&machine("machine", 1)).args([option, value]).run();
        assert!(refusal(&run).contains(reason), "{run:?}");
    }
}

#[test]
fn an_initramfs_that_reaches_the_table_area_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    write_padded(file.path(), b"", 59 << 20);
    let run =
        launch(&Machine { initramfs: Some(file.path().into()), ..machine("machine", 1) }).run();
    assert_eq!(refusal(&run), "the initramfs is too large for the machine's memory");
}

#[test]
fn only_the_monitor_that_was_signed_starts() {
    let folder = tempfile::tempdir().unwrap();
    let mut machine = machine("machine", 1);
    let good = fs::read(&machine.firmware.monitor).unwrap();
    machine.firmware.monitor = folder.path().join(OsStr::from_bytes(b"a,b=c,, \n\xff"));
    let boot = |image: &[u8]| {
        fs::write(&machine.firmware.monitor, image).unwrap();
        launch(&machine).run()
    };
    let changed_at = |at: usize| [&good[..at], &[good[at] ^ 1], &good[at + 1..]].concat();
    assert_eq!(number(&boot(&good), "harts"), 1);
    for (image, reason) in [
        (changed_at(Header::LEN), "the monitor has another measurement"),
        (changed_at(good.len() - 1), "the monitor has another measurement"),
        (changed_at(11), "has a bad signature"),
        (changed_at(0), "this is not a Ringfort"),
        (fs::read(unguarded().monitor).unwrap(), "the monitor has another signer"),
    ] {
        let run = boot(&image);
        assert!(
            refusal(&run).starts_with("boot refused: ") && run.stdout.contains(reason),
            "{run:?}"
        );
    }
}

#[test]
fn the_device_secret_is_gone_from_memory_when_the_monitor_runs() {
    // HMAC keeps its key under each of two pads.
    let forms = [0, 0x36, 0x5c].map(|pad| DEVICE_SECRET.map(|byte| byte ^ pad));
    let holds_secret = |ram: &[u8]| {
        let mut halves = forms.as_flattened().chunks(16);
        halves.any(|half| ram[offsets(RAM..KERNEL)].windows(16).any(|bytes| bytes == half))
    };
    let (run, ram) = run_with_ram(&machine("enclave", 2), &[]);
    run.ok();
    assert!(!holds_secret(&ram));
    assert!(is_zero(&ram[offsets(BOOT_STACK)]) && is_zero(&ram[offsets(HANDOFF..HANDOFF + 4096)]));
    assert!(is_zero(&ram[offsets(STACKS..STACKS + STACK_BYTES / 2)]), "half a stack is to spare");

    // A first stage that refuses its monitor stops before it erases anything.
    let good = machine("enclave", 2);
    let firmware = Firmware { monitor: unguarded().monitor, ..good.firmware.clone() };
    let (_, ram) = run_with_ram(&Machine { firmware, ..good }, &[]);
    assert!(holds_secret(&ram) && !is_zero(&ram[offsets(BOOT_STACK)]));
    assert!(is_zero(&ram[offsets(BOOT_STACK)][..32 << 10]), "half the stack is to spare");
}

#[test]
fn the_monitor_gets_nothing_in_registers_but_its_entry_and_the_device_tree() {
    let trace = ["-d", "cpu", "-dfilter", &format!("{MONITOR:#x}+2")];
    let run = launch(&machine("machine", 1)).args(trace).run();
    let words: Vec<_> = run.stderr.split_whitespace().collect();
    let registers = words.windows(2).filter(|it| it[0].starts_with('x') && it[0].contains('/'));
    let (zero, set): (Vec<_>, Vec<_>) =
        registers.partition(|it| it[1].bytes().all(|it| it == b'0'));
    assert_eq!(zero.len(), 30, "{}", run.stderr);
    assert_eq!(set.iter().map(|it| it[0]).collect::<Vec<_>>(), ["x5/t0", "x10/a0"]);
}

#[test]
fn all_that_an_earlier_boot_left_in_ram_is_wiped() {
    const OLD: [u8; 8] = *b"earlier!";
    let survivors = |used: u64| {
        let mut ram = OLD.repeat((128 << 20) / OLD.len());
        ram[offsets(USED..HANDOFF)].fill(0);
        ram[offsets(USED..USED + 8)].copy_from_slice(&used.to_le_bytes());
        let (run, ram) = run_with_ram(&Machine { reboots: true, ..machine("enclave", 2) }, &ram);
        assert_eq!(said(&run, "done"), ["yes"]);
        ram[offsets(BOOT_STACK).start..].as_chunks().0.iter().filter(|&&word| word == OLD).count()
    };
    assert_eq!(survivors(1), 0);
    assert!(survivors(0) > 15_000_000, "a machine that was just switched on is not wiped");
}
