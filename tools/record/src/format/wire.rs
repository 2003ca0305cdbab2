//! The contents of the frame: a [`Summary`], its entries and its samples, encoded with postcard.
//!
//! These types are the stored format. Postcard knows fields and variants by position alone, so
//! none may move or change. A new kind of event goes at the end of [`WireEvent`], with a new
//! version number.

use std::time::Duration;

use ringfort_base::{Page, PageRange, Pages, Perm};
use serde::{Deserialize, Serialize};

use super::rules::{OUTSIDE, Rules, check_sample};
use super::{Limit, ReadError};
use crate::{Backing, Entry, Event, Mapping, Outcome, ProcessId, Recording, Sample};

/// The first version in which samples follow the entries.
const WITH_SAMPLES: u16 = 2;

#[derive(Serialize, Deserialize)]
struct Summary<'a> {
    program: &'a str,
    cores: u32,
    outcome: WireOutcome,
    wall_micros: u64,
    cpu_micros: u64,
    entries: u64,
}

#[derive(Serialize, Deserialize)]
enum WireOutcome {
    Exited(u8),
    Killed(u8),
    Stopped(u8),
}

#[derive(Serialize, Deserialize)]
struct WireEntry<'a> {
    micros_since_last: u64,
    process: u32,
    #[serde(borrow)]
    event: WireEvent<'a>,
}

#[derive(Serialize, Deserialize)]
enum WireEvent<'a> {
    Exec { name: &'a str, stack_limit: Option<u64> },
    Fork,
    Exit,
    ThreadStart { stack: u64 },
    ThreadEnd,
    Map { span: Span, backing: WireBacking, perm: u8, shared: bool, no_reserve: bool },
    Unmap(Span),
    Protect(Span, u8),
    Discard(Span),
    Remap { from: Span, to: Span },
    Touch(Span),
}

#[derive(Serialize, Deserialize)]
enum WireBacking {
    Anonymous,
    File,
    Brk,
    MainStack,
    ThreadStack,
}

/// A range. Most start near the end of the one before, so the start is stored as that distance.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Span {
    skip: i64,
    len: u64,
}

#[derive(Serialize, Deserialize)]
struct WireSample {
    micros_since_last_start: u64,
    window_micros: u64,
    used: u64,
}

/// Converts both ways between two enums whose variants have the same names.
macro_rules! mirror {
    ($ours:ident, $wire:ident: $($variant:ident $(($field:ident))?),+) => {
        mirror!(@from $ours, $wire: $($variant $(($field))?),+);
        mirror!(@from $wire, $ours: $($variant $(($field))?),+);
    };
    (@from $from:ident, $to:ident: $($variant:ident $(($field:ident))?),+) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                match value {
                    $($from::$variant $(($field))? => Self::$variant $(($field))?),+
                }
            }
        }
    };
}
mirror!(Outcome, WireOutcome: Exited(status), Killed(signal), Stopped(status));
mirror!(Backing, WireBacking: Anonymous, File, Brk, MainStack, ThreadStack);

pub fn encode(recording: &Recording) -> Result<Vec<u8>, ReadError> {
    let summary = Summary {
        program: &recording.program,
        cores: recording.cores,
        outcome: recording.outcome.into(),
        wall_micros: micros(recording.wall_time)?,
        cpu_micros: micros(recording.cpu_time)?,
        entries: recording.entries.len() as u64,
    };
    let mut rules = Rules::new(summary.program, summary.cores, summary.entries)?;
    let mut body = put(&summary, Vec::new())?;
    let mut cursor = Cursor::default();
    for entry in &recording.entries {
        rules.admit(entry)?;
        body = put(&cursor.pack(entry)?, body)?;
    }
    let body = put_samples(&recording.samples, body)?;
    Limit::Bytes.check(body.len() as u64)?;
    Ok(body)
}

pub fn decode(version: u16, mut body: &[u8]) -> Result<Recording, ReadError> {
    let summary: Summary = take(&mut body)?;
    let mut rules = Rules::new(summary.program, summary.cores, summary.entries)?;
    let mut cursor = Cursor::default();
    // The stated count is only a claim, so it reserves no memory.
    let mut entries = Vec::new();
    for _ in 0..summary.entries {
        let entry = cursor.unpack(take(&mut body)?)?;
        rules.admit(&entry)?;
        entries.push(entry);
    }
    let samples = if version >= WITH_SAMPLES { take_samples(&mut body)? } else { Vec::new() };
    if !body.is_empty() {
        return Err(ReadError::Inconsistent("data follows its end"));
    }
    Ok(Recording {
        program: summary.program.to_owned(),
        cores: summary.cores,
        entries,
        samples,
        outcome: summary.outcome.into(),
        wall_time: Duration::from_micros(summary.wall_micros),
        cpu_time: Duration::from_micros(summary.cpu_micros),
    })
}

fn put_samples(samples: &[Sample], body: Vec<u8>) -> Result<Vec<u8>, ReadError> {
    Limit::Samples.check(samples.len() as u64)?;
    let mut body = put(&(samples.len() as u64), body)?;
    let (mut last, mut last_start) = (None, 0);
    for sample in samples {
        check_sample(sample, last.replace(sample))?;
        let (start, end) = (micros(sample.start)?, micros(sample.end)?);
        let wire = WireSample {
            micros_since_last_start: start - std::mem::replace(&mut last_start, start),
            window_micros: end - start,
            used: sample.used.0,
        };
        body = put(&wire, body)?;
    }
    Ok(body)
}

