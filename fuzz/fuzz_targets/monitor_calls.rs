//! No sequence of calls panics the RISC-V monitor, or breaks an invariant of ownership or
//! of its hardware.

#![no_main]

#[path = "../../trusted/monitor/tests/monitor/sim/mod.rs"]
#[expect(dead_code, reason = "the monitor's own tests use the rest")]
#[expect(clippy::cast_possible_truncation, reason = "the workspace allows it in tests")]
mod sim;

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    match script {
        [128..=255, ..] => sim::script::play_on_chips(script),
        _ => sim::script::play(script),
    };
});
