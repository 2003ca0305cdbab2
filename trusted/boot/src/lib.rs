//! The first stage of a RISC-V boot.

#![no_std]
