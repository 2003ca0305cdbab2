//! `libsgx_mm_host.a`, linked as users link it, to libraries that are shaped like Intel's.

#![cfg(target_os = "linux")]

use ringfort_tests::{Launch, checkout, library};

const FLAGS: &str =
    "-Wl,--undefined=enclave_alloc,--export-dynamic-symbol=enclave_alloc -lsgx_mm_host";

const RUNTIME: &str = r#"
    mkdir sdk psw
    shared() { name=$1; shift; cc -D_GNU_SOURCE -shared -fPIC -Wl,-soname=$name "$@"; }
    shared libsgx_urts.so.2 -o sdk/libsgx_urts.so -DSTUB "$HERE/urts.c"
    shared libsgx_enclave_common.so.1 -o psw/libsgx_enclave_common.so.1 "$HERE/common.c"
    shared libsgx_urts.so.2 -o psw/libsgx_urts.so.2 "$HERE/urts.c" psw/libsgx_enclave_common.so.1
    export LD_LIBRARY_PATH=psw
"#;

/// Builds `source` with `flags`, runs it, and returns what it printed.
fn run(source: &str, flags: &str) -> String {
    let (folder, hook) = (tempfile::tempdir().unwrap(), library("libsgx_mm_host.a"));
    let cc = r#"cc -D_GNU_SOURCE -I"$LIB/../../include" -L"$LIB" -Lsdk -o app"#;
    let script = format!(r#"{RUNTIME} {cc} "$HERE/{source}" {flags}; ./app"#);
    let launch = Launch::script(&script, folder.path()).env("LIB", hook.parent().unwrap());
    launch.env("HERE", checkout().join("host/sgx/tests/hook")).run().ok()
}

fn report(committed: u32) -> String {
    format!(
        "now: 0, {committed} pages\nstack: 0, {committed} pages\non demand: 0, 0 pages\n\
         reserved: 0, 0 pages\nrefused: 9, 0 pages\n"
    )
}

#[test]
fn the_documented_flags_make_a_request_to_commit_add_every_page() {
    for page in ["docs/hardware.md", "include/ringfort/mm_host.h"] {
        assert!(std::fs::read_to_string(checkout().join(page)).unwrap().contains(FLAGS), "{page}");
    }
    for flags in [format!("-lsgx_urts {FLAGS}"), format!("-Wl,--gc-sections {FLAGS} -lsgx_urts")] {
        assert_eq!(run("app.c", &flags), report(150), "{flags}");
    }
}

#[test]
fn the_library_alone_changes_nothing() {
    assert_eq!(run("app.c", "-lsgx_urts -lsgx_mm_host"), report(0));
}

#[test]
fn a_runtime_that_is_loaded_later_is_found() {
    assert_eq!(run("app.c", &format!("-DPLUGIN {FLAGS}")), report(150));
}

#[test]
fn a_fault_that_fails_ends_the_batch_without_a_signal() {
    run("populate.c", "-lsgx_mm_host");
}
