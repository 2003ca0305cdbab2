//! `--server`: programs that start in order before the main one, and are stopped after it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ringfort_host::{Enclave, Ending, Invocation, Process, Program, Running, Runtime};

use crate::copies;

pub struct Server {
    pub command: Vec<OsString>,
    pub file: Option<PathBuf>,
    pub manifest: Option<PathBuf>,
}

impl Server {
    pub fn new(name: OsString) -> Self {
        Self { command: vec![name], file: None, manifest: None }
    }

    fn start(&self, runtime: &Runtime, program: &Program) -> Result<Running> {
        let enclave = match &self.manifest {
            Some(manifest) => copies::template(runtime, program, Some(manifest), None)?.fork()?,
            None => Enclave::create(runtime, program, None)?,
        };
        let mut invocation = Invocation::inherit(&self.command)?;
        invocation.streams[0] = Arc::new(File::open("/dev/null")?.into());
        let mut running = Process::new(enclave, invocation)?.with_whole_lines().spawn()?;
        if !running.await_server() {
            bail!("it ended before it had a name: {}", running.wait()?);
        }
        Ok(running)
    }
}

pub struct Started<'a>(Vec<(&'a Server, Running)>);

/// Each has its name before the next starts. None starts unless all are programs.
pub fn start<'a>(servers: &'a [Server], runtime: &Runtime) -> Result<Started<'a>> {
    let read = |server: &Server| crate::program(&server.command[0], server.file.as_deref());
    let programs = servers.iter().map(read).collect::<Result<Vec<_>>>()?;
    let start = |(server, program): (&'a Server, Program)| {
        let what = || format!("cannot start the server {}", server.command[0].display());
        Ok((server, server.start(runtime, &program).with_context(what)?))
    };
    servers.iter().zip(programs).map(start).collect::<Result<_>>().map(Started)
}

impl Started<'_> {
    /// Says which had failed by themselves. The last goes first, as it may be calling the others.
    pub fn stop(self) -> Result<()> {
        for (server, running) in self.0.into_iter().rev() {
            if let Some(ending) = running.stop()?.filter(|&ending| ending != Ending::Exited(0)) {
                let name = server.command[0].display();
                _ = writeln!(io::stderr(), "{name}: the server ended: {ending}");
            }
        }
        Ok(())
    }
}
