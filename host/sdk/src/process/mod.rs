//! A Linux program in an enclave: what it starts with, and the serving of its requests.

mod clocks;
mod files;
mod lines;
mod locks;
mod paths;
mod server;
mod services;
#[cfg(test)]
mod tests;

use std::ffi::{CString, OsStr};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::{env, io};

use ringfort_requests::MAX_STRINGS;
use ringfort_requests::layout::{CHANNEL, DATA, DATA_LEN};
pub use ringfort_requests::{Ending, Fault, Lie};
pub use server::{Interrupted, Server};

use crate::{Enclave, Error, Stop};

/// What a program starts with. None of it is measured.
#[derive(Debug)]
pub struct Invocation {
    /// The program's name, then its arguments.
    pub arguments: Vec<CString>,
    /// Strings of the form `NAME=value`.
    pub environment: Vec<CString>,
    /// Its standard input, output and error.
    pub streams: [Arc<OwnedFd>; 3],
    /// The folder that it starts in, or `None` for the host's current one.
    pub folder: Option<OwnedFd>,
}

impl Invocation {
    /// These arguments, with the host's own environment, streams and folder.
    ///
    /// # Errors
    /// If an argument holds a zero byte, or a stream cannot be copied.
    pub fn inherit(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> io::Result<Self> {
        let arguments = arguments.into_iter().map(|text| CString::new(text.as_ref().as_bytes()));
        let environment = env::vars_os()
            .map(|(name, value)| CString::new([name.as_bytes(), value.as_bytes()].join(&b'=')));
        let copy = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().map(Arc::new);
        Ok(Self {
            arguments: arguments.collect::<Result<_, _>>()?,
            environment: environment.collect::<Result<_, _>>()?,
            streams: [copy(&io::stdin())?, copy(&io::stdout())?, copy(&io::stderr())?],
            folder: None,
        })
    }

    /// Fails if the program has no name, or its strings and their pointers are too long.
    pub(crate) fn check(&self) -> io::Result<()> {
        if self.arguments.is_empty() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the program has no name"));
        }
        let strings = self.arguments.iter().chain(&self.environment);
        let size: usize = strings.map(|text| text.as_bytes_with_nul().len() + 8).sum();
        if size as u64 > MAX_STRINGS {
            return Err(rustix::io::Errno::TOOBIG.into());
        }
        Ok(())
    }
}

/// An enclave that runs Ringfort's runtime, and the files that its program has open.
///
/// Like a child process, the program can use any path that the host's user can. It cannot reach the
/// host's other descriptors or its memory.
#[derive(Debug)]
pub struct Process {
    enclave: Enclave,
    server: Server,
    /// The request that the enclave is waiting for, if a signal interrupted its serving.
    unserved: Option<u32>,
}

impl Process {
    /// Prepares an enclave that has not yet run.
    ///
    /// # Errors
    /// If there is no first argument, the arguments and environment exceed 1 MiB, or memory is
    /// short.
    pub fn new(mut enclave: Enclave, invocation: Invocation) -> Result<Self, Error> {
        let server = Server::new(invocation).map_err(Error::System)?;
        enclave.share(CHANNEL.start, DATA + DATA_LEN)?;
        Ok(Self { enclave, server, unserved: None })
    }

    /// Passes on its standard output and error only in whole lines, which never mix with those of
    /// other processes that do the same. A last line, or one of over 1 MiB, is given a newline.
    #[must_use]
    pub fn with_whole_lines(mut self) -> Self {
        self.server.keep_lines_whole();
        self
    }

    /// The enclave, for reports.
    pub const fn enclave(&self) -> &Enclave {
        &self.enclave
    }

    /// Whether the program has published a name, as a server does.
    pub const fn has_name(&self) -> bool {
        self.enclave.has_name
    }

    /// Runs the program to its end.
    ///
    /// # Errors
    /// If the driver fails, or the program has already ended.
    pub fn wait(mut self) -> Result<Ending, Error> {
        loop {
            if let Some(ending) = self.step()? {
                return Ok(ending);
            }
        }
    }

    /// Runs the program until it ends, one request is served, or a signal's handler has run in this
    /// thread. So a timer can take control back from a program that spins or waits.
    ///
    /// # Errors
    /// As for [`Self::wait`].
    pub fn step(&mut self) -> Result<Option<Ending>, Error> {
        let unserved = self.unserved.take().map(Stop::Yielded);
        Ok(match unserved.map_or_else(|| self.enclave.run(), Ok)? {
            Stop::Yielded(request) => {
                let known = server::request_in(request, self.enclave.channel()?);
                if !known.map_or(Ok(false), |known| self.enclave.serve(known))? {
                    let served = self.server.serve(request, self.enclave.channel()?);
                    self.unserved = served.err().map(|_| request);
                }
                None
            }
            Stop::Interrupted => None,
            Stop::Exited(status) => Some(Ending::decode(status)),
            // The runtime handles every fault of the program's.
            Stop::Faulted(_) => Some(Ending::RuntimeFailed),
            Stop::OutOfMemory => Some(Ending::OutOfMemory),
        })
    }
}
