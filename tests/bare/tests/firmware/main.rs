//! The real firmware under QEMU, with the bare host as its kernel.

mod boot;
mod harness;
mod host;
mod nested;
