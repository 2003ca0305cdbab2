//! Enclaves on RISC-V, in the virtual machine. Whatever boots Linux is one of the long tests.

mod driver;
mod fork;
mod gstage;
mod harness;
mod isolation;
mod kernel;
mod programs;
mod services;
mod storage;
mod stores;
mod studies;
mod vm;
