//! Keeps the values of a config that are as good as the advised ones. No two runs of a program are
//! quite alike, and each needless edit costs a signature.

use ringfort_base::Pages;
use ringfort_config::{Limits, Quantity};

use crate::stock::{self, Plan};
use crate::{Program, Question};

/// A value is near if it differs by no more than this part of the margin.
const MARGIN_DIVISOR: u64 = 4;

pub(crate) fn settle(plan: Plan, program: &Program, question: &Question) -> Plan {
    let advised = plan.limits;
    let mut variants = question.current.iter();
    let alike = variants.clone().find(|variant| variant.limits.edmm == advised.edmm);
    let Some(variant) = alike.or(variants.next()) else { return plan };

    let (mut limits, now) = (advised, variant.limits);
    let is_near = |now: u64, advised: u64| {
        now.abs_diff(advised) <= advised * u64::from(question.margin.0) / 100 / MARGIN_DIVISOR
    };
    let size = |now: Pages, advised: Pages| if is_near(now.0, advised.0) { now } else { advised };
    let is_known = |quantity| !variant.unknown.contains(&quantity);
    if is_known(Quantity::Memory) && is_known(Quantity::StaticMemory) && alike.is_some() {
        limits.memory = size(now.memory, advised.memory);
        limits.static_memory = size(now.static_memory, advised.static_memory).min(limits.memory);
    }
    if is_known(Quantity::Brk) {
        limits.brk = advised.brk.map(|brk| size(now.brk.unwrap_or(brk), brk));
    }
    let threads_are_near = is_near(now.threads.into(), advised.threads.into());
    if is_known(Quantity::Threads) && (question.keep_threads || threads_are_near) {
        limits.threads = now.threads;
    }
    if is_known(Quantity::KernelHeap) {
        // Ours is only an estimate, and the user may have raised it for a reason.
        limits.kernel_heap = advised.kernel_heap.max(now.kernel_heap);
    }
    let limits = Limits { exinfo: advised.exinfo || now.exinfo, ..limits };
    if limits == advised {
        return plan;
    }
    Plan { limits, tally: stock::count(program, question.runtime, &limits) }
}
