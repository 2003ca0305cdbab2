//! Lua, with the whole heap in `paged`.

use std::path::PathBuf;
use std::{env, fs};

use ringfort_tests::programs::{Built, LUA};
use ringfort_tests::{Launch, full};

use crate::suite::{Exception, Suite, whole};
use crate::support::{SUITE, Scratch, WHOLE_HEAP, both};

const CACHE: &str = "1M";

/// Files of the suite that are not tests to run on their own.
const NOT_TESTS: [&str; 5] = ["all.lua", "big.lua", "bwcoercion.lua", "heavy.lua", "tracegc.lua"];
const EXCEPTIONS: &[Exception] = &[];

#[test]
fn lua_prints_the_same_with_its_heap_in_a_small_cache() {
    let scratch = Scratch::new();
    let [expected, found] = both(LUA, WHOLE_HEAP).map(|built| {
        let lua = Launch::new(built.folder().join("src/lua"), scratch.path()).arg("-");
        lua.stdin(include_str!("tour.lua")).options(scratch.options(CACHE)).run().ok()
    });
    assert!(expected.ends_with("done\n"), "{expected}");
    assert_eq!(found, expected);
    scratch.assert_outgrew(CACHE);
}

/// Lua's release, and so Debian's source, leaves its suite out.
#[test]
fn lua_passes_its_own_suite() {
    let public = env::var_os("RINGFORT_PUBLIC_FILES").map(PathBuf::from);
    let suite = public.map(|folder| folder.join("lua-5.4.4-tests")).filter(|suite| suite.exists());
    let Some(suite) = suite.filter(|_| full()) else { return };

    let scratch = Scratch::new();
    let copy = r#"cp -r "$SUITE/." . && chmod -R u+w . && mkdir -p libs/P1"#;
    Launch::script(copy, scratch.path()).env("SUITE", &suite).run().ok();
    let names = fs::read_dir(&suite).unwrap().map(|file| file.unwrap().file_name());
    let names = names.map(|name| name.into_string().unwrap());
    let is_test =
        |name: &String| name.strip_suffix(".lua").is_some() && !NOT_TESTS.contains(&&**name);
    let parts = names.filter(is_test).chain(["-e_U=true all.lua".into()]).collect();

    let run = |built: &Built, part: &str| {
        let lua = Launch::new(built.folder().join("src/lua"), scratch.path()).args(part.split(' '));
        whole(part, &lua.options(scratch.options(CACHE)).patience(SUITE).run())
    };
    Suite { parts, at_least: 25, at_once: 1, timed: false, run: &run, exceptions: EXCEPTIONS }
        .assert_passes(&both(LUA, WHOLE_HEAP));
    scratch.assert_outgrew(CACHE);
}
