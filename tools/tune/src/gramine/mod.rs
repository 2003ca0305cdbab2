//! Settings for stock Gramine, which has none of the page manager's policies.
//!
//! The rules here were read in Gramine's source just after version 1.9.

mod events;
mod sizing;

use ringfort_base::Pages;

pub use self::sizing::Sizing;
use crate::{Goal, Program, Tally};

/// Gramine's own threads: for asynchronous events, for IPC and for TLS handshakes.
const HELPER_THREADS: u32 = 3;
const MAX_THREADS: u32 = 4096;
/// The TCS, saved state, thread-local page and two stacks of each thread.
const THREAD_SLOT: Pages = Pages(90);
/// The default `sys.brk.max_size`.
const DEFAULT_BRK: Pages = Pages(64);
/// The default size with EDMM. Unused addresses are then free, so a tighter one only adds a way to
/// fail.
const DEFAULT_EDMM_SIZE: Pages = Pages::mib(1 << 20);
/// The margin on sizes and threads is one part in this many.
const MARGIN_DIVISOR: u32 = 4;

/// The manifest's keys for memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// `sgx.enclave_size`.
    pub enclave_size: Pages,
    /// `sgx.edmm_enable`.
    pub edmm: bool,
    /// `sgx.max_threads`.
    pub max_threads: u32,
    /// `sgx.use_exinfo`.
    pub use_exinfo: bool,
    /// `sys.stack.size`.
    pub stack: Pages,
    /// `sys.brk.max_size`.
    pub brk: Pages,
}

/// Settings, and what Gramine does under them.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// The settings.
    pub settings: Settings,
    /// The events, by Gramine's rules.
    pub tally: Tally,
}

/// The two ways to run a program under Gramine.
#[derive(Clone, Copy, Debug)]
pub struct Plans {
    /// How the size without EDMM adds up.
    pub sizing: Sizing,
    /// Without EDMM.
    pub fixed: Plan,
    /// With EDMM.
    pub dynamic: Plan,
}

impl Plans {
    /// Works out both.
    pub fn new(program: &Program) -> Self {
        let threads = program.peaks.threads.min(MAX_THREADS);
        let max_threads = threads + threads.div_ceil(MARGIN_DIVISOR) + HELPER_THREADS;
        let max_threads = max_threads.min(MAX_THREADS);
        let brk = match program.peak_brk + margin(program.peak_brk) {
            small if small <= DEFAULT_BRK => DEFAULT_BRK,
            large => Pages(large.0.next_multiple_of(Pages::mib(1).0)),
        };
        let sizing = Sizing::new(program, brk, max_threads);
        let fixed = Settings {
            enclave_size: Pages(sizing.needed().0.next_power_of_two()),
            edmm: false,
            max_threads,
            // Without it a fault ends the process, even one that the program would handle.
            use_exinfo: program.runs_java,
            stack: program.stack_size,
            brk,
        };
        let enclave_size = fixed.enclave_size.max(DEFAULT_EDMM_SIZE);
        let dynamic = Settings { enclave_size, edmm: true, use_exinfo: true, ..fixed };
        let plan = |settings| Plan { settings, tally: events::count(program, &settings) };
        Self { sizing, fixed: plan(fixed), dynamic: plan(dynamic) }
    }

    /// The better of the two. A tie goes to the one that needs no SGX2.
    pub fn best(&self, goal: &Goal) -> &Plan {
        let edmm_wins = goal.score(&self.dynamic.tally) < goal.score(&self.fixed.tally);
        if edmm_wins { &self.dynamic } else { &self.fixed }
    }
}

fn margin(size: Pages) -> Pages {
    Pages(size.0 / u64::from(MARGIN_DIVISOR))
}
