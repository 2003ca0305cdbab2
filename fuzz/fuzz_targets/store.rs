//! No store panics the file system server: neither any bytes of the host's, nor any table that a
//! caller has sealed with its own key. The first byte chooses, and the last are requests.

#![no_main]

#[path = "../../trusted/storage/tests/storage/rig/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
#[expect(clippy::cast_possible_truncation, reason = "the workspace allows it in tests")]
mod rig;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((kind, rest)) = bytes.split_first() else { return };
    let (body, script) = rest.split_at(rest.len() / 512 * 512);
    let files = if kind % 2 == 0 {
        rig::forge::store(1, body, &[])
    } else {
        [(rig::file_name(1), body.into())].into()
    };
    rig::script::play(&rig::Rig::over(files), script);
});
