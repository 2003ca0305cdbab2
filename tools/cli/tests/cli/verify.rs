//! `ringfort verify`.

use crate::support::{Desk, MANIFEST};

fn desk_with(keys: &str) -> Desk {
    let desk = Desk::new();
    desk.write("app.manifest", format!("{MANIFEST}{keys}\n"));
    desk
}

#[test]
fn each_limit_is_named_when_it_is_hit() {
    let desk = desk_with("sgx.enclave_size = \"128M\"\nsgx.max_threads = 8");
    for (within, past, limit, key) in [
        ("hold 20", "hold 200", "address-space", "sgx.enclave_size"),
        ("frame 100", "frame 300", "stack", "sys.stack.size"),
        ("frame 1", "pool 8", "threads", "sgx.max_threads"),
    ] {
        desk.run(&format!("verify app.manifest -- ./scenes {within}")).exits(0).shows("passed");
        let outcome = desk.json(&format!("verify app.manifest -- ./scenes {past}"), 1);
        outcome.finds("limit-hit", "error", &[key]);
        let hits = outcome.0["limits_hit"].as_array().unwrap();
        assert!(hits.iter().any(|hit| hit["limit"] == limit), "{hits:?}");
    }
}

#[test]
fn a_program_sees_the_enclave_as_its_machine() {
    let desk = desk_with("sgx.enclave_size = \"256M\"");
    desk.run("verify app.manifest -- ./scenes self-sizing 64").exits(0);
    desk.run("record -o run.rec -- ./scenes self-sizing 64").exits(99);
}

#[test]
fn a_failure_of_the_programs_own_is_not_blamed_on_a_limit() {
    let outcome = desk_with("").json("verify app.manifest -- false", 1);
    outcome.finds("failed-run", "error", &["status 1"]);
    assert!(!outcome.has("limit-hit"));
}

#[test]
fn a_size_from_the_build_can_be_given() {
    let desk = desk_with("sgx.enclave_size = \"{{ size }}\"");
    let outcome = desk.json("verify app.manifest -- ./scenes hold 200", 0);
    outcome.finds("limit-unknown", "warning", &["--enclave-size"]);
    desk.json("verify app.manifest --enclave-size 128M -- ./scenes hold 200", 1);
}

#[test]
fn a_server_is_stopped_at_the_timeout() {
    desk_with("")
        .run("verify app.manifest --timeout 1s -- ./scenes serve 8")
        .exits(0)
        .shows("passed");
}
