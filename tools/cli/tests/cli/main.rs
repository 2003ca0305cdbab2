//! The `ringfort` command, run as a user runs it, on real programs.

mod bad_input;
mod browser;
mod configs;
mod costs;
mod doctor;
mod files;
mod libraries;
mod record;
mod replay;
mod report;
mod riscv;
mod run;
mod support;
mod tree;
mod troubles;
mod tune;
mod verify;
