//! Frames on a serial line that the firmware and the kernel also print to.
//!
//! They print ASCII, and at any moment, even in the middle of a frame. So each byte of a frame has
//! its top bit set and carries seven bits, and the two are told apart byte by byte. A frame ends
//! with ASCII's record separator. It holds a message, deflated if that is shorter, a byte that says
//! which, and a checksum.
//!
//! The line is slow, since the emulator makes a system call for each byte. Deflating costs the
//! guest far less than it saves.

use std::mem;

use miniz_oxide::{deflate, inflate};
use serde::{Deserialize, Serialize};

use crate::CHUNK;

const MARK: u8 = 0x80;
const END: u8 = 0x1e;

/// A chunk or two paths, and what describes them.
const LONGEST_MESSAGE: usize = CHUNK + 64;
const LONGEST_FRAME: usize = LONGEST_MESSAGE + 5;

/// A shorter message is sent in less time than it takes to set up the compressor.
const WORTH_DEFLATING: usize = 512;

/// A frame is too long, fails its checksum, or holds no message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a frame on the serial line is damaged")]
pub struct Damaged;

/// The frame that carries `message`.
#[expect(clippy::missing_panics_doc, reason = "only a type without a length would fail")]
pub fn frame(message: &impl Serialize) -> Vec<u8> {
    let plain = postcard::to_stdvec(message).expect("a message can be encoded");
    let deflated = (plain.len() >= WORTH_DEFLATING).then(|| deflate::compress_to_vec(&plain, 1));
    let (mut body, is_deflated) = match deflated {
        Some(deflated) if deflated.len() < plain.len() => (deflated, true),
        _ => (plain, false),
    };
    body.push(is_deflated.into());
    body.extend(adler2::adler32_slice(&body).to_le_bytes());

    let mut frame = Vec::with_capacity(body.len() * 8 / 7 + 2);
    for group in body.chunks(7) {
        let bits = group.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        frame.extend((0..=group.len()).map(|index| (bits >> (7 * index)) as u8 | MARK));
    }
    frame.push(END);
    frame
}

/// What a byte from the line amounts to.
#[derive(Debug, PartialEq, Eq)]
pub enum Received {
    /// It was printed on the console.
    Console(u8),
    /// It belongs to a frame that is not yet whole.
    Part,
    /// It ended a frame.
    Frame(Frame),
}

/// The contents of a frame whose checksum held.
#[derive(Debug, PartialEq, Eq)]
pub struct Frame(Vec<u8>);

impl Frame {
    /// The message in it.
    ///
    /// # Errors
    ///
    /// If it holds anything else.
    pub fn message<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Damaged> {
        match postcard::take_from_bytes(&self.0) {
            Ok((message, [])) => Ok(message),
            _ => Err(Damaged),
        }
    }
}

/// Sorts the bytes of a line. Whatever they are, it holds little more than a chunk.
#[derive(Default)]
pub struct Receiver {
    body: Vec<u8>,
    bits: u16,
    bit_count: u8,
}

impl Receiver {
    /// Takes the next byte.
    ///
    /// # Errors
    ///
    /// If it ends a damaged frame, or makes one too long.
    #[inline]
    pub fn push(&mut self, byte: u8) -> Result<Received, Damaged> {
        if byte == END {
            return open(&mem::take(self).body).map(Received::Frame).ok_or(Damaged);
        } else if byte & MARK == 0 {
            return Ok(Received::Console(byte));
        } else if self.body.len() > LONGEST_FRAME {
            return Err(Damaged);
        }
        self.bits |= u16::from(byte & !MARK) << self.bit_count;
        self.bit_count += 7;
        if self.bit_count >= 8 {
            self.body.push(self.bits as u8);
            (self.bits, self.bit_count) = (self.bits >> 8, self.bit_count - 8);
        }
        Ok(Received::Part)
    }
}

fn open(body: &[u8]) -> Option<Frame> {
    let (body, checksum) = body.split_last_chunk()?;
    if adler2::adler32_slice(body).to_le_bytes() != *checksum {
        return None;
    }
    match body.split_last()? {
        (0, plain) => Some(Frame(plain.into())),
        (1, deflated) => {
            inflate::decompress_to_vec_with_limit(deflated, LONGEST_MESSAGE).ok().map(Frame)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::Inward;

    /// The console's text and the inputs on a line.
    fn receive(line: &[u8]) -> Result<(Vec<u8>, Vec<Vec<u8>>), Damaged> {
        let (mut receiver, mut console, mut inputs) = (Receiver::default(), vec![], vec![]);
        for &byte in line {
            match receiver.push(byte)? {
                Received::Console(byte) => console.push(byte),
                Received::Part => {}
                Received::Frame(frame) => match frame.message()? {
                    Inward::Input(bytes) => inputs.push(bytes.to_vec()),
                    Inward::Stop => return Err(Damaged),
                },
            }
        }
        Ok((console, inputs))
    }

    fn input() -> impl Strategy<Value = Vec<u8>> {
        prop_oneof![vec(any::<u8>(), 0..20), vec(any::<u8>(), 0..900), vec(0..3u8, 0..900)]
    }

    proptest! {
        #[test]
        fn frames_and_the_console_s_text_are_parted_however_they_are_mixed(
            inputs in vec(input(), 1..4),
            printed in vec((any::<prop::sample::Index>(), prop_oneof![Just(b'\n'), 32..127u8]), 0..50),
        ) {
            let mut line: Vec<_> = inputs.iter().flat_map(|it| frame(&Inward::Input(it))).collect();
            for (place, byte) in printed {
                line.insert(place.index(line.len() + 1), byte);
            }
            let text = line.iter().copied().filter(|&byte| byte < MARK && byte != END).collect();
            prop_assert_eq!(receive(&line), Ok((text, inputs)));
        }

        #[test]
        fn a_stray_byte_never_changes_a_message(
            input in input(), place: prop::sample::Index, stray in MARK..,
        ) {
            let mut line = frame(&Inward::Input(&input));
            line.insert(place.index(line.len()), stray);
            let received = receive(&line);
            prop_assert!(received == Err(Damaged) || received == Ok((vec![], vec![input])));
        }
    }

    #[test]
    fn a_whole_chunk_fits_whether_it_shrinks_or_not() {
        let noise: Vec<_> = (0..CHUNK).map(|at| crate::digest(&at.to_le_bytes()) as u8).collect();
        for (chunk, most) in [(noise, CHUNK * 8 / 7 + 16), (vec![0; CHUNK], 512)] {
            let line = frame(&Inward::Input(&chunk));
            assert!(line.len() <= most, "{}", line.len());
            assert_eq!(receive(&line), Ok((vec![], vec![chunk])));
        }
    }

    #[test]
    fn an_endless_frame_and_one_that_swells_are_refused() {
        assert_eq!(receive(&vec![MARK; 2 * CHUNK]), Err(Damaged));
        assert_eq!(receive(&frame(&Inward::Input(&vec![0; 2 * CHUNK]))), Err(Damaged));
    }
}
