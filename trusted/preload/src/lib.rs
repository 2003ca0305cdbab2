//! `libringfort-preload.so`: serves a program's anonymous mappings and its `malloc` from a
//! [`ringfort_pages::Cache`], so that the runtime below adds and removes fewer pages.
//!
//! ```text
//! malloc ─▶ heap::local ─▶ heap::slab ─┐
//!                                      ├─▶ pages ─▶ runtime ─▶ glibc's syscall()
//! mmap, munmap, … ─▶ calls, remap ─────┘
//! ```
//!
//! No lock is taken while another is held, except around `fork`. The lock of `pages` is held with
//! signals blocked, so that a handler may map and unmap, as it may on Linux.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod calls;
mod counters;
pub mod exports;
mod heap;
mod lock;
mod next;
mod pages;
mod process;
mod remap;
mod runtime;
mod table;
mod text;
mod units;
