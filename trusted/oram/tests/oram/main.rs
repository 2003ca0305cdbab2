//! Both algorithms, on every set of vector instructions that this CPU has.

mod leaves;
mod model;
mod reference;
mod rig;
mod stash;
#[expect(unsafe_code, reason = "steps through a child process")]
mod trace;
