//! The runtime inside a RISC-V enclave.

#![no_std]
