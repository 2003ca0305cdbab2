//! The CPUs that Ringfort builds programs for, and the parts and tools that each one needs.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ringfort_summaries::Summaries;

use crate::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    X86_64,
    Riscv64,
}

impl Cpu {
    /// From the value of the linker's `-m`.
    pub fn of_emulation(name: &[u8]) -> Option<Self> {
        match name {
            b"elf_x86_64" => Some(Self::X86_64),
            b"elf64lriscv" => Some(Self::Riscv64),
            _ => None,
        }
    }

    /// From `e_machine`, in the header of a little-endian ELF file.
    pub fn of_object(bytes: &[u8]) -> Option<Self> {
        match bytes.get(18..20)? {
            [62, 0] => Some(Self::X86_64),
            [243, 0] => Some(Self::Riscv64),
            _ => None,
        }
    }

    /// What tells clang of it.
    pub fn flag(self) -> Option<&'static str> {
        (self == Self::Riscv64).then_some("--target=riscv64-linux-gnu")
    }

    /// Its version of a tool of binutils.
    pub fn tool(self, name: &str) -> String {
        match self {
            Self::X86_64 => name.into(),
            Self::Riscv64 => format!("riscv64-linux-gnu-{name}"),
        }
    }

    /// Its version of a file in `lib/ringfort`.
    pub fn part(self, tree: &Tree, name: &str) -> Result<PathBuf> {
        match self {
            Self::X86_64 => tree.part(name),
            Self::Riscv64 => tree.part(&format!("riscv/{name}")).context(
                "programs for RISC-V need `cargo xtask install` to be run without --without-vm",
            ),
        }
    }

    pub fn summaries(self, hosted: bool) -> Summaries {
        match self {
            Self::X86_64 => Summaries::built_in(hosted),
            Self::Riscv64 => Summaries::built_in_for_riscv(),
        }
    }
}
