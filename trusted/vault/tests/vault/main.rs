//! The format, on a disk in memory that can fill up, crash and lie.

mod crashes;
mod disk;
mod failures;
mod reference;
mod samples;
mod tampering;
