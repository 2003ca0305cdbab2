//! A file's bytes as text, and positions in that text.

use std::ops::Range;

use crate::Error;

pub const BYTE_ORDER_MARK: &str = "\u{feff}";
pub const MOST_BYTES: usize = 4 << 20;

/// Splits a file into its byte-order mark, which may be empty, and its text.
pub fn decode(bytes: &[u8]) -> Result<(&str, &str), Error> {
    if bytes.len() > MOST_BYTES {
        return Err(Error::TooLarge("4 MiB; if it was generated, give its template"));
    }
    let refuse =
        |at, cause: &str| Error::Syntax { line: Lines::of(bytes).at(at), cause: cause.into() };
    let text = str::from_utf8(bytes).map_err(|error| {
        refuse(error.valid_up_to(), "this is not UTF-8; save the file as UTF-8")
    })?;
    if let Some(at) = text.find('\0') {
        return Err(refuse(at, "this is not text, or it is UTF-16; save the file as UTF-8"));
    }
    if let Some((at, _)) = text.match_indices('\r').find(|(at, _)| !text[*at..].starts_with("\r\n"))
    {
        return Err(refuse(at, "a carriage return stands alone; end lines with LF or CRLF"));
    }
    Ok(text.split_at(if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }))
}

/// Finds the line of an offset in logarithmic time.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: impl AsRef<[u8]>) -> Self {
        Self(
            (0..)
                .zip(text.as_ref())
                .filter(|(_, byte)| **byte == b'\n')
                .map(|(at, _)| at)
                .collect(),
        )
    }

    /// The line that holds `offset`, counted from 1.
    pub fn at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|&newline| newline < offset)
    }
}

/// Where the line that holds `at` ends, before its LF or CRLF.
pub fn line_end(text: &str, at: usize) -> usize {
    text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length)
}

/// The part of its line that comes before `at`.
pub fn line_before(text: &str, at: usize) -> &str {
    text[..at].rsplit('\n').next().unwrap_or_default()
}

/// The indentation of the line that holds `at`.
pub fn indentation(text: &str, at: usize) -> &str {
    let line = line_before(text, at);
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The LF or CRLF that ends the line which holds `at`, or else the line before it.
pub fn newline(text: &str, at: usize) -> &'static str {
    let end = text[at..].find('\n').map(|length| at + length).or_else(|| text.rfind('\n'));
    if end.is_some_and(|end| text[..end].ends_with('\r')) { "\r\n" } else { "\n" }
}

/// The range that `part`, which is a slice of `text`, takes up in it.
pub fn range_of(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
