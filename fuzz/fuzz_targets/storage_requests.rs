//! No requests panic the file system server, or reach another program's store.

#![no_main]

#[path = "../../trusted/storage/tests/storage/rig/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
#[expect(clippy::cast_possible_truncation, reason = "the workspace allows it in tests")]
mod rig;

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    rig::script::play(&rig::Rig::over(rig::Files::new()), script);
});
