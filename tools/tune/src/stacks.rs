//! Chooses one stack size for a program. In an enclave the stack limit is a setting, and the main
//! stack and glibc's default thread stacks all follow it.

use ringfort_base::{Page, PageRange, Pages};

use crate::script::{Kind, Region, Script, Step};

/// Depth depends on the input, an overflow is fatal and stacks are cheap, so the margin is wide.
const MARGIN: u64 = 2;
/// V8, for one, assumes this much without asking.
pub(crate) const SMALLEST: Pages = Pages::mib(1);

/// The most that was used of any stack that follows the limit.
pub(crate) fn depth(script: &Script) -> Pages {
    deepest(script, |region| matches!(region.kind, Kind::LimitStack { .. }))
}

/// The most that was used of any stack at all.
pub(crate) fn any_depth(script: &Script) -> Pages {
    deepest(script, Region::is_stack)
}

fn deepest(script: &Script, counts: impl Fn(Region) -> bool) -> Pages {
    let depths = script.steps.iter().filter_map(|step| {
        let Step::Touch(span, _) = step else { return None };
        let region = script.regions[span.region];
        counts(region).then(|| region.len - Pages(span.pages.start().0))
    });
    depths.max().unwrap_or_default()
}

pub(crate) fn size_for(depth: Pages) -> Pages {
    Pages((depth.0 * MARGIN).next_power_of_two())
}

/// Gives every stack that follows the limit `size` pages. Its guard and its top stay as they are.
pub(crate) fn resize(script: &mut Script, size: Pages) {
    let Script { regions, steps, .. } = script;
    steps.retain_mut(|step| {
        let Some(span) = step.span_mut() else { return true };
        let region = regions[span.region];
        if let Kind::LimitStack { guard } = region.kind {
            let moved = |page: Page| match Pages(page.0) {
                offset if offset <= guard => page,
                offset => Page((guard + size.saturating_sub(region.len - offset)).0),
            };
            span.pages = PageRange::new(moved(span.pages.start()), moved(span.pages.end()));
        }
        !span.pages.is_empty()
    });
    for region in regions {
        if let Kind::LimitStack { guard } = region.kind {
            region.len = guard + size;
        }
    }
}
