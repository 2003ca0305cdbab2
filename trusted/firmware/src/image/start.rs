//! What hart 0 does once, before any other hart runs: it makes the monitor, and prepares the host.

#![expect(unsafe_code, reason = "memory is handed out by address")]

use core::sync::atomic::AtomicU64;
use core::{ptr, slice};

use ringfort_attest::MonitorKeys;
use ringfort_boot::Inventory;
use ringfort_boot::board::{fail, memory};
use ringfort_boot::layout::{CLINT, FINISHER, HANDOFF, KERNEL, MAX_TREE, PLIC, RAM, UART, USED};
use ringfort_firmware::{Plan, prune_for_host};
use ringfort_mmu::PAGE_SIZE;
use ringfort_monitor::{Board, Device, Monitor, Power};

use super::cpu::Cpu;
use super::{SHARED, Shared, csr, harts};
use crate::NESTED;

/// The host is denied all that is not listed, too: `fw_cfg`, virtio and PCI Express can do DMA.
static DEVICES: [Device; 4] = [
    Device { range: PLIC, power: Power::Harmless },
    Device { range: UART, power: Power::Harmless },
    Device { range: CLINT, power: Power::Control },
    Device { range: FINISHER, power: Power::Control },
];

/// Takes the address of the machine's device tree.
pub extern "C" fn boot(tree: u64) {
    let (hardware, plan) = prepare_tree(tree);
    if !has_extension(b'D') {
        fail("the CPU lacks the D extension");
    } else if NESTED && !has_extension(b'H') {
        fail("the CPU lacks the H extension, which the G-stage needs");
    }
    let pages = usize::try_from((plan.ram.end - RAM) / PAGE_SIZE).expect("addresses have 64 bits");
    // SAFETY: the plan sets this RAM aside, and any bits are a word.
    let metadata = unsafe { slice::from_raw_parts(plan.metadata.start as *const AtomicU64, pages) };
    let board = Board {
        ram: plan.ram,
        monitor: [RAM..KERNEL, plan.metadata],
        zone: 0..0,
        tables: plan.tables,
        // A nested host reaches the PLIC only through the firmware.
        devices: &DEVICES[usize::from(NESTED)..],
        hypervisor: has_extension(b'H'),
    };
    let monitor = Monitor::boot(&Cpu::default(), board, metadata, take_keys());
    let monitor = monitor.unwrap_or_else(|why| fail(why));
    if !crate::GUARDED {
        // SAFETY: the first stage has finished with this word. Now RAM will survive a reset.
        unsafe { ptr::write_volatile(USED as *mut u64, 0) };
    }
    SHARED.call_once(|| Shared { monitor, hardware });
    harts::start(0, KERNEL, plan.tree).expect("no hart has started yet");
}

/// Reads the machine's tree, and leaves the host's where the plan says.
fn prepare_tree(tree: u64) -> (Inventory, Plan) {
    // SAFETY: the machine put its tree in RAM there, and nothing else runs yet.
    let blob = unsafe { memory(tree..tree + MAX_TREE) };
    let mut hardware = Inventory::survey(blob).unwrap_or_else(|why| fail(why));
    // VS-mode's own timer could not preempt an enclave.
    hardware.sstc &= !NESTED;
    let plan = Plan::new(hardware.ram.end, NESTED);
    if hardware.initramfs_end > plan.tree {
        fail("the initramfs is too large for the machine's memory");
    }
    let size = prune_for_host(blob, &plan.host(NESTED), hardware.sstc);
    let size = size.unwrap_or_else(|why| fail(why));
    // SAFETY: the tree is within `blob`, and the plan has as much room for it. They may overlap.
    unsafe { ptr::copy(tree as *const u8, plan.tree as *mut u8, size) };
    (hardware, plan)
}

fn take_keys() -> MonitorKeys {
    // SAFETY: the layout sets a page aside for the handoff, and only this function uses it.
    let handoff = unsafe { memory(HANDOFF..HANDOFF + MonitorKeys::HANDOFF_LEN as u64) };
    let keys = MonitorKeys::from_handoff(handoff).unwrap_or_else(|why| fail(why));
    handoff.fill(0);
    keys
}

fn has_extension(letter: u8) -> bool {
    csr::MISA.read() >> (letter - b'A') & 1 != 0
}
