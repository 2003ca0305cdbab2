//! The file that holds a recording: a magic number, a version and one zstd frame.
//!
//! [`Recording::read`] never panics, holds no more than the [`Limit`]s allow, and returns only
//! recordings that keep the rules of [`crate::Event`] and [`crate::Sample`].
//! [`Recording::write`] writes only what `read` accepts. `docs/recording.md` gives the layout.

mod error;
mod rules;
mod wire;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use zstd::zstd_safe::{self, zstd_sys::ZSTD_ErrorCode};

pub use self::error::{Limit, ReadError};
use crate::Recording;

/// The first byte and the line end show up a transfer that treated the file as text.
const MAGIC: &[u8; 10] = b"\x89RINGFORT\n";
/// The version that is written. Every earlier one is read too.
const VERSION: u16 = 2;
const HEADER_LEN: usize = MAGIC.len() + size_of::<u16>();

/// The longest header that a zstd frame can have (RFC 8878, 3.1.1).
const FRAME_HEADER_LEN: u64 = 18;
/// `Content_Checksum_Flag`, in the frame's fifth byte (RFC 8878, 3.1.1.1.1).
const HAS_CHECKSUM: u8 = 1 << 2;

impl Recording {
    /// Reads a recording, which must be all that `input` holds.
    ///
    /// # Errors
    ///
    /// Says why the input is not a whole, sound recording.
    pub fn read(mut input: impl Read) -> Result<Self, ReadError> {
        let version = read_header(&mut input)?;
        wire::decode(version, &read_frame(&mut input)?)
    }

    /// Writes the recording. Times are rounded down to microseconds.
    ///
    /// # Errors
    ///
    /// Passes on those of `output`. A recording that [`Self::read`] would refuse gives
    /// [`io::ErrorKind::InvalidData`], and nothing is written.
    pub fn write(&self, mut output: impl Write) -> io::Result<()> {
        let body = wire::encode(self)
            .map_err(|fault| io::Error::new(io::ErrorKind::InvalidData, fault))?;
        let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
        compressor.include_checksum(true)?;
        let frame = compressor.compress(&body)?;
        output.write_all(MAGIC)?;
        output.write_all(&VERSION.to_le_bytes())?;
        output.write_all(&frame)?;
        output.flush()
    }

    /// Reads the recording at `path`.
    ///
    /// # Errors
    ///
    /// As [`Self::read`], or [`ReadError::Missing`]. The message leaves the path to the caller.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        match File::open(path) {
            Ok(file) => Self::read(file),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(ReadError::Missing),
            Err(error) => Err(error.into()),
        }
    }
}

/// Returns the version.
fn read_header(input: &mut impl Read) -> Result<u16, ReadError> {
    let mut header = Vec::new();
    input.take(HEADER_LEN as u64).read_to_end(&mut header)?;
    if header.is_empty() {
        return Err(ReadError::Empty);
    }
    let (magic, version) = header.split_at(header.len().min(MAGIC.len()));
    if !MAGIC.starts_with(magic) {
        return Err(ReadError::Foreign);
    }
    match version.try_into().map(u16::from_le_bytes) {
        Err(_) => Err(ReadError::Cut),
        Ok(0) => Err(ReadError::Damaged),
        Ok(version @ ..=VERSION) => Ok(version),
        Ok(version) => Err(ReadError::Newer { version }),
    }
}

/// Returns the frame's contents. Their size is checked before the rest of the frame is read.
fn read_frame(input: &mut impl Read) -> Result<Vec<u8>, ReadError> {
    let mut frame = Vec::new();
    input.take(FRAME_HEADER_LEN).read_to_end(&mut frame)?;
    let size = match zstd_safe::get_frame_content_size(&frame) {
        Ok(Some(size)) if frame.get(4).is_some_and(|flags| flags & HAS_CHECKSUM != 0) => size,
        Err(_) if (frame.len() as u64) < FRAME_HEADER_LEN => return Err(ReadError::Cut),
        _ => return Err(ReadError::Damaged),
    };
    Limit::Bytes.check(size)?;
    let size = size as usize;

    input.take(zstd_safe::compress_bound(size) as u64).read_to_end(&mut frame)?;
    // zstd returns the negative of an error's number.
    let ran_out = (ZSTD_ErrorCode::ZSTD_error_srcSize_wrong as usize).wrapping_neg();
    match zstd_safe::find_frame_compressed_size(&frame) {
        Ok(len) if len == frame.len() => {
            zstd::bulk::decompress(&frame, size).map_err(|_| ReadError::Damaged)
        }
        Err(code) if code == ran_out => Err(ReadError::Cut),
        _ => Err(ReadError::Damaged),
    }
}
