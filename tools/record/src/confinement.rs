//! An enclave's limits, imposed on a native run, and what they refused.

use std::fmt;

use ringfort_base::Pages;

/// The limits under which a program runs. Each applies to every process by itself, as each would
/// have an enclave of its own. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Confinement {
    /// The most that may be mapped, counted as for `RLIMIT_AS`: `PROT_NONE`, files and the break
    /// too. A call that would pass it fails with `ENOMEM`, and a program whose image alone passes
    /// it is killed. As in Gramine, `getrlimit` does not show it.
    pub address_space: Option<Pages>,
    /// `RLIMIT_STACK`, soft and hard, which is also glibc's default size for a thread's stack.
    pub stack: Option<Pages>,
    /// How far the break may move from its start. Past that, glibc falls back to `mmap`.
    pub brk: Option<Pages>,
    /// The most threads at once, the first included. A further `clone` fails with `ENOMEM`, as in
    /// Gramine, which `pthread_create` reports as `EAGAIN`.
    pub threads: Option<u32>,
    /// Makes `mremap` fail with `ENOSYS`, as in Gramine.
    pub no_mremap: bool,
    /// The machine's memory according to `sysinfo` and `/proc/meminfo`, of which all that the
    /// process has not mapped is free. The files of control groups are hidden too. This refuses no
    /// memory, so it is never a [`LimitHit`].
    pub memory_seen: Option<Pages>,
}

/// A field of [`Confinement`] that can refuse something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LimitKind {
    /// [`Confinement::address_space`].
    AddressSpace,
    /// [`Confinement::stack`].
    Stack,
    /// [`Confinement::brk`].
    Brk,
    /// [`Confinement::threads`].
    Threads,
    /// [`Confinement::no_mremap`].
    Mremap,
}

/// What a program asked for and did not get.
///
/// Of two requests to one limit, the greater is the one to report: a fatal one, or else the larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Request {
    /// More address space, through `mmap`, `mremap` or `brk`.
    Mapping {
        /// What the call would have added.
        size: Pages,
        /// What the process had already.
        mapped: Pages,
    },
    /// Address space for an executable of this size, with its loader and first stack.
    Image(Pages),
    /// At least this much stack, for a thread whose stack has the default size.
    ThreadStack(Pages),
    /// At least this much stack, for the first thread.
    MainStack(Pages),
    /// A break this far from its start.
    Break(Pages),
    /// This many threads at once.
    Threads(u32),
    /// That `mremap` give a mapping this size.
    Remap(Pages),
}

impl Request {
    /// The limit that refuses it.
    pub fn limit(self) -> LimitKind {
        match self {
            Self::Mapping { .. } | Self::Image(_) => LimitKind::AddressSpace,
            Self::ThreadStack(_) | Self::MainStack(_) => LimitKind::Stack,
            Self::Break(_) => LimitKind::Brk,
            Self::Threads(_) => LimitKind::Threads,
            Self::Remap(_) => LimitKind::Mremap,
        }
    }
}

/// All that one limit refused to the processes of one name.
///
/// Programs survive many refusals, so only the run's [`crate::Outcome`] says whether it was fatal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LimitHit {
    /// The file name of the executable.
    pub program: String,
    /// How many requests were refused. A thread's stack overflows only once.
    pub count: u64,
    /// The greatest of them.
    pub asked: Request,
}

impl LimitHit {
    /// The limit that was hit.
    pub fn limit(&self) -> LimitKind {
        self.asked.limit()
    }
}

impl fmt::Display for LimitHit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.limit() {
            LimitKind::AddressSpace => "ran out of address space",
            LimitKind::Stack => "overflowed its stack",
            LimitKind::Brk => "could not grow its brk heap",
            LimitKind::Threads => "could not start a thread",
            LimitKind::Mremap => "was refused mremap",
        };
        write!(f, "`{}` {what}", self.program)?;
        match self.count {
            1 => f.write_str(": ")?,
            count => write!(f, " {count} times; at worst, ")?,
        }
        match self.asked {
            Request::Mapping { size, mapped } => {
                write!(f, "it asked for {size} with {mapped} already mapped")
            }
            Request::Image(size) => write!(f, "it needed {size} just to load"),
            Request::ThreadStack(size) => write!(f, "a thread needed at least {size}"),
            Request::MainStack(size) => write!(f, "the main thread needed at least {size}"),
            Request::Break(size) => write!(f, "it asked for {size} in all"),
            Request::Threads(count) => write!(f, "it wanted {count} threads at once"),
            Request::Remap(size) => write!(f, "it asked to resize a mapping to {size}"),
        }
    }
}
