//! Builds and runs programs with an installed compiler.