fn take_samples(body: &mut &[u8]) -> Result<Vec<Sample>, ReadError> {
    let count = take(body)?;
    Limit::Samples.check(count)?;
    let (mut samples, mut start) = (Vec::new(), 0_u64);
    for _ in 0..count {
        let wire: WireSample = take(body)?;
        start = start.checked_add(wire.micros_since_last_start).ok_or(ENDLESS)?;
        let end = start.checked_add(wire.window_micros).ok_or(ENDLESS)?;
        let [start, end] = [start, end].map(Duration::from_micros);
        let sample = Sample { start, end, used: Pages(wire.used) };
        check_sample(&sample, samples.last())?;
        samples.push(sample);
    }
    Ok(samples)
}

const MALFORMED: ReadError = ReadError::Inconsistent("an event or sample is missing or malformed");
const ENDLESS: ReadError = ReadError::Inconsistent("a time is out of range");

fn put(value: &impl Serialize, body: Vec<u8>) -> Result<Vec<u8>, ReadError> {
    postcard::to_extend(value, body).map_err(|_| MALFORMED)
}

fn take<'a, T: Deserialize<'a>>(body: &mut &'a [u8]) -> Result<T, ReadError> {
    let (value, rest) = postcard::take_from_bytes(body).map_err(|_| MALFORMED)?;
    *body = rest;
    Ok(value)
}

fn micros(time: Duration) -> Result<u64, ReadError> {
    time.as_micros().try_into().map_err(|_| ENDLESS)
}

/// What the next entry's differences are taken from.
#[derive(Default)]
struct Cursor {
    micros: u64,
    page: Page,
}

impl Cursor {
    /// `entry` has passed the [`Rules`], so no difference overflows.
    fn pack<'a>(&mut self, entry: &'a Entry) -> Result<WireEntry<'a>, ReadError> {
        let event = match entry.event {
            Event::Exec { ref name, stack_limit } => {
                WireEvent::Exec { name, stack_limit: stack_limit.map(|limit| limit.0) }
            }
            Event::Fork => WireEvent::Fork,
            Event::Exit => WireEvent::Exit,
            Event::ThreadStart { stack } => WireEvent::ThreadStart { stack: stack.0 },
            Event::ThreadEnd => WireEvent::ThreadEnd,
            Event::Map(range, Mapping { backing, perm, shared, no_reserve }) => WireEvent::Map {
                span: self.span(range),
                backing: backing.into(),
                perm: perm.bits(),
                shared,
                no_reserve,
            },
            Event::Unmap(range) => WireEvent::Unmap(self.span(range)),
            Event::Protect(range, perm) => WireEvent::Protect(self.span(range), perm.bits()),
            Event::Discard(range) => WireEvent::Discard(self.span(range)),
            Event::Remap { from, to } => {
                WireEvent::Remap { from: self.span(from), to: self.span(to) }
            }
            Event::Touch(range) => WireEvent::Touch(self.span(range)),
        };
        let last = std::mem::replace(&mut self.micros, micros(entry.time)?);
        Ok(WireEntry { micros_since_last: self.micros - last, process: entry.process.0, event })
    }

    fn unpack(&mut self, entry: WireEntry) -> Result<Entry, ReadError> {
        let event = match entry.event {
            WireEvent::Exec { name, stack_limit } => {
                Event::Exec { name: name.to_owned(), stack_limit: stack_limit.map(Pages) }
            }
            WireEvent::Fork => Event::Fork,
            WireEvent::Exit => Event::Exit,
            WireEvent::ThreadStart { stack } => Event::ThreadStart { stack: Page(stack) },
            WireEvent::ThreadEnd => Event::ThreadEnd,
            WireEvent::Map { span, backing, perm, shared, no_reserve } => {
                let (backing, perm) = (backing.into(), Perm::from_bits_retain(perm));
                Event::Map(self.range(span)?, Mapping { backing, perm, shared, no_reserve })
            }
            WireEvent::Unmap(span) => Event::Unmap(self.range(span)?),
            WireEvent::Protect(span, perm) => {
                Event::Protect(self.range(span)?, Perm::from_bits_retain(perm))
            }
            WireEvent::Discard(span) => Event::Discard(self.range(span)?),
            WireEvent::Remap { from, to } => {
                Event::Remap { from: self.range(from)?, to: self.range(to)? }
            }
            WireEvent::Touch(span) => Event::Touch(self.range(span)?),
        };
        self.micros = self.micros.checked_add(entry.micros_since_last).ok_or(ENDLESS)?;
        let time = Duration::from_micros(self.micros);
        Ok(Entry { time, process: ProcessId(entry.process), event })
    }

    fn span(&mut self, range: PageRange) -> Span {
        let skip = range.start().0.cast_signed() - self.page.0.cast_signed();
        self.page = range.end();
        Span { skip, len: range.len().0 }
    }

    fn range(&mut self, span: Span) -> Result<PageRange, ReadError> {
        let range = (self.page.0.checked_add_signed(span.skip))
            .and_then(|start| PageRange::checked(Page(start), Pages(span.len)))
            .ok_or(ReadError::Inconsistent(OUTSIDE))?;
        self.page = range.end();
        Ok(range)
    }
}
