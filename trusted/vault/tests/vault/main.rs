//! The format, on a disk in memory that can fill up, crash and lie.

mod crashes;
mod disk;
mod reference;
mod tampering;
