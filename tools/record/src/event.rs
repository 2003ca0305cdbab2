//! What a recording holds. Addresses are those of the native run.

use std::time::Duration;

use ringfort_base::{Page, PageRange, Pages, Perm};

/// Where user addresses end on x86-64 with five levels of page tables. No range passes it.
pub(crate) const ADDRESS_END: Page = Page::containing(1 << 56);

/// One run of a program and of every process that it started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recording {
    /// The file name of the command, without its folder or arguments.
    pub program: String,
    /// The cores that the program was allowed to use.
    pub cores: u32,
    /// What happened, in order.
    pub entries: Vec<Entry>,
    /// How much memory was in use, in order of time. There may be none: see
    /// [`Self::working_set`].
    pub samples: Vec<Sample>,
    /// How the first process ended.
    pub outcome: Outcome,
    /// The length of the run.
    pub wall_time: Duration,
    /// The user and system time of the program's processes, without the recorder's.
    pub cpu_time: Duration,
}

/// How many distinct pages the live processes used in a window of time.
///
/// A window is never empty. It either extends the one before it, from the same start, or starts
/// no earlier than that one ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// When the window starts, as a time since the run began.
    pub start: Duration,
    /// When it ends.
    pub end: Duration,
    /// The pages that were read or written in it and were still mapped at its end.
    pub used: Pages,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The program exited with this status.
    Exited(u8),
    /// This signal killed the program, and nobody had asked the recorder to stop.
    Killed(u8),
    /// The user stopped the run, as one stops a server, and the program obeyed or was killed at
    /// the third request. Holds the status that a shell would report for it.
    Stopped(u8),
}

impl Outcome {
    /// Whether the run may have ended before the program did its work.
    pub fn failed(self) -> bool {
        !matches!(self, Self::Exited(0) | Self::Stopped(_))
    }

    /// The status that a shell would report.
    pub fn status(self) -> u8 {
        match self {
            Self::Exited(status) | Self::Stopped(status) => status,
            Self::Killed(signal) => signal.saturating_add(128),
        }
    }
}

/// A process's number in its recording. The first is 0, and each fork takes the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId(pub u32);

/// An event, with its time and process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The time since the run began. It never decreases.
    pub time: Duration,
    /// A process that has started and has not exited.
    pub process: ProcessId,
    /// What the process did.
    pub event: Event,
}

/// Something that changed a process's memory or threads.
///
/// A range is never empty. It may cover pages that are not mapped, which the event leaves alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A new program replaced all memory and all threads but one. Its first mappings follow.
    Exec {
        /// The file name of the executable, without its folder.
        name: String,
        /// `RLIMIT_STACK`, which is also glibc's default size for a thread's stack. `None` if
        /// there is no limit.
        stack_limit: Option<Pages>,
    },
    /// The next process began, with one thread and a copy of this one's mappings and touched
    /// pages. `vfork` and `posix_spawn` count too, since an enclave cannot share its memory.
    Fork,
    /// The process ended.
    Exit,
    /// The process gained a thread.
    ThreadStart {
        /// The page that holds the first word which the thread will push.
        stack: Page,
    },
    /// The process lost a thread, and has others left.
    ThreadEnd,
    /// A new, untouched mapping replaced whatever was in its range.
    Map(PageRange, Mapping),
    /// The range was unmapped.
    Unmap(PageRange),
    /// The range's permissions changed.
    Protect(PageRange, Perm),
    /// The range lost its contents and is untouched again, as after `MADV_DONTNEED`.
    Discard(PageRange),
    /// `mremap` resized or moved a mapping. Touched pages keep their offsets, as far as they fit.
    Remap {
        /// Where it was. What `to` does not cover is now unmapped.
        from: PageRange,
        /// Where it is. It replaced whatever was there.
        to: PageRange,
    },
    /// These pages were used for the first time since they were mapped or discarded, by the
    /// program or by the kernel on its behalf. Only written pages of private mappings count, as
    /// in the kernel's figure for anonymous memory. Touches are found by scanning, so their order
    /// between two scans is unknown.
    Touch(PageRange),
}

/// How a range was mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// What it holds.
    pub backing: Backing,
    /// Its first permissions.
    pub perm: Perm,
    /// `MAP_SHARED`.
    pub shared: bool,
    /// `MAP_NORESERVE`.
    pub no_reserve: bool,
}

/// What a mapping holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    /// Zeroes.
    Anonymous,
    /// A file, the executable included.
    File,
    /// Zeroes gained by moving the break up. Moving it down is an [`Event::Unmap`].
    Brk,
    /// The first thread's stack. It is mapped again, piece by piece, as it grows downwards.
    MainStack,
    /// Zeroes mapped with `MAP_STACK` or `MAP_GROWSDOWN`.
    ThreadStack,
}
