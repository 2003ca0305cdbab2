//! Ends the program with a message, without allocating.

use core::fmt::{self, Write};

use crate::system;

/// Ends a running program. No handler of its own can carry on.
macro_rules! stop {
    ($($message:tt)*) => { $crate::stop::with(format_args!($($message)*)) };
}

/// Declines to start the program.
macro_rules! refuse {
    ($($message:tt)*) => {
        $crate::system::refuse($crate::stop::Line::new(format_args!($($message)*)).bytes())
    };
}

pub(crate) use {refuse, stop};

#[cold]
pub fn with(message: fmt::Arguments<'_>) -> ! {
    #[cfg(test)]
    assert!(std::thread::panicking(), "{message}");
    system::stop(Line::new(message).bytes())
}

/// `ringfort: `, as much of a message as fits, and a line break.
pub struct Line {
    bytes: [u8; 1024],
    length: usize,
}

impl Line {
    pub fn new(message: fmt::Arguments<'_>) -> Self {
        let mut line = Self { bytes: [b'\n'; _], length: 0 };
        _ = write!(line, "ringfort: {message}");
        line
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..=self.length]
    }
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(self.bytes.len() - 1 - self.length);
        self.bytes[self.length..][..fits].copy_from_slice(&text.as_bytes()[..fits]);
        self.length += fits;
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// Bytes that should be text, made fit for one line of a terminal.
pub struct Text<'a>(pub &'a [u8]);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars() {
                if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }?;
            }
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

/// The same, cut short enough to leave room for the rest of a message.
pub struct Excerpt<'a>(pub &'a [u8]);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, cut) = self.0.split_at(self.0.len().min(128));
        write!(f, "{}{}", Text(shown), if cut.is_empty() { "" } else { "..." })
    }
}

#[cfg(all(feature = "standalone", not(test)))]
#[panic_handler]
fn panic(panic: &core::panic::PanicInfo<'_>) -> ! {
    stop!("internal error: {panic}")
}
