//! The datagrams from the plugin to the model. Each is from one thread, and stands alone.
//!
//! A datagram is little-endian words: the version and the process, the instructions that the thread
//! has run since its last, and then events. An event's first word has its kind in the low four bits.
//! The traced program shares the plugin's memory, so the reader believes nothing.

use std::fmt;

use crate::Miss;

/// Changes whenever the format does.
const VERSION: u64 = 0x5246_0001;
const HEADER_BYTES: usize = 16;
const KIND_BITS: u32 = 4;
/// No page has a higher number, and no range is longer.
const MOST_PAGES: u64 = 1 << 52;
const MOST_TEXT: usize = 4096;

const READ: u64 = 0;
const WRITE: u64 = 1;
const WALK: u64 = 2;
const PROCESS: u64 = 3;
const THREAD: u64 = 4;
const EXEC: u64 = 5;
const END: u64 = 6;
const RELEASE: u64 = 7;
const MOVE: u64 = 8;
const UNTRACED: u64 = 9;

/// Something that a thread did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// It went to memory.
    Miss(Miss),
    /// It is the only thread of a child that has just been forked.
    Process,
    /// It is a new thread of its process.
    Thread,
    /// Its process has begun a program, with no memory.
    Exec,
    /// The process with this ID has no memory any more.
    End(u32),
    /// It gave up pages.
    Release {
        /// The first.
        page: u64,
        /// How many.
        count: u64,
    },
    /// It gave pages a new address.
    Move {
        /// The first, before.
        page: u64,
        /// How many.
        count: u64,
        /// The first, afterwards.
        to: u64,
    },
    /// It is starting a program that cannot be traced. The text names it, and says why.
    Untraced(&'a [u8]),
}

/// A datagram that is being written.
#[derive(Clone, Debug)]
pub struct Batch {
    bytes: Vec<u8>,
    instructions: u64,
}

impl Default for Batch {
    fn default() -> Self {
        Self { bytes: vec![0; HEADER_BYTES], instructions: 0 }
    }
}

impl Batch {
    /// No datagram is longer, if each is sent within one block of code after it
    /// [is full](Self::is_full). A block has 512 instructions, and few of them make many accesses.
    pub const MOST_BYTES: usize = 192 << 10;

    /// Adds an event.
    #[inline]
    pub fn push(&mut self, event: Event) {
        let mut first = |kind, value: u64| self.word(value << KIND_BITS | kind);
        match event {
            Event::Miss(Miss::Read(line)) => first(READ, line),
            Event::Miss(Miss::Write(line)) => first(WRITE, line),
            Event::Miss(Miss::Walk(page)) => first(WALK, page),
            Event::Process => first(PROCESS, 0),
            Event::Thread => first(THREAD, 0),
            Event::Exec => first(EXEC, 0),
            Event::End(process) => first(END, process.into()),
            Event::Release { page, count } => {
                first(RELEASE, page);
                self.word(count);
            }
            Event::Move { page, count, to } => {
                first(MOVE, page);
                self.word(count);
                self.word(to);
            }
            Event::Untraced(text) => {
                let text = &text[..text.len().min(MOST_TEXT)];
                first(UNTRACED, text.len() as u64);
                self.bytes.extend(text);
            }
        }
    }

    /// Counts instructions.
    #[inline]
    pub fn run(&mut self, instructions: u64) {
        self.instructions += instructions;
    }

    /// Whether it is time to send. A thread that is killed loses no more than this.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.bytes.len() >= 32 << 10 || self.instructions >= 1 << 22
    }

    /// Gives the datagram to `send`, and starts the next.
    pub fn flush(&mut self, process: u32, send: impl FnOnce(&[u8])) {
        let header = [VERSION << 32 | u64::from(process), std::mem::take(&mut self.instructions)];
        self.bytes[..HEADER_BYTES].copy_from_slice(header.map(u64::to_le_bytes).as_flattened());
        send(&self.bytes);
        self.bytes.truncate(HEADER_BYTES);
    }

    #[inline]
    fn word(&mut self, word: u64) {
        self.bytes.extend_from_slice(&word.to_le_bytes());
    }
}

/// A datagram that no plugin of this version writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the trace is damaged, or the plugin is from another version of Ringfort")
    }
}

impl std::error::Error for Malformed {}

/// A datagram that is being read. It yields its events.
#[derive(Clone, Debug)]
pub struct Message<'a> {
    /// The sender's ID.
    pub process: u32,
    /// Those that the thread has run since its last message.
    pub instructions: u32,
    rest: &'a [u8],
}

impl<'a> Message<'a> {
    /// Reads the header.
    ///
    /// # Errors
    /// If there is none of this version.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut message = Self { process: 0, instructions: 0, rest: bytes };
        let first = message.word().filter(|first| first >> 32 == VERSION).ok_or(Malformed)?;
        message.process = first as u32;
        message.instructions = message.word().and_then(|it| it.try_into().ok()).ok_or(Malformed)?;
        Ok(message)
    }

    #[inline]
    fn word(&mut self) -> Option<u64> {
        let (word, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(u64::from_le_bytes(*word))
    }

    #[inline]
    fn event(&mut self) -> Option<Event<'a>> {
        let first = self.word()?;
        let value = first >> KIND_BITS;
        let pages = |number| Some(number).filter(|&number| number <= MOST_PAGES);
        Some(match first & ((1 << KIND_BITS) - 1) {
            READ => Event::Miss(Miss::Read(value)),
            WRITE => Event::Miss(Miss::Write(value)),
            WALK => Event::Miss(Miss::Walk(value)),
            PROCESS => Event::Process,
            THREAD => Event::Thread,
            EXEC => Event::Exec,
            END => Event::End(value.try_into().ok()?),
            RELEASE => Event::Release { page: pages(value)?, count: pages(self.word()?)? },
            MOVE => {
                let (page, count) = (pages(value)?, pages(self.word()?)?);
                Event::Move { page, count, to: pages(self.word()?)? }
            }
            UNTRACED => {
                let length = usize::try_from(value).ok().filter(|&length| length <= MOST_TEXT)?;
                Event::Untraced(self.rest.split_off(..length)?)
            }
            _ => return None,
        })
    }
}

impl<'a> Iterator for Message<'a> {
    type Item = Result<Event<'a>, Malformed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        let event = self.event().ok_or(Malformed);
        if event.is_err() {
            self.rest = &[];
        }
        Some(event)
    }
}
