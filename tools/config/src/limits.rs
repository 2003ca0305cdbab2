//! An enclave's limits, in terms that all the runtimes share.

use ringfort_base::Pages;

/// What a config gives an enclave, or what it should give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Whether pages are added and removed while the enclave runs.
    pub edmm: bool,
    /// The ceiling: Gramine's whole enclave, Occlum's user space, the other runtimes' heap.
    pub memory: Pages,
    /// The part of `memory` that is added at load. Without EDMM, that is all of it.
    pub static_memory: Pages,
    /// The thread slots. Gramine with EDMM builds this many at load, and more on demand.
    pub threads: u32,
    /// The main stack under Gramine and Occlum; each thread's stack under the other runtimes.
    pub stack: Pages,
    /// The room for `brk`, under Gramine and Occlum. An edit leaves it alone if this is `None`.
    pub brk: Option<Pages>,
    /// Whether the enclave learns the address of a page fault, which lazy commit needs.
    /// An edit never turns it off, because a program's own fault handler may rely on it.
    pub exinfo: bool,
    /// Occlum's own heap, as far as it is added at load. An edit leaves it alone if this is `None`.
    pub kernel_heap: Option<Pages>,
}

/// Names a field of [`Limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// [`Limits::edmm`].
    Edmm,
    /// [`Limits::memory`].
    Memory,
    /// [`Limits::static_memory`].
    StaticMemory,
    /// [`Limits::threads`].
    Threads,
    /// [`Limits::stack`].
    Stack,
    /// [`Limits::brk`].
    Brk,
    /// [`Limits::exinfo`].
    Exinfo,
    /// [`Limits::kernel_heap`].
    KernelHeap,
}

impl Quantity {
    /// Every quantity, in the order of the fields.
    pub const ALL: [Self; 8] = [
        Self::Edmm,
        Self::Memory,
        Self::StaticMemory,
        Self::Threads,
        Self::Stack,
        Self::Brk,
        Self::Exinfo,
        Self::KernelHeap,
    ];
}

impl Limits {
    /// An enclave without EDMM that has only the limits which every runtime has.
    pub const fn fixed(memory: Pages, threads: u32, stack: Pages) -> Self {
        Self {
            edmm: false,
            memory,
            static_memory: memory,
            threads,
            stack,
            brk: None,
            exinfo: false,
            kernel_heap: None,
        }
    }

    /// Sets one field from a number of bytes, a count, or a flag in bit 0.
    pub(crate) fn set(&mut self, quantity: Quantity, number: u64) {
        let size = Pages::holding(number);
        match quantity {
            Quantity::Edmm => self.edmm = number & 1 == 1,
            Quantity::Memory => self.memory = size,
            Quantity::StaticMemory => self.static_memory = size,
            Quantity::Threads => self.threads = number.try_into().unwrap_or(u32::MAX),
            Quantity::Stack => self.stack = size,
            Quantity::Brk => self.brk = Some(size),
            Quantity::Exinfo => self.exinfo = number & 1 == 1,
            Quantity::KernelHeap => self.kernel_heap = Some(size),
        }
    }
}

/// What a config decides about EDMM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edmm {
    /// The file turns it on.
    On,
    /// The file leaves it off, or the runtime has none.
    Off,
    /// The template has it on one side of a condition and not on the other.
    Conditional,
    /// The build decides: with a variable, a parent template, or Occlum's `ENABLE_EDMM`.
    Build,
}

/// What a config gives on one side of its conditions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    /// When it applies, in words that can follow "when". Empty if the config has no other variant.
    pub condition: String,
    /// The limits, with the runtime's defaults in place of those that are unknown.
    pub limits: Limits,
    /// The quantities that come from outside the file, or whose values the runtime would refuse.
    pub unknown: Vec<Quantity>,
    /// The key that decides each quantity. Without EDMM, for example, the Intel SDK's ceiling is
    /// `HeapInitSize` if the file has one.
    pub sources: Vec<Source>,
}

/// The key that decides a quantity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    /// The quantity.
    pub quantity: Quantity,
    /// The key, as the runtime spells it.
    pub key: &'static str,
    /// Its line, unless the file leaves it out.
    pub line: Option<usize>,
}
