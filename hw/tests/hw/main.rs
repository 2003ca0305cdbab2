//! Each block of `hw/rtl` under Verilator, beside its reference.

mod engine;
mod harness;
