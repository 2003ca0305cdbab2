//! What a RISC-V enclave asks of its host.

#![no_std]
