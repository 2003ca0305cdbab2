//! Gramine: an enclave for each process, whose size is a power of two and holds every mapping.
//!
//! The rules here were read in Gramine's source just after version 1.9.

pub(crate) mod events;
mod layouts;

use ringfort_base::Pages;
use ringfort_config::{Limits, Runtime};

use self::layouts::Mappings;
use super::blocks::Sizes;
use super::sizing::whole_mib;
use super::{Draws, Fit, Margin, Plan, Plans, Rules, Sizing};
use crate::habits::Language;
use crate::{Program, Tally};

/// Gramine's own threads: for asynchronous events, for IPC and for TLS handshakes.
const HELPER_THREADS: u32 = 3;
const MAX_THREADS: u32 = 4096;
/// The TCS, saved state, thread-local page and two stacks of each thread.
const THREAD_SLOT: Pages = Pages(90);
/// The library OS's stack for each thread.
const LIBOS_STACK: Pages = Pages(8);
/// An allowance for the library OS, the parsed manifest and their heaps, which a native run cannot
/// show.
const LIBOS: Pages = Pages::mib(32);
/// The default `sys.brk.max_size`.
const DEFAULT_BRK: Pages = Pages(64);
/// Gramine gives every file the time 0 (`libos_dcache.c`), so Python takes its cached bytecode for
/// stale, and needs this much more of the break to compile its imports.
const PYTHON_COMPILER: Pages = Pages::mib(4);
/// The default size with EDMM. Unused addresses are then free, so a tighter one only adds a way to
/// fail.
const DEFAULT_EDMM_SIZE: Pages = Pages::mib(1 << 20);

pub(super) struct Gramine;

impl Rules for Gramine {
    fn plans(&self, program: &Program, margin: Margin) -> Plans {
        let compiling =
            if program.speaks(Language::Python) { PYTHON_COMPILER } else { Pages::ZERO };
        let brk = program.peak_brk + compiling;
        let mut fixed = Limits {
            threads: margin.with_threads(program.threads).min(MAX_THREADS - HELPER_THREADS)
                + HELPER_THREADS,
            stack: program.stack_size,
            brk: Some(match brk + margin.on(brk) {
                small if small <= DEFAULT_BRK => DEFAULT_BRK,
                large => whole_mib(large),
            }),
            // Without it a fault ends the process, even one that the program would handle.
            exinfo: program.speaks(Language::Java),
            ..Runtime::Gramine.defaults()
        };
        let mappings = mappings(program, &fixed);
        let runtime = self.own_share(&fixed);
        let with_heap = |heap: Pages| {
            let (reserved, packed) = (mappings.peak(), mappings.depth());
            let holes = packed.saturating_sub(reserved);
            let sizing =
                Sizing { reserved, holes, aslr: heap - packed, runtime, margin: Pages::ZERO };
            let sizing = sizing.with(margin);
            (sizing, Pages(sizing.needed().0.next_power_of_two()))
        };
        let (mut sizing, mut size) = with_heap(mappings.least_heap());
        // The search is coarse, and a near miss would double the size, so the full sample decides.
        loop {
            let heap = margin.taken_from(Pages(size.0 / 2)).saturating_sub(runtime);
            if heap < mappings.depth().max(Pages(1)) || !mappings.always_fits(heap) {
                break;
            }
            (sizing, size) = with_heap(heap);
        }
        fixed.memory = size;
        let fit = loop {
            match mappings.fit(fixed.memory - sizing.runtime, Draws::default()) {
                fit @ Fit { failed: 0, .. } => break fit,
                _ => fixed.memory += fixed.memory,
            }
        };
        fixed.static_memory = fixed.memory;
        let dynamic = Limits {
            edmm: true,
            memory: fixed.memory.max(DEFAULT_EDMM_SIZE),
            static_memory: Pages::ZERO,
            exinfo: true,
            ..fixed
        };
        let plan = |limits| Plan { limits, tally: self.count(program, &limits) };
        Plans { sizing, fit, fixed: plan(fixed), dynamic: vec![plan(dynamic)] }
    }

    fn count(&self, program: &Program, limits: &Limits) -> Tally {
        events::count(program, limits)
    }

    fn fit(&self, program: &Program, limits: &Limits, draws: Draws) -> Fit {
        mappings(program, limits).fit(limits.memory.saturating_sub(self.own_share(limits)), draws)
    }

    fn own_share(&self, limits: &Limits) -> Pages {
        LIBOS + Pages((THREAD_SLOT + LIBOS_STACK).0 * u64::from(limits.threads))
    }

    fn own_threads(&self) -> u32 {
        HELPER_THREADS
    }
}

fn mappings(program: &Program, limits: &Limits) -> Mappings {
    Mappings::new(program, Sizes { stack: limits.stack, brk: limits.brk.unwrap_or(DEFAULT_BRK) })
}
