//! The tree engine: its primitives, a run beside its reference, attacks, and bad requests.

mod attacks;
mod bugs;
mod layout;
mod lockstep;
mod pair;
mod primitives;
mod refusals;
mod workload;
