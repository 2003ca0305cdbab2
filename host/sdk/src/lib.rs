//! Loads, runs and attests RISC-V enclaves.
