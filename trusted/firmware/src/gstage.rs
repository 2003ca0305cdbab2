//! The image of the monitor that runs the host under a G-stage. Being an image of its own, it has its
//! own measurement, by which a report says how the host is confined.

#![no_std]
#![no_main]

mod image;

const GUARDED: bool = true;
const NESTED: bool = true;
