//! The machine-mode firmware around the monitor.

#![no_std]
