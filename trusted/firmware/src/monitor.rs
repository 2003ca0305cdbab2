//! The monitor's image.

#![no_std]
#![no_main]

mod image;

const GUARDED: bool = true;
