//! This end of the serial line.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use ringfort_guest::wire::{self, Received, Receiver};
use ringfort_guest::{Inward, Outward};
use rustix::fs::{Mode, OFlags};
use rustix::termios::{ControlModes, OptionalActions, tcgetattr, tcsetattr};

pub struct Line {
    port: File,
    /// Held while a frame is written.
    turn: Mutex<()>,
}

impl Line {
    pub fn open() -> Result<Self> {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let port =
            rustix::fs::open("/dev/ttyS0", flags, Mode::empty()).context("no serial port")?;
        let mut modes = tcgetattr(&port)?;
        modes.make_raw();
        modes.control_modes |= ControlModes::CLOCAL;
        // Bytes move as fast as they are taken. The rate only sets how long the last few wait.
        modes.set_speed(230_400)?;
        tcsetattr(&port, OptionalActions::Now, &modes)?;
        // QEMU gives the port as many bytes at once as raise an interrupt.
        fs::write("/sys/class/tty/ttyS0/rx_trig_bytes", "14")?;
        Ok(Self { port: port.into(), turn: Mutex::new(()) })
    }

    /// Waits while the other side is not reading.
    pub fn send(&self, message: &Outward) -> io::Result<()> {
        let frame = wire::frame(message);
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        (&self.port).write_all(&frame)
    }

    /// Hands on each message that comes. Linux drops what is left unread, so `take` must not wait.
    pub fn listen(&self, mut take: impl FnMut(Inward)) -> Result<()> {
        let mut receiver = Receiver::default();
        for byte in BufReader::new(&self.port).bytes() {
            if let Received::Frame(frame) = receiver.push(byte?)? {
                take(frame.message()?);
            }
        }
        Ok(())
    }
}
