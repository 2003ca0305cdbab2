//! The server, on a host in memory that can fill up, crash and lie.

mod assets;
mod crashes;
mod files;
mod format;
mod reference;
mod rig;
mod trust;
