//! The store interface, its building blocks and `paged`.

#![no_std]
