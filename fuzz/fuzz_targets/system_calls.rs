//! No system calls, and no answers of the host's, make the runtime of RISC-V enclaves panic or fault.

#![no_main]

#[path = "../../trusted/enclave/tests/runtime/sim/mod.rs"]
#[expect(clippy::cast_possible_truncation, reason = "the workspace allows it in tests")]
mod sim;

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    sim::script::play(script);
});
