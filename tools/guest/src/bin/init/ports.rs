//! The job's standard streams, and what moves bytes between them and the line.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::mpsc;

use anyhow::Result;
use ringfort_guest::{CHUNK, Outward, Port, Stream, paths};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

use crate::line::Line;

/// One chunk travels while the job reads another.
const WINDOW: usize = 2;
const END_OF_TEXT: u8 = 4;

/// The two ends of a stream.
pub struct Ends {
    pub ours: File,
    pub theirs: OwnedFd,
}

pub fn input(port: Port) -> Result<Ends> {
    match port {
        Port::Pipe => io::pipe().map(|(theirs, ours)| Ends::new(ours, theirs)).map_err(Into::into),
        Port::Terminal => terminal(),
    }
}

pub fn output(port: Port) -> Result<Ends> {
    match port {
        Port::Pipe => io::pipe().map(|(ours, theirs)| Ends::new(ours, theirs)).map_err(Into::into),
        Port::Terminal => terminal(),
    }
}

impl Ends {
    fn new(ours: impl Into<OwnedFd>, theirs: impl Into<OwnedFd>) -> Self {
        Self { ours: ours.into().into(), theirs: theirs.into() }
    }
}

/// It works by lines, for only then can it pass on an end of input and be read again afterwards.
fn terminal() -> Result<Ends> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = pty::openpt(flags)?;
    pty::unlockpt(&ours)?;
    let theirs = pty::ioctl_tiocgptpeer(&ours, flags)?;
    let mut modes = tcgetattr(&theirs)?;
    modes.make_raw();
    modes.local_modes |= LocalModes::ICANON;
    modes.special_codes[SpecialCodeIndex::VERASE] = 0;
    modes.special_codes[SpecialCodeIndex::VKILL] = 0;
    tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    Ok(Ends::new(ours, theirs))
}

/// Asks for input no faster than the job reads it. It stops when either side has had enough.
pub fn feed(mut to: File, port: Port, chunks: &mpsc::Receiver<Vec<u8>>, line: &Line) -> Result<()> {
    if let Ok(mut early) = File::open(paths::INPUT) {
        fs::remove_file(paths::INPUT)?;
        if io::copy(&mut early, &mut to).is_err() {
            return Ok(());
        }
    }
    (0..WINDOW).try_for_each(|_| line.send(&Outward::Hungry))?;
    for mut chunk in chunks {
        match port {
            Port::Pipe if chunk.is_empty() => break,
            // The real terminal gives anything but a whole line only when Ctrl-D is typed.
            Port::Terminal if !chunk.ends_with(b"\n") => chunk.push(END_OF_TEXT),
            _ => {}
        }
        if to.write_all(&chunk).is_err() {
            break;
        }
        line.send(&Outward::Hungry)?;
    }
    Ok(())
}

/// Sends all that is written to a stream, until its last writer has gone.
pub fn drain(mut from: File, stream: Stream, line: &Line) -> Result<()> {
    let mut chunk = vec![0; CHUNK];
    // A terminal says that with an error.
    while let Ok(len @ 1..) = from.read(&mut chunk) {
        line.send(&Outward::Output(stream, &chunk[..len]))?;
    }
    Ok(())
}
