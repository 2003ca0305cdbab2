//! Occlum: one enclave for all processes, with one pool for their mappings and one for its kernel.
//!
//! Mappings take the lowest gap (`free_space_manager.rs`). With EDMM, a mapping is committed whole
//! by its fourth fault, and pages that are unmapped stay committed (`vm_area.rs`).

use ringfort_base::Pages;
use ringfort_config::{Limits, Runtime};
use ringfort_sgx_model::Counts;

use super::blocks::{Blocks, Sizes};
use super::sizing::{rounded, whole_mib};
use super::space::depth;
use super::{Draws, Fit, Margin, Plan, Plans, Rules, Sizing, static_sizes};
use crate::script::{Region, Script};
use crate::{Program, Tally};

/// A process takes its small mappings from chunks of this size, so one may be all but empty.
const CHUNK: Pages = Pages::mib(32);
/// The first process, which starts the program.
const INIT_THREADS: u32 = 1;
/// With EDMM, the most threads that are built at load by default.
const FIRST_THREADS: u32 = 16;
/// The template's `kernel_space_stack_size`.
const KERNEL_STACK: Pages = Pages::mib(1);
/// The template's kernel heap. The estimate adds a share of the user space, for what describes it.
const KERNEL_HEAP: Pages = Pages::mib(32);
const KERNEL_HEAP_DIVISOR: u64 = 256;
/// With EDMM, Occlum raises the ceiling to at least this.
const LEAST_CEILING: Pages = Pages::mib(16 << 10);

pub(super) struct Occlum;

impl Rules for Occlum {
    fn plans(&self, program: &Program, margin: Margin) -> Plans {
        let mut fixed = Limits {
            threads: margin.with_threads(self.threads(program)) + INIT_THREADS,
            stack: program.stack_size,
            brk: Some(whole_mib(program.peak_brk + margin.on(program.peak_brk))),
            ..Runtime::Occlum.defaults()
        };
        let sizing = sizing(program, &fixed).with(margin);
        fixed.memory = whole_mib(rounded(sizing.needed()));
        fixed.static_memory = fixed.memory;
        let estimate = KERNEL_HEAP + Pages(fixed.memory.0 / KERNEL_HEAP_DIVISOR);
        fixed.kernel_heap = Some(whole_mib(estimate));

        let used = used(program);
        let memory = Pages((2 * fixed.memory.0).next_power_of_two()).max(LEAST_CEILING);
        let dynamic = static_sizes(used).map(|size| Limits {
            edmm: true,
            memory,
            static_memory: whole_mib(size),
            ..fixed
        });
        let plan = |limits| Plan { limits, tally: count(program, &limits, used) };
        let fit = Fit::certain(true);
        Plans { sizing, fit, fixed: plan(fixed), dynamic: dynamic.map(plan).collect() }
    }

    fn count(&self, program: &Program, limits: &Limits) -> Tally {
        count(program, limits, used(program))
    }

    fn fit(&self, program: &Program, limits: &Limits, _: Draws) -> Fit {
        Fit::certain(sizing(program, limits).needed() <= limits.memory)
    }

    fn threads(&self, program: &Program) -> u32 {
        let threads = program.together(|script| script.habits.threads.into());
        threads.try_into().unwrap_or(u32::MAX)
    }
}

/// Whether Occlum would map `region`. A spawned process starts with nothing of its parent's.
fn is_own(script: &Script, region: Region) -> bool {
    !region.inherited || script.habits.true_fork().is_some()
}

fn sizing(program: &Program, limits: &Limits) -> Sizing {
    let sizes = Sizes { stack: limits.stack, brk: limits.brk.unwrap_or_default() };
    let blocks =
        |script: &Script| Blocks::mapped(script, sizes, |at| is_own(script, script.regions[at]));
    let reserved = Pages(program.together(|script| blocks(script).peak.0));
    let packed = Pages(program.together(|script| (depth(&blocks(script)) + CHUNK).0));
    Sizing { reserved, holes: packed - reserved, ..Sizing::default() }
}

/// The pages that are ever committed under EDMM.
fn used(program: &Program) -> Pages {
    let used = |script: &Script| Blocks::accessible(script, |region, _| is_own(script, region));
    Pages(program.together(|script| depth(&used(script)).0))
}

fn count(program: &Program, limits: &Limits, used: Pages) -> Tally {
    let threads = if limits.edmm { limits.threads.min(FIRST_THREADS) } else { limits.threads };
    let stacks = Pages(KERNEL_STACK.0 * u64::from(threads));
    let loaded = limits.static_memory + limits.kernel_heap.unwrap_or(KERNEL_HEAP) + stacks;
    let added = if limits.edmm { used.saturating_sub(limits.static_memory) } else { Pages::ZERO };
    let (runs, peak) = (program.runs(), loaded + added);
    // Pages are added once and never removed, so all of that is taken to be in any warm-up.
    let eaug = if program.warms_up() { 0 } else { runs * added.0 };
    let counts = Counts { eaug, eaccept: eaug, aex: eaug, ..Counts::default() };
    let counts = Counts { ecreate: runs, eadd: runs * loaded.0, ..counts };
    Tally { counts, loaded, peak_committed: peak, peak_anonymous: peak, kept: Pages::ZERO }
}
