//! The image of the monitor that guards the host's page tables.

#![no_std]
#![no_main]

mod image;

const GUARDED: bool = true;
const NESTED: bool = false;
