//! Integrity schemes and page walks, compared on memory traces.
//!
//! [`Random`] accesses, or those of a program under a [`Tracer`], pass through a core's caches. The
//! misses go to every scheme at once, which gives [`Counts`]. [`Prices`] turn those into predicted
//! slowdowns. `docs/tree-compare.md` has the model, and the source of each parameter.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![forbid(unsafe_code)]

mod clock;
mod counters;
mod counts;
mod engine;
mod machine;
mod prices;
mod random;
mod spaces;
mod tracer;
mod tree;
mod walks;

pub use ringfort_tree_trace::{CoreShape, LINE_BYTES, Obstacle, Program, Refusal, Shape};

pub use self::counts::{Counts, Scheme, Setting, Tally, Traffic, Translation, WalkTally};
pub use self::engine::{Forest, Pager, Whole};
pub use self::machine::{Hardware, MEMORY_PAGES};
pub use self::prices::{Cycles, Prices, Slowdown, Spread};
pub use self::random::Random;
pub use self::spaces::{Replay, Trace};
pub use self::tracer::{PLUGIN, Tracer};

/// Its order depends only on its keys, so a trace always gives the same counts.
type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;

/// Why there is no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The trees reach no further.
    #[error("the model has only 512 GiB of memory")]
    TooLarge,
    /// The plugin's messages make no sense.
    #[error(transparent)]
    Malformed(#[from] ringfort_tree_trace::Malformed),
    /// QEMU ended without a word from the plugin.
    #[error(
        "QEMU did not load the plugin; it must have version 1 of the plugin interface, as \
         Debian 12's qemu-user does, and static builds have none"
    )]
    PluginRefused,
    /// QEMU ended before the program's first instruction.
    #[error(
        "QEMU could not load it; it may be damaged, or lack its dynamic loader, whose root for \
         another processor is QEMU_LD_PREFIX"
    )]
    NotLoaded,
    /// The system refused a process or a socket.
    #[error(transparent)]
    System(#[from] std::io::Error),
}
