//! A program that runs in a thread of its own, as a server does.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};

use ringfort_driver::Stopper;

use crate::{Ending, Error, Process};

/// Enough for a thread that serves requests. More would spend the kernel's guarded tables.
pub const THREAD_STACK: usize = 128 << 10;

/// A program that has been started. Dropping it [stops](Self::stop) it.
#[derive(Debug)]
pub struct Running {
    thread: JoinHandle<Result<Ending, Error>>,
    stopper: StopOnDrop,
    /// Gets a message when the program has a name, and is closed when it ends.
    named: Receiver<()>,
    had_name: bool,
}

#[derive(Debug)]
struct StopOnDrop(Stopper);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Process {
    /// Runs the program in a new thread.
    ///
    /// # Errors
    /// If Linux has no thread for it.
    pub fn spawn(mut self) -> Result<Running, Error> {
        let (stopper, (tell, named)) =
            (StopOnDrop(self.enclave().device.stopper()), mpsc::sync_channel(1));
        let serve = move || {
            while !self.has_name() {
                if let Some(ending) = self.step()? {
                    return Ok(ending);
                }
            }
            _ = tell.send(());
            self.wait()
        };
        let thread = thread::Builder::new().stack_size(THREAD_STACK).spawn(serve)?;
        Ok(Running { thread, stopper, named, had_name: false })
    }
}

impl Running {
    /// Waits until the program has published its name, so that it can be found and called. Gives
    /// `false` if it ended without one.
    pub fn await_server(&mut self) -> bool {
        self.had_name = self.had_name || self.named.recv().is_ok();
        self.had_name
    }

    /// Waits until the program ends.
    ///
    /// # Errors
    /// If the driver failed.
    pub fn wait(self) -> Result<Ending, Error> {
        self.thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Destroys the enclave, whatever it is doing, or else says how it had ended by itself. If the
    /// thread is in one of the program's system calls, it stays until that returns.
    ///
    /// # Errors
    /// As for [`Self::wait`].
    pub fn stop(self) -> Result<Option<Ending>, Error> {
        if self.stopper.0.stop() { Ok(None) } else { self.wait().map(Some) }
    }
}
