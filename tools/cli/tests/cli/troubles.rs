//! Troubles that users of enclaves have reported in public, each with a small program that has the
//! same cause. The causes are model-labelled: the reporters have not confirmed them.

use std::process::Command;

use crate::support::{Desk, FORTANIX, MANIFEST, MIB, OCCLUM, sdk_config, source};

/// <https://github.com/occlum/occlum/issues/1511>
#[test]
fn an_eighth_more_than_the_resident_peak_is_too_little() {
    let desk = Desk::with("holes 12");
    let advice = desk.tune("run.rec --runtime occlum --edmm off");
    let [touched, mapped] =
        ["touched", "mapped"].map(|it| advice.number(&format!("/program/peak_{it}_bytes")));
    assert!(touched < mapped && advice.number("/sizing/holes_bytes") >= 96 * MIB);
    assert!(advice.size("resource_limits.user_space_size") > mapped + 96 * MIB);

    desk.write("Occlum.json", OCCLUM.replace("300MB", &format!("{}MB", touched * 9 / 8 / MIB)));
    desk.json("check Occlum.json run.rec", 1).finds(
        "size-too-small",
        "error",
        &["user_space_size"],
    );
}

/// <https://github.com/occlum/occlum/issues/933>
#[test]
fn a_heap_as_large_as_the_user_space_needs_no_recording_to_be_found() {
    let desk = Desk::new();
    let heap = r#""default_heap_size": "65536MB""#;
    desk.write(
        "Occlum.json",
        OCCLUM.replace("300MB", "65536MB").replace(r#""default_heap_size": "32MB""#, heap),
    );
    desk.run("check Occlum.json").exits(1).shows("default_heap_size").shows("user_space_size");
}

/// <https://github.com/occlum/occlum/issues/1337>
#[test]
fn static_go_gets_a_size_for_each_of_occlums_pools() {
    let desk = Desk::new();
    let mut go = Command::new("go");
    go.args(["build", "-o"])
        .arg(desk.path("hello"))
        .arg(source("hello.go"))
        .env("CGO_ENABLED", "0");
    assert!(go.status().unwrap().success());
    desk.run("record -o run.rec -- ./hello").exits(0);
    desk.write("Occlum.json", OCCLUM);
    desk.json("check Occlum.json run.rec", 1).finds(
        "size-too-small",
        "error",
        &["user_space_size"],
    );

    let advice = desk.tune("run.rec --config Occlum.json --edmm off");
    assert!(advice.size("resource_limits.user_space_size") > 700 * MIB);
    assert!(advice.size("resource_limits.kernel_space_heap_size") > 32 * MIB);
    advice.finds("not-recorded", "note", &["kernel heap", "estimate"]);
    advice.finds("large-reservation", "warning", &["GOMEMLIMIT"]);
    assert_eq!(advice.0["config"]["outside"][0]["route"], "jq");
}

/// <https://github.com/gramineproject/graphene/issues/1359>
#[test]
fn one_large_mapping_fails_on_some_starts_only() {
    let desk = Desk::with("one-mapping 614");
    desk.write("app.manifest", format!("{MANIFEST}sgx.enclave_size = \"1G\"\n"));
    let check = desk.json("check app.manifest run.rec", 1);
    let message = check.finds("size-too-small", "error", &["of 1000 random layouts"]);
    let failed = message.split(" of 1000").next().unwrap().rsplit(' ').next().unwrap();
    // Neither part holds it when the top is from 38% to 62% of the way up, of the 17% to 100% drawn.
    assert!((280..360).contains(&failed.parse().unwrap()), "{message}");

    let said = desk.run("tune run.rec --edmm off --config app.manifest --write").exits(0);
    let said = said.shows("2G fits in 1000 of 1000 random layouts");
    assert!(!said.out.contains("disable_aslr") && !desk.read("app.manifest").contains("aslr"));
}

/// <https://github.com/Phala-Network/phala-blockchain/pull/1231>
#[test]
fn small_objects_get_room_in_the_break() {
    let desk = Desk::with("small-objects 40");
    assert!((40 * MIB..52 * MIB).contains(&desk.tune("run.rec").size("sys.brk.max_size")));
    desk.write("app.manifest", MANIFEST);
    desk.json("check app.manifest run.rec", 0).finds("brk-too-small", "warning", &["never"]);
    desk.json("verify app.manifest -- ./scenes small-objects 40", 0).finds(
        "limit-hit",
        "note",
        &["brk"],
    );
    // What malloc maps in place of the break takes room too.
    desk.write("app.manifest", format!("{MANIFEST}sgx.enclave_size = \"64M\"\n"));
    desk.json("check app.manifest run.rec", 1).finds("size-too-small", "error", &[]);
}

/// <https://github.com/gramineproject/gramine/issues/992>
#[test]
fn thread_slots_cover_the_peak_the_helpers_and_the_hosts_cores() {
    let desk = Desk::with("pool 20");
    let advice = desk.tune("run.rec --edmm off");
    let threads = advice.number("/program/peak_threads");
    assert_eq!(advice.size("sgx.max_threads"), threads + threads.div_ceil(4) + 3);
    advice.finds("threads-follow-cores", "note", &["--cores"]);
    assert!(desk.tune("run.rec --edmm off --cores 512").size("sgx.max_threads") > 4 * 512 + 20 + 3);

    desk.write("app.manifest", format!("{MANIFEST}sgx.max_threads = {}\n", threads + 2));
    desk.json("check app.manifest run.rec", 1).finds(
        "too-few-threads",
        "error",
        &["sgx.max_threads"],
    );
}

/// <https://github.com/supranational/blst/issues/195>
#[test]
fn a_large_frame_in_one_thread_sets_fortanixs_stack() {
    let desk = Desk::with("frame 144");
    desk.write("Cargo.toml", FORTANIX);
    desk.json("check Cargo.toml run.rec", 1).finds("stack-too-small", "error", &["stack-size"]);
    desk.json("verify Cargo.toml -- ./scenes frame 144", 1).finds(
        "limit-hit",
        "error",
        &["stack-size"],
    );
    assert_eq!(desk.tune("run.rec --config Cargo.toml --write").size("stack-size"), 512 << 10);
    assert!(desk.read("Cargo.toml").contains("stack-size"));
    desk.json("verify Cargo.toml -- ./scenes frame 144", 0);
}

/// <https://github.com/gramineproject/gramine/issues/927>
#[test]
fn one_page_of_webassembly_reserves_gigabytes() {
    let script = "globalThis.memory = new WebAssembly.Memory({initial: 1})";
    let advice = Desk::new().run_words(&["tune", "--json", "-", "--", "node", "-e", script]);
    let advice = advice.exits(0).document();
    advice.finds("large-reservation", "warning", &["--disable-wasm-trap-handler", "EDMM"]);
    assert_eq!(advice.setting("sgx.edmm_enable"), true);
}

/// <https://github.com/gramineproject/graphene/issues/2014>
#[test]
fn reservations_are_told_from_touched_memory_and_the_jvm_is_tamed() {
    let desk = Desk::with("reserve 8");
    let advice = desk.tune("run.rec");
    assert!(advice.number("/program/peak_touched_bytes") < MIB);
    advice.finds("large-reservation", "warning", &["1.0 GiB", "128.0 MiB"]);

    let plain = desk.tune("--edmm off -- java -version");
    let words = ["-Xmx", "CompressedClassSpaceSize", "ReservedCodeCacheSize"];
    let message = plain.finds("large-reservation", "warning", &words);
    let flags: Vec<_> = message.split(' ').filter(|word| word.starts_with("-X")).collect();
    let tamed = desk
        .tune(&format!("--edmm off --env MALLOC_ARENA_MAX=1 -- java {} -version", flags.join(" ")));
    assert!(
        tamed.size("sgx.enclave_size") <= 1024 * MIB && plain.size("sgx.enclave_size") > 2048 * MIB
    );
}

/// <https://github.com/gramineproject/gramine/issues/342>
#[test]
fn arenas_are_recognised_and_their_limit_is_tried() {
    let desk = Desk::new();
    let advice = desk.tune("--edmm off --try-allocators -- ./scenes arenas 16");
    advice.finds("malloc-arenas", "warning", &["MALLOC_ARENA_MAX", "lock", "larger enclave"]);
    assert!(!advice.has("large-reservation"));
    advice.finds("allocator-settings", "note", &["--env MALLOC_ARENA_MAX=1"]);
    assert!(advice.number("/trials/1/needed_bytes") < advice.number("/trials/0/needed_bytes") / 4);

    desk.write("app.manifest", format!("{MANIFEST}sgx.max_threads = 32\n"));
    let outcome = desk.json("verify app.manifest -- ./scenes arenas 16", 0);
    outcome.finds("limit-hit", "warning", &["address space", "sgx.enclave_size"]);
}

/// <https://github.com/scrtlabs/SafeTrace/pull/61>
#[test]
fn an_oversized_heap_is_shown_with_its_time_to_load() {
    let desk = Desk::with("hold 20");
    desk.write("Enclave.config.xml", sdk_config(&[("HeapMaxSize", "0x100000000")]));
    let said =
        desk.run("tune run.rec --config Enclave.config.xml").exits(0).shows("\"published\" costs");
    let row =
        said.out.lines().find_map(|line| line.trim().strip_prefix("Now: EDMM off, 4G")).unwrap();
    let load_ms: u64 = row.split_whitespace().next().unwrap().parse().unwrap();
    assert!((6_500..7_500).contains(&load_ms), "{row}");
    assert!(desk.tune("run.rec --config Enclave.config.xml").size("HeapMaxSize") < 28 * MIB);
}

/// <https://github.com/gramineproject/gramine/issues/1682>
#[test]
fn a_server_that_maps_for_each_request_leaves_edmm_off() {
    let desk = Desk::with("requests 1000");
    desk.run("tune run.rec").exits(0).shows("Leave EDMM off");
    let advice = desk.tune("run.rec");
    let [fixed, dynamic, pooled] = ["/choices/0", "/choices/1", "/policies/3"]
        .map(|at| ["load_ms", "run_ms"].map(|time| advice.ms(&format!("{at}/{time}"))));
    assert!(dynamic[0] < fixed[0] && dynamic[1] > 10.0 * fixed[1]);
    assert!(pooled[0] < fixed[0] && pooled[1] < dynamic[1] / 10.0);
}

/// <https://github.com/intel/confidential-computing.sgx/issues/829>
#[test]
fn an_sdk_config_is_judged_with_and_without_edmm() {
    let desk = Desk::with("hold 40");
    let heap =
        [("HeapMinSize", "0x100000"), ("HeapInitSize", "0x1000000"), ("HeapMaxSize", "0x8000000")];
    desk.write("off.xml", sdk_config(&heap));
    desk.json("check off.xml run.rec", 1).finds("size-too-small", "error", &["HeapInitSize"]);

    let edmm = [("MiscSelect", "1"), ("MiscMask", "0xFFFFFFFE")];
    desk.write("on.xml", sdk_config(&[&heap[..], &edmm].concat()));
    desk.json("check on.xml run.rec", 0).finds(
        "size-too-small",
        "warning",
        &["When", "EDMM", "HeapInitSize"],
    );
    desk.json("verify on.xml -- ./scenes hold 40", 0);
    desk.json("verify on.xml --edmm off -- ./scenes hold 40", 1);
}

/// <https://github.com/gramineproject/graphene/issues/1993>
#[test]
fn forks_are_counted_with_what_they_copy() {
    let desk = Desk::with("forks 20");
    let advice = desk.tune("run.rec");
    let message = advice.finds("fork-cost", "warning", &["20 forks", "threads", "workers"]);
    let copied = message.split(" MiB in all").next().unwrap().rsplit(' ').next().unwrap();
    assert!((640.0..720.0).contains(&copied.parse::<f64>().unwrap()), "{message}");
    assert!(!advice.has("shared-memory"));
    desk.tune("run.rec --runtime occlum").finds("fork-cost", "error", &["no fork"]);
}

/// <https://github.com/gramineproject/gramine/issues/2152>
#[test]
fn shared_memory_is_beyond_any_setting() {
    Desk::with("shared 1").tune("run.rec").finds("shared-memory", "error", &["No setting fixes"]);
}

/// <https://github.com/occlum/occlum/pull/340>
#[test]
fn a_growing_buffer_counts_twice_where_there_is_no_mremap() {
    let advice = Desk::with("grow 128").tune("run.rec");
    assert!(advice.number("/program/peak_mapped_bytes") < 136 * MIB);
    assert!(advice.number("/sizing/reserved_bytes") > (128 + 112) * MIB);
    advice.finds("realloc-copy", "warning", &["7 steps", "448.0 MiB"]);
}

/// <https://github.com/gramineproject/gramine/pull/1692>
///
/// That the page manager then gives zeroes is tested with the manager, on the model.
#[test]
fn a_discard_saves_nothing_in_gramine() {
    let advice = Desk::with("discard 64").tune("run.rec --edmm on");
    assert!(advice.number("/choices/1/eaug") > 16384 && advice.number("/choices/1/eremove") < 1024);
    advice.finds("discard-frees-nothing", "note", &["MADV_DONTNEED", "64.0 MiB"]);
}

/// <https://github.com/openenclave/openenclave/issues/4298>
#[test]
fn paging_is_foreseen_for_a_working_set_past_the_epc() {
    let desk = Desk::new();
    for order in ["sweep", "scatter"] {
        // At the EPC's own size, the program's code and stack tip it over.
        for (mib, pages) in [(16, false), (32, true), (128, true)] {
            let advice =
                desk.tune(&format!("--epc 32M --html report.html -- ./scenes {order} {mib}"));
            assert_eq!(advice.has("epc-paging"), pages, "{order} {mib}");
        }
        let report = desk.read("report.html");
        assert!(report.contains("your EPC: 32.0 MiB") && report.contains("Sampling counts"));
    }
}
