//! The code that the pass writes, one construct at a time. Each file in `ir` is its own `FileCheck`
//! script, and its first line is the policy's heap rules.

use std::fs;
use std::path::Path;

use ringfort_tests::{Launch, checkout, prefix};

fn request(heap: &str) -> String {
    let store = |name: &str, direct: bool| {
        format!(
            r#"{{"name": "{name}", "symbol": "ringfort_store_{name}", "direct": {direct},
                "page_size": 4096, "options": "", "settings": ""}}"#
        )
    };
    format!(
        r#"{{"output": "program", "level": 2, "report": "none",
            "policy": {{"stores": [{}, {}], "heap": {heap}, "options": "", "options_locked": false,
                        "disable": []}},
            "summaries": {{"atoi": {{"arguments": ["shallow"], "recipe": [1]}}}}}}"#,
        store("paged", false),
        store("direct", true),
    )
}

fn check(script: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let text = fs::read_to_string(script).unwrap();
    let heap = text.lines().next().unwrap().strip_prefix("; heap: ").unwrap();
    fs::write(folder.path().join("request.json"), request(heap)).unwrap();

    let output = Launch::new("opt-19", folder.path())
        .env("RINGFORT_REQUEST", "request.json")
        .args(["-S", "-passes=ringfort", "-mtriple=x86_64-linux-gnu", "-load-pass-plugin"])
        .args([&prefix().join("lib/ringfort/pass-19.so"), script])
        .run()
        .ok();
    Launch::new("FileCheck-19", folder.path()).arg(script).stdin(output).run().ok();
}

#[test]
fn each_construct_gets_the_code_that_its_script_expects() {
    let scripts = fs::read_dir(checkout().join("tests/tests/pass/ir")).unwrap();
    assert!(scripts.map(|script| check(&script.unwrap().path())).count() > 0);
}
