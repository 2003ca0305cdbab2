//! The walker with the check of the Guarded Page Table.

mod random;
mod rules;
