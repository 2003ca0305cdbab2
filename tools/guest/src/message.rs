//! What the two sides say to each other. Both come from one build, so there are no versions.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The most bytes of a stream or a file in one message.
pub const CHUNK: usize = 32 << 10;

/// What is sent into the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inward<'a> {
    /// The answer to one [`Outward::Hungry`]. No bytes stand for the end of the input.
    Input(&'a [u8]),
    /// Kill the job, and then finish as usual.
    Stop,
}

/// What comes out of the machine. It is only a claim: the guest may be hostile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outward<'a> {
    /// The job is about to run. Whatever was sent in before this is lost.
    Started,
    /// There is room for another [`Inward::Input`].
    Hungry,
    /// What the job wrote.
    Output(Stream, &'a [u8]),
    /// The job and all that it started have ended.
    Ended(Status),
    /// The contents of [`REPORT`](crate::paths::REPORT).
    Report(&'a [u8]),
    /// What the driver has counted.
    Figures(Figures),
    /// Part of what became of the working folder.
    Change(#[serde(borrow)] Change<'a>),
    /// Nothing more will come.
    Done,
    /// The first program could not do its work, for this reason.
    Failed(&'a str),
}

/// One of a job's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    /// Standard output.
    Output,
    /// Standard error.
    Errors,
}

/// How a job's first process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    /// By itself, with this status as a shell would give it.
    Exited(u8),
    /// By [`Inward::Stop`].
    Stopped,
}

/// The use of secure memory during a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Figures {
    /// The most enclaves that were alive at once.
    pub peak_enclaves: u64,
    /// What the host had donated when the job started.
    pub secure_bytes_before: u64,
    /// The most that it had donated.
    pub secure_bytes_peak: u64,
    /// What it had donated when the job had ended.
    pub secure_bytes_after: u64,
    /// The monitor, its metadata and the table area.
    pub monitor_bytes: u64,
}

/// A difference in the working folder. Paths are relative to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Change<'a> {
    /// There is nothing at `path` any more.
    Removed { path: &'a [u8] },
    /// There is a folder with these permissions.
    Folder { path: &'a [u8], mode: u32 },
    /// There is a symbolic link.
    Link { path: &'a [u8], target: &'a [u8] },
    /// There is a pipe, a socket or a device.
    Special { path: &'a [u8] },
    /// There is a file, whose `size` bytes follow. It was `modified` this long after 1970.
    File { path: &'a [u8], mode: u32, modified: Duration, size: u64 },
    /// The next bytes of that file.
    Bytes(&'a [u8]),
    /// Its next bytes are the chunk of this number in [`Order::chunks`](crate::Order::chunks).
    Chunk(u32),
}
