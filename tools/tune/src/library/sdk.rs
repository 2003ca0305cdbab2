//! `libsgx_mm.a` under the Intel SDK's heap, with the host hook that batches.
//!
//! The heap's calls to `sbrk` stay as they are. What they commit and give back above the static
//! heap goes through the page manager, on the model.

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_config::Limits;
use ringfort_pages::{Error, Policy};
use ringfort_sgx_model::{Driver, Kernel, Machine};

use crate::player::Player;
use crate::script::{Kind, Region, Script, Step};
use crate::stock::heap_only::{breaks, loaded, sbrk};
use crate::{Program, Tally};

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
    let len = reach.saturating_sub(static_heap).max(Pages(1));
    let heap = Script {
        regions: vec![Region { len, kind: Kind::Brk, inherited: false }],
        warms_up: script.warms_up,
        ..Script::default()
    };
    let kernel = Kernel::load(PageRange::at(Page(0), len), Pages::ZERO, Perm::RW, Driver::Stock);
    let machine = Machine::new(kernel);
    let mut player = Player::new(&heap, policy, &machine)?;
    for step in [Step::PlaceBrk].into_iter().chain(sbrk(&breaks, static_heap)) {
        player.play(step)?;
    }
    Ok(player.tally())
}
