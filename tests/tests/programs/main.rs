//! Other people's programs, and random ones, behave in `paged` as they do in plain memory.
//!
//! Each test also reads the store's statistics, so that it cannot pass with nothing in the store.

mod csmith;
mod database;
mod lua;
mod memcached;
mod redis;
mod sqlite;
mod suite;
mod support;
mod zlib;
