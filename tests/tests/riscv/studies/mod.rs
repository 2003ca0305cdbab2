//! The case studies in `examples`, each beside a reference that shares nothing with it.

mod mapreduce;
mod pipeline;
mod tls;
