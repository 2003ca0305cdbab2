//! The physical addresses that do not depend on the size of RAM, and the machine's limits.
//!
//! The first 2 MiB of RAM are the first stage's and the monitor's, and the kernel follows them.

use core::ops::Range;

const KIB: u64 = 1 << 10;

/// The start of RAM, where every hart enters the first stage.
pub const RAM: u64 = 0x8000_0000;
/// The device secret, and then the public key of the monitor's signer. They are written into the
/// first stage's image after it is built.
pub const KEYS: Range<u64> = RAM + 8..RAM + 72;
/// The first stage's stack.
pub const BOOT_STACK: Range<u64> = RAM + 256 * KIB..USED;
/// A word that is zero only if RAM holds nothing of an earlier boot. No image covers it.
pub const USED: u64 = RAM + 320 * KIB;
/// Where the first stage leaves the monitor's keys.
pub const HANDOFF: u64 = USED + 4 * KIB;
/// The verified copy of the monitor, and its entry. Its header lies just below.
pub const MONITOR: u64 = RAM + 512 * KIB;
/// The most bytes that the monitor's code and data may have.
pub const MONITOR_BYTES: u64 = 384 * KIB;
/// Where the machine loads the monitor's signed image.
pub const STAGED: u64 = RAM + 1024 * KIB;
/// The monitor's stacks, by hart.
pub const STACKS: u64 = KERNEL - MAX_HARTS as u64 * STACK_BYTES;
/// The size of each.
pub const STACK_BYTES: u64 = 64 * KIB;
/// Where the machine loads the kernel, and its entry.
pub const KERNEL: u64 = RAM + 2048 * KIB;

/// The registers of the device that stops or resets the machine.
pub const FINISHER: Range<u64> = 0x10_0000..0x10_1000;
/// Those of the machine-mode timers and software interrupts.
pub const CLINT: Range<u64> = 0x200_0000..0x201_0000;
/// Those of the interrupt controller.
pub const PLIC: Range<u64> = 0xc00_0000..0xc60_0000;
/// Those of the serial port.
pub const UART: Range<u64> = 0x1000_0000..0x1000_1000;

/// The most harts.
pub const MAX_HARTS: u32 = 8;
/// The least RAM, in bytes.
pub const MIN_RAM: u64 = 128 << 20;
/// The most.
pub const MAX_RAM: u64 = 64 << 30;
/// The most bytes of a device tree.
pub const MAX_TREE: u64 = 64 * KIB;

/// The status with which the machine stops when the firmware refuses to boot, or fails.
pub const FAILED: u16 = 70;
