//! Each block of `hw/rtl` under Verilator, beside its reference.

mod cache;
mod engine;
mod harness;
mod support;
mod synthesis;
mod walker;
