//! What the model counts. Nothing here depends on a price.

use std::ops::{AddAssign, Mul};

/// A way to keep memory fresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// The Mountable Merkle Tree.
    Mmt,
    /// SGX's tree.
    Sgx,
    /// VAULT.
    Vault,
}

impl Scheme {
    /// In the order of every result.
    pub const ALL: [Self; 3] = [Self::Mmt, Self::Sgx, Self::Vault];

    /// Its name for scripts.
    pub fn name(self) -> &'static str {
        ["mmt", "sgx", "vault"][self as usize]
    }

    /// Its name for people.
    pub fn title(self) -> &'static str {
        ["Mountable tree", "SGX's tree", "VAULT"][self as usize]
    }
}

/// How much memory SGX's tree and VAULT cover. The mountable tree is the same in both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// 128 MiB, and the rest is paged.
    Paper,
    /// All of it.
    FullSize,
}

impl Setting {
    /// In the order in which they are shown.
    pub const ALL: [Self; 2] = [Self::Paper, Self::FullSize];

    /// What it is, for people.
    pub fn title(self) -> &'static str {
        match self {
            Self::Paper => {
                "The paper's setting: equal storage on the chip, and paging past 128 MiB"
            }
            Self::FullSize => "Full-size trees: 512 GiB each, with equal metadata caches",
        }
    }
}

/// A way to keep the host out of secure pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Translation {
    /// Sv39 with guarded tables. The walker's check reads nothing.
    Guarded,
    /// Sv39 over a G-stage table with leaves of 2 MiB.
    TwoStageHuge,
    /// The same with leaves of 4 KiB, as around secure pages.
    TwoStage,
}

impl Translation {
    /// In the order of every result.
    pub const ALL: [Self; 3] = [Self::Guarded, Self::TwoStageHuge, Self::TwoStage];

    /// Its name for scripts.
    pub fn name(self) -> &'static str {
        ["guarded", "two-stage-2m", "two-stage-4k"][self as usize]
    }

    /// Its name for people.
    pub fn title(self) -> &'static str {
        ["Guarded tables", "Two stages, 2 MiB", "Two stages, 4 KiB"][self as usize]
    }
}

/// The work of a memory controller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Lines or tags read.
    pub reads: u64,
    /// Lines or tags written.
    pub writes: u64,
    /// Tags computed: one for each line that is checked or stored.
    pub hashes: u64,
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.reads += other.reads;
        self.writes += other.writes;
        self.hashes += other.hashes;
    }
}

impl Mul<u64> for Traffic {
    type Output = Self;

    fn mul(self, times: u64) -> Self {
        Self { reads: self.reads * times, writes: self.writes * times, hashes: self.hashes * times }
    }
}

/// What a scheme adds to unprotected memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// For counters and the nodes above them.
    pub nodes: Traffic,
    /// For the tags of data.
    pub tags: Traffic,
    /// For sealing a node's other children again when a counter is full.
    pub resealing: Traffic,
    /// For the root tree.
    pub mounting: Traffic,
    /// Counters that were full.
    pub overflows: u64,
    /// Roots brought into the mount table.
    pub mounts: u64,
    /// Pages moved out of protected memory to make room.
    pub swaps: u64,
}

/// What a kind of translation reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WalkTally {
    /// Entries of tables.
    pub entries: u64,
    /// Those that the walker's cache did not have.
    pub reads: u64,
}

/// All that a run did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Over all threads.
    pub instructions: u64,
    /// Lines of data or code that missed a core's cache.
    pub reads: u64,
    /// Lines that a core wrote back.
    pub writes: u64,
    /// Misses of a TLB.
    pub walks: u64,
    pub(crate) tallies: [[Tally; 3]; 2],
    pub(crate) walk_tallies: [WalkTally; 3],
}

impl Counts {
    /// What a scheme added.
    pub fn tally(&self, setting: Setting, scheme: Scheme) -> Tally {
        self.tallies[setting as usize][scheme as usize]
    }

    /// What a kind of translation read.
    pub fn walk_tally(&self, translation: Translation) -> WalkTally {
        self.walk_tallies[translation as usize]
    }
}
