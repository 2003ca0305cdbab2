//! A user's program.

use ringfort_attest::Measurement;
use ringfort_base::Perm;
use ringfort_requests::Manifest;
use ringfort_requests::layout::{MANIFEST, SEGMENTS};

use crate::elf::Elf;
use crate::pages::{self, PAGE, Run};
use crate::{NotAProgram, Page, binding};

/// A static program for Linux on 64-bit RISC-V, as it will lie in an enclave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    runs: Vec<Run>,
    entry: u64,
    is_bound: bool,
}

impl Program {
    /// Reads an ELF file, which may be position-independent.
    ///
    /// # Errors
    ///
    /// The reason why it cannot run in an enclave.
    pub fn parse(file: &[u8]) -> Result<Self, NotAProgram> {
        let (file, storage) = binding::split(file)?;
        let elf = Elf::parse(file, &SEGMENTS)?;
        let mut manifest = Manifest::default();
        manifest.storage = storage;
        manifest.headers = elf.headers;
        manifest.header_count = elf.header_count;
        manifest.executable_stack = elf.executable_stack;
        let mut runs = Vec::new();
        for load in &elf.loads {
            manifest.push(load.segment).ok_or(NotAProgram::TooManySegments)?;
            runs.extend(load.run(load.segment.loaded));
        }
        let mut contents: Vec<_> = manifest.to_words().map(u64::to_le_bytes).concat();
        contents.resize(PAGE, 0);
        runs.push(Run { address: MANIFEST, perm: Perm::READ, contents });
        Ok(Self { runs, entry: elf.entry, is_bound: storage.is_some() })
    }

    /// The pages to add, by rising address. The last is the manifest, which also stands for the
    /// pages of zeros that the runtime adds when they are used.
    pub fn pages(&self) -> impl Iterator<Item = Page<'_>> {
        pages::of(&self.runs)
    }

    /// Whether its files go to a storage server.
    pub const fn is_bound(&self) -> bool {
        self.is_bound
    }

    /// The address of its first instruction.
    pub const fn entry(&self) -> u64 {
        self.entry
    }

    /// What the monitor will measure.
    pub fn measure(&self) -> Measurement {
        pages::measure(&self.runs, self.entry)
    }
}
