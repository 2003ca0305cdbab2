//! Turns programs into the pages of a RISC-V enclave.
