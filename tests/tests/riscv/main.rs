//! Enclaves on RISC-V, in the virtual machine. Whatever boots Linux is one of the long tests.

mod harness;
mod programs;
mod vm;
