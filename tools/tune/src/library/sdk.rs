//! `libsgx_mm.a` under the Intel SDK's heap, with the host hook that batches.
//!
//! The heap's calls to `sbrk` stay as they are. What they commit and give back above the static
//! heap goes through the pager that the library ships, on the model.

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_config::Limits;
use ringfort_pages::{Error, Pager, Policy};
use ringfort_sgx::Sgx2;
use ringfort_sgx_model::{Driver, Kernel, Machine};

use crate::script::{Script, Step};
use crate::stock::heap_only::{breaks, loaded, sbrk};
use crate::{Heap, Program, Tally};

pub(super) fn count(program: &Program, limits: &Limits, policy: Policy) -> Result<Tally, Error> {
    let mut tally = Tally::default();
    for script in &program.scripts {
        tally = tally.with(process(script, limits.static_memory, policy)?);
    }
    Ok(tally.on_top_of(loaded(limits), program.enclaves()))
}

fn process(script: &Script, static_heap: Pages, policy: Policy) -> Result<Tally, Error> {
    let breaks = breaks(script);
    let reach = breaks.iter().flatten().max().copied().unwrap_or_default();
    let span = PageRange::at(Page(0), reach.saturating_sub(static_heap).max(Pages(1)));
    let machine = Machine::new(Kernel::load(span, Pages::ZERO, Perm::RW, Driver::Stock));
    let mut pager = Pager::new(span, policy, Sgx2(&machine), Heap)?;
    let mut left_out = machine.counts();
    for step in sbrk(&breaks, static_heap) {
        match step {
            Step::Map(part, ..) => pager.commit(part.pages, policy.batch)?,
            Step::Shrink(part) => pager.discard(part.pages)?,
            _ => left_out = machine.counts(),
        }
    }
    let peak = machine.with_kernel(Kernel::take_peak);
    Ok(Tally {
        counts: machine.counts() - left_out,
        loaded: Pages::ZERO,
        peak_committed: peak,
        peak_anonymous: peak,
        kept: pager.census().kept,
    })
}
