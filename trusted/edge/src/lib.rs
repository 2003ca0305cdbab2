//! Carries store pointers into uninstrumented code.

#![no_std]
