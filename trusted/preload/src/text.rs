//! Lines of text, made and written without an allocator.

use core::fmt::{self, Write};

use crate::runtime;

/// One line. What does not fit is left off.
pub struct Line {
    bytes: [u8; 512],
    len: usize,
}

impl Line {
    pub fn new(text: fmt::Arguments<'_>) -> Self {
        let mut line = Self { bytes: [b'\n'; 512], len: 0 };
        _ = line.write_fmt(text);
        line
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..=self.len]
    }
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = self.len + text.len();
        if end >= self.bytes.len() {
            return Err(fmt::Error);
        }
        self.bytes[self.len..end].copy_from_slice(text.as_bytes());
        self.len = end;
        Ok(())
    }
}

/// Tells the user, on standard error.
pub fn say(message: fmt::Arguments<'_>) {
    runtime::write(2, Line::new(format_args!("ringfort: {message}")).as_bytes());
}

/// A user's text, cut short and made fit for a terminal.
pub fn excerpt(text: &[u8]) -> impl fmt::Display {
    text[..text.len().min(64)].escape_ascii()
}
