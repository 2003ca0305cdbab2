//! Real programs, recorded from end to end.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod family;
mod launch;
mod limits;
mod memory;
mod stop;
mod support;
mod working_set;
