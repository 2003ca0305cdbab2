//! The library that instrumented programs call.

#![no_std]
