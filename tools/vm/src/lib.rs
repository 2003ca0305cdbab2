//! Boots the RISC-V virtual machine.
