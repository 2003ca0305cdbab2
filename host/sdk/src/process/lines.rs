//! Output that leaves only in whole lines, so that many programs can share one stream.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{self, Errno, Result};

/// The most that is held back. A longer line is broken.
const LONGEST: usize = 1 << 20;

/// Linux keeps only short writes whole. One lock serves all streams, as two may be the same pipe.
static WRITING: Mutex<()> = Mutex::new(());

/// A stream, and the line that its program has begun. Dropping it ends that line.
#[derive(Debug)]
pub struct Lines {
    stream: Arc<OwnedFd>,
    begun: Vec<u8>,
}

impl Lines {
    pub const fn new(stream: Arc<OwnedFd>) -> Self {
        Self { stream, begun: Vec::new() }
    }

    pub fn is_for(&self, file: &Arc<OwnedFd>) -> bool {
        Arc::ptr_eq(&self.stream, file)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let (lines, rest) = bytes.split_at(whole);
        if !lines.is_empty() {
            self.send(lines)?;
        }
        self.begun.extend_from_slice(rest);
        if self.begun.len() > LONGEST { self.send(b"\n") } else { Ok(()) }
    }

    fn send(&mut self, end: &[u8]) -> Result<()> {
        let begun = std::mem::take(&mut self.begun);
        let _turn = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        [&begun, end].into_iter().try_for_each(|bytes| write_all(self.stream.as_fd(), bytes))
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        if !self.begun.is_empty() {
            _ = self.send(b"\n");
        }
    }
}

/// It waits even if some program has made the stream non-blocking.
fn write_all(stream: BorrowedFd, mut bytes: &[u8]) -> Result<()> {
    while !bytes.is_empty() {
        match io::retry_on_intr(|| io::write(stream, bytes)) {
            Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None),
            written => bytes = &bytes[written?..],
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_stay_whole_up_to_the_limit_and_the_last_is_ended() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let stream = Arc::new(OwnedFd::from(file.reopen().unwrap()));
        let mut programs = [(); 2].map(|()| Lines::new(Arc::clone(&stream)));
        let long = "x".repeat(LONGEST);
        for (program, text) in
            [(0, "a"), (1, "b\nc"), (0, "d\ne\n"), (0, &long), (1, "\nf"), (0, "x")]
        {
            programs[program].write(text.as_bytes()).unwrap();
        }
        drop(programs);
        assert!(std::fs::read_to_string(file).unwrap() == format!("b\nad\ne\nc\n{long}x\nf\n"));
    }
}
