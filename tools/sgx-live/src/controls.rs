//! The functions of `model.h`, which documents them.

use ringfort_base::{Page, Pages};

use crate::host::Trick;
use crate::machine::{Fault, Machine};
use crate::runtime;
use crate::world::{self, Action};

/// `struct model_counts`.
#[repr(C)]
struct Counts {
    ocalls: u64,
    aex: u64,
    handler_calls: u64,
    exits: u64,
    host_faults: u64,
    eaug: u64,
    eaccept: u64,
    emodpe: u64,
    emodpr: u64,
    eremove: u64,
    instructions: u64,
    resident: u64,
}

#[unsafe(no_mangle)]
extern "C" fn model_create(size: u64, loaded: u64) -> u64 {
    let machine = Machine::new(Pages::holding(size), Pages::holding(loaded));
    let base = machine.memory.span().start().address();
    world::create(machine);
    runtime::attach_thread();
    base
}

#[unsafe(no_mangle)]
extern "C" fn model_attach_thread() {
    runtime::attach_thread();
}

#[unsafe(no_mangle)]
extern "C" fn model_counts() -> Counts {
    world::with(|machine, script| {
        let (hardware, ocalls) = (&machine.kernel.hardware, script.host.calls);
        let counts = hardware.counts;
        Counts {
            ocalls,
            aex: counts.aex,
            handler_calls: script.handler_calls,
            exits: ocalls + counts.aex + script.handler_calls,
            host_faults: counts.host_faults,
            eaug: counts.eaug,
            eaccept: counts.eaccept,
            emodpe: counts.emodpe,
            emodpr: counts.emodpr,
            eremove: counts.eremove,
            instructions: script.instructions,
            resident: hardware.resident().0,
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn model_allowed(address: u64) -> i32 {
    let page = Page::containing(address);
    let allowed = world::with(|machine, _| {
        machine.kernel.hardware.allowed(page) | machine.memory.protection(page)
    });
    allowed.bits().into()
}

#[unsafe(no_mangle)]
extern "C" fn model_is_tcs(address: u64) -> bool {
    world::with(|machine, _| machine.kernel.hardware.is_tcs(Page::containing(address)))
}

#[unsafe(no_mangle)]
extern "C" fn model_limit(pages: u64) {
    world::with(|machine, _| machine.kernel.limit = Some(Pages(pages)));
}

#[unsafe(no_mangle)]
extern "C" fn model_return_errors() {
    world::with(|_, script| script.returns_errors = true);
}

#[unsafe(no_mangle)]
extern "C" fn model_first_phase(handler: Option<extern "C" fn(u64) -> bool>) {
    world::with(|_, script| script.handlers.first_phase = handler);
}

#[unsafe(no_mangle)]
extern "C" fn model_last_resort(handler: Option<extern "C" fn(&Fault)>) {
    world::with(|_, script| script.handlers.last_resort = handler);
}

#[unsafe(no_mangle)]
extern "C" fn model_betray(trick: Trick, calls: u64) {
    world::with(|_, script| script.host.trick = Some((trick, script.host.calls + calls)));
}

#[unsafe(no_mangle)]
extern "C" fn model_interrupt_call(action: Action, calls: u64) {
    world::with(|_, script| script.during_call = Some((action, script.host.calls + calls)));
}

#[unsafe(no_mangle)]
extern "C" fn model_interrupt_instruction(action: Action, later: u64) {
    world::with(|_, script| {
        script.before_instruction = Some((action, script.instructions + later));
    });
}

#[unsafe(no_mangle)]
extern "C" fn model_fault_instruction(later: u64, times: u32) {
    world::with(|_, script| script.false_faults = Some((times, script.instructions + later)));
}

#[unsafe(no_mangle)]
extern "C" fn model_add_second_page(address: u64) {
    world::with(|machine, _| machine.add_second_page(Page::containing(address)));
}

#[unsafe(no_mangle)]
extern "C" fn model_inject_fault(address: u64, error_code: u32) -> i32 {
    runtime::offer(Fault::new(address, error_code))
}
