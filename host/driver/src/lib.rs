//! The calls of the Linux driver for RISC-V enclaves.
