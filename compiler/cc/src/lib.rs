//! The wrapper around clang.
