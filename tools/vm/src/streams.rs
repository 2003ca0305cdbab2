//! A job's standard streams on this side.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::thread;
use std::time::{Duration, Instant};

use ringfort_guest::{Order, Port};

/// How long the boot waits for input to start, and then for each byte that has come. The serial
/// line would take several times as long.
const FIRST_WAIT: Duration = Duration::from_millis(40);
const WAIT_PER_BYTE: Duration = Duration::from_micros(4);
/// The longest silence of an input that is still waited for.
const PAUSE: Duration = Duration::from_millis(300);

/// Where a job's input comes from, and where its outputs go.
#[derive(Debug)]
pub struct Streams {
    /// Standard input. It is read ahead of the job, by at most a sixteenth of the memory.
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

    /// Takes up to `limit` bytes of input, for as long as they come quickly. The serial line is
    /// slowest in that direction, and these can go in the initramfs instead.
    pub(crate) fn early_input(&self, limit: u64) -> Vec<u8> {
        let (mut bytes, start) = (Vec::new(), Instant::now());
        let can_grow = self.input.metadata().is_ok_and(|it| !it.is_file());
        let mut last = start;
        while !self.input.is_terminal()
            && let Ok(ready) = rustix::io::ioctl_fionread(&self.input)
            && let room @ 1.. = limit - bytes.len() as u64
        {
            let is_quick = start.elapsed() < FIRST_WAIT + WAIT_PER_BYTE * bytes.len() as u32;
            match (&self.input).take(ready.min(room)).read_to_end(&mut bytes) {
                Ok(1..) if is_quick => last = Instant::now(),
                Ok(0) if is_quick && can_grow && last.elapsed() < PAUSE => {
                    thread::sleep(Duration::from_micros(200));
                }
                _ => break,
            }
        }
        bytes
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
