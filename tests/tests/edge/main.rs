//! The edge of the instrumented code: libraries do with store pointers what they do with plain ones.

mod fortify;
mod libc;
mod summaries;

const HEAP: &str = "-fringfort-heap=paged";
