//! What the monitor needs of the hardware. The firmware implements it, and so does the tests'
//! machine.

use ringfort_mmu::PAGE_SIZE;

use crate::sv39::WORD;
use crate::{Hardware, PmpEntry};

/// A physical page number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame(pub u64);

impl Frame {
    /// The frame that holds a physical address.
    #[inline]
    pub const fn containing(address: u64) -> Self {
        Self(address / PAGE_SIZE)
    }

    /// The address of its first byte.
    #[inline]
    pub const fn address(self) -> u64 {
        self.0 * PAGE_SIZE
    }
}

/// `f0` to `f31`, and then `fcsr`.
pub type Float = [u64; 33];

/// Who a hart returns to from machine mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum World {
    /// The host, with its own delegation and status, and with `mstatus.TVM` set unless nested.
    Host,
    /// An enclave: user mode, no trap or interrupt delegated, floating point on, vectors off, and
    /// nothing of the host's in the fields of `mstatus` and `senvcfg` that govern user mode.
    Enclave,
}

/// The hart that the monitor is running on.
///
/// The monitor passes only addresses in RAM that it has checked, and aligns words. Other harts may
/// use the same memory at the same time, so no access may assume that it is alone.
pub trait Platform {
    /// False only in the test build that shows attacks succeeding, and that gives the baseline for
    /// the guard's cost. It removes every check on the host's access to memory.
    const GUARDED: bool = true;

    /// Whether the host runs in VS-mode, under the G-stage whose root starts the table area's root
    /// part. Otherwise its own tables are guarded. The answer never changes.
    fn is_nested(&self) -> bool;

    /// The tree engine, the walker check and the cache's locks, if the machine has them. Addresses
    /// and frames may then have [`PLAIN`](crate::PLAIN). The answer never changes.
    fn hardware(&self) -> Option<&dyn Hardware>;

    /// This hart's number, below [`MAX_HARTS`](crate::MAX_HARTS).
    fn hart(&self) -> u32;

    /// Loads a word.
    fn load(&self, address: u64) -> u64;

    /// Stores a word.
    fn store(&self, address: u64, value: u64);

    /// Loads a run of words from one page.
    #[inline]
    fn load_all(&self, address: u64, words: &mut [u64]) {
        for (index, word) in words.iter_mut().enumerate() {
            *word = self.load(word_at(address, index));
        }
    }

    /// Stores a run of words in one page.
    #[inline]
    fn store_all(&self, address: u64, words: &[u64]) {
        for (index, &word) in words.iter().enumerate() {
            self.store(word_at(address, index), word);
        }
    }

    /// Exchanges a word atomically, with acquire and release ordering.
    fn swap(&self, address: u64, value: u64) -> u64;

    /// Zeroes a page.
    fn wipe(&self, frame: Frame);

    /// Copies a page that nothing is changing. It reads each line whole before it writes any of it.
    fn copy(&self, from: Frame, to: Frame) {
        let mut words = [0; 16];
        for offset in (0..PAGE_SIZE).step_by(size_of_val(&words)) {
            self.load_all(from.address() | offset, &mut words);
            self.store_all(to.address() | offset, &words);
        }
    }

    /// Programs this hart's PMP from entry 0 on, turns the other entries off, and fences.
    fn protect(&self, entries: &[PmpEntry]);

    /// Writes `satp`, without a fence.
    fn set_satp(&self, satp: u64);

    /// Arranges the return to `world`, and drops any load reservation. For an enclave, it also
    /// executes `fence.i`. One enclave may follow another.
    fn switch(&self, world: World);

    /// Exchanges the floating-point registers with `state`, whatever `mstatus.FS` says.
    fn swap_float(&self, state: &mut Float);

    /// Stores the floating-point registers of an enclave at `save`, and loads another's from `load`.
    fn switch_float(&self, save: u64, load: u64);

    /// Drops all of this hart's translations, the global ones too.
    fn flush(&self);

    /// Flushes every hart, at both stages, and returns when all have done so. While it waits, it
    /// serves the shootdowns of others. The monitor holds no lock when it calls this.
    fn shoot_down(&self);

    /// 64 bits of full entropy, from a source that only machine mode can read.
    fn random(&self) -> u64;
}

/// A run stays in its page, so this cannot wrap, and a check would double the cost of a switch.
#[inline]
fn word_at(address: u64, index: usize) -> u64 {
    address.wrapping_add((index as u64).wrapping_mul(WORD))
}
