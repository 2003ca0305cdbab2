//! A job's standard streams on this side.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

use ringfort_guest::{Order, Port};

/// Where a job's input comes from, and where its outputs go.
#[derive(Debug)]
pub struct Streams {
    /// Standard input. It is read ahead of the job, by at most 128 KiB.
    pub input: File,
    /// Standard output.
    pub output: File,
    /// Standard error.
    pub errors: File,
}

impl Streams {
    /// Those of this process.
    ///
    /// # Errors
    ///
    /// If it can open no more files.
    pub fn inherit() -> io::Result<Self> {
        let own = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().map(File::from);
        Ok(Self {
            input: own(&io::stdin())?,
            output: own(&io::stdout())?,
            errors: own(&io::stderr())?,
        })
    }

    /// Asks for streams in the guest that behave like these.
    pub(crate) fn describe(&self, order: &mut Order) -> io::Result<()> {
        let port = |file: &File| if file.is_terminal() { Port::Terminal } else { Port::Pipe };
        let identity = |file: &File| file.metadata().map(|it| (it.dev(), it.ino()));
        let are_apart = identity(&self.output)? != identity(&self.errors)?;
        (order.input, order.output) = (port(&self.input), port(&self.output));
        order.errors = are_apart.then(|| port(&self.errors));
        Ok(())
    }
}
