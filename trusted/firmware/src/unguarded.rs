//! The monitor with its guard off, on which tests show attacks succeeding. It protects nothing.

#![no_std]
#![no_main]

mod image;

const GUARDED: bool = false;
const NESTED: bool = false;
