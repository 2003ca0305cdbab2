//! The Redis workload: a private server, loaded and queried as YCSB does, and then left idle.
//!
//! The client is a thread of this process, so it is neither recorded nor charged to the server.

mod table;
mod ycsb;

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use redis::{Client, Connection, InfoDict};

use crate::program::Launch;
use crate::{Scale, cpu};

/// Long enough to see whether a page manager gives back what it has kept.
const IDLE_MILLISECONDS: usize = 12_000;
/// How long the server may take to start, or to answer.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);

/// Launches `server` and drives it to its end. Also returns the CPU time that the client took.
pub fn serve<T>(server: &[OsString], scale: Scale, launch: Launch<T>) -> Result<(T, Duration)> {
    let scratch = tempfile::tempdir()?;
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    let mut command = server.to_vec();
    command.extend(["--bind", "127.0.0.1", "--port", &port.to_string()].map(OsString::from));
    command.extend(["--save", "", "--loglevel", "warning", "--dir"].map(OsString::from));
    command.push(scratch.path().into());

    let (started, start) = mpsc::channel();
    let ended = &AtomicBool::new(false);
    thread::scope(|scope| {
        let client = scope.spawn(move || {
            let server = Server { port, process: start.recv()?, ended };
            server.drive(scale).inspect_err(|_| server.kill())?;
            cpu::thread()
        });
        let launched = launch(&command, started);
        ended.store(true, Ordering::Relaxed);
        match (launched, client.join().unwrap_or_else(|panic| panic::resume_unwind(panic))) {
            (Ok(result), Ok(client_time)) => Ok((result, client_time)),
            // Either may have caused the other.
            (Err(server), Err(client)) => {
                Err(server.context(format!("client: {client:#}; server")))
            }
            (Err(error), _) | (_, Err(error)) => Err(error),
        }
    })
}

/// The client's view of the server.
struct Server<'a> {
    port: u16,
    process: u32,
    ended: &'a AtomicBool,
}

impl Server<'_> {
    fn drive(&self, scale: Scale) -> Result<()> {
        let mut connection = self.connect()?;
        ycsb::run(&mut connection, scale)?;
        self.idle(Duration::from_millis(scale.of(IDLE_MILLISECONDS) as u64));
        // The server hangs up instead of answering. Its exit status says how it went.
        Ok(connection.send_packed_command(&redis::cmd("SHUTDOWN").get_packed_command())?)
    }

    fn connect(&self) -> Result<Connection> {
        let client = Client::open(("127.0.0.1", self.port))?;
        let deadline = Instant::now() + PATIENCE;
        let mut connection = loop {
            match client.get_connection_with_timeout(PATIENCE) {
                Err(_) if self.is_running() && Instant::now() < deadline => thread::sleep(POLL),
                result => break result.context("cannot connect")?,
            }
        };
        connection.set_read_timeout(Some(PATIENCE))?;

        // The port was free a moment before the server started, which does not make it ours.
        let info: InfoDict = redis::cmd("INFO").arg("server").query(&mut connection)?;
        ensure!(info.get("process_id") == Some(self.process), "another server took the port");
        Ok(connection)
    }

    fn idle(&self, time: Duration) {
        let deadline = Instant::now() + time;
        while self.is_running() && Instant::now() < deadline {
            thread::sleep(POLL);
        }
    }

    /// Ends a server that would otherwise wait for ever for a client that has failed.
    fn kill(&self) {
        if self.is_running() {
            // This can only fail if the server has just ended by itself.
            let _ = kill(Pid::from_raw(self.process.cast_signed()), Signal::SIGKILL);
        }
    }

    fn is_running(&self) -> bool {
        !self.ended.load(Ordering::Relaxed)
    }
}
