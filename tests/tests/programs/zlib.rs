//! zlib, as a static library and as a shared one, with the whole heap in `paged`.

use std::fs;

use ringfort_tests::programs::ZLIB;
use ringfort_tests::{Launch, full};

use crate::support::{Scratch, WHOLE_HEAP, both};

/// Smaller than the state of one compressor.
const CACHE: &str = "256K";

#[test]
fn zlib_passes_its_tests_and_compresses_to_the_same_bytes() {
    if !full() {
        return;
    }
    let ([plain, ours], scratch) = (both(ZLIB, WHOLE_HEAP), Scratch::new());
    let run = |script: &str, folder| Launch::script(script, folder).options(scratch.options(CACHE));

    for target in ["teststatic", "testshared", "test64"] {
        let make = format!(
            "make --silent --old-file=all --old-file=static --old-file=shared --old-file=all64 {target}"
        );
        assert!(run(&make, ours.folder()).run().ok().contains("test OK"), "{target}");
        scratch.assert_outgrew(CACHE);
    }
    let [expected, found] =
        [&plain, &ours].map(|built| run("./infcover", built.folder()).run().ok());
    assert_eq!(found, expected);
    assert!(scratch.misses() > 0);

    let [expected, found] = [&plain, &ours].map(|built| {
        let compress = r#"cat ChangeLog crc32.h deflate.c | ./minigzip -9 > "$OUT""#;
        let out = scratch.path().join("out.gz");
        run(compress, built.folder()).env("OUT", &out).run().ok();
        fs::read(out).unwrap()
    });
    assert!(found == expected && found.len() > 100_000);
    scratch.assert_outgrew(CACHE);
}
