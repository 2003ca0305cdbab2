//! The programs inside the virtual machine.
