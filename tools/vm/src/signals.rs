//! Leaves signals to one thread, which can then put them off.

use std::io;
use std::thread::{self, JoinHandle};

use nix::sys::signal::{SigSet, SigmaskHow};

/// Does `work` to its end before any signal that came meanwhile takes effect.
pub fn undisturbed<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let result = work();
    before.thread_set_mask()?;
    Ok(result)
}

/// Starts a thread that takes no signal. Nor can a terminal stop the process for its sake.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    undisturbed(|| thread::Builder::new().spawn(work))?
}
