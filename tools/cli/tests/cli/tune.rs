//! `ringfort tune`, without a config.

use std::path::Path;

use crate::support::{Desk, MIB};

#[test]
fn the_readmes_command_gives_two_answers() {
    let gcbench = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/gcbench.py");
    let command = ["tune", "--json", "advice.json", "--", "python3", gcbench.to_str().unwrap()];
    let desk = Desk::new();
    let mut said = desk.run_words(&command).exits(0);
    assert!(said.err.contains("trees built") && !said.out.contains("trees built"));
    for text in ["Touched", "Mapped", "Needed", "1. Stock Gramine today", "2. With Ringfort's"] {
        said = said.shows(text);
    }
    let advice: serde_json::Value = serde_json::from_str(&desk.read("advice.json")).unwrap();
    for key in ["sgx.enclave_size", "sgx.edmm_enable", "sgx.max_threads", "sgx.use_exinfo"]
        .into_iter()
        .chain(["sys.stack.size", "sys.brk.max_size"])
    {
        said = said.shows(&format!("{key} = {}", advice["settings"][key]));
    }
    assert!(advice["program"]["peak_touched_bytes"].as_u64().unwrap() > 128 * MIB);
}

#[test]
fn each_objective_and_limit_moves_the_choice() {
    let desk = Desk::with("hold 100");
    let edmm =
        |options: &str| desk.tune(&format!("run.rec {options}")).setting("sgx.edmm_enable").clone();
    assert_eq!(edmm("--edmm on"), true);
    assert_eq!(edmm("--edmm off --objective startup"), false);
    assert_eq!(edmm("--objective startup"), true);
    assert_eq!(edmm("--objective memory"), true);
    assert_eq!(desk.tune("run.rec --edmm off").0["policy"], "static");

    let quick = desk.tune("run.rec --max-startup 200ms");
    let policy = quick.0["policy"].as_str().unwrap();
    assert!(
        desk.json(&format!("replay run.rec --policy {policy}"), 0).ms("/results/0/load_ms")
            <= 200.0
    );
    assert!(!quick.has("limit-unmet"));
    desk.tune("run.rec --max-memory 50M").finds("limit-unmet", "warning", &["Gramine"]);
}

#[test]
fn one_setting_fits_several_recordings() {
    let desk = Desk::with("hold 200");
    desk.run("record -o threads.rec -- ./scenes pool 30").exits(0);
    let [memory, threads, both] = ["run.rec", "threads.rec", "threads.rec run.rec"]
        .map(|runs| desk.tune(&format!("{runs} --edmm off")));
    assert!(threads.size("sgx.enclave_size") < memory.size("sgx.enclave_size"));
    assert!(both.size("sgx.enclave_size") >= memory.size("sgx.enclave_size"));
    assert_eq!(both.setting("sgx.max_threads"), threads.setting("sgx.max_threads"));
}

#[test]
fn the_parts_of_the_size_add_up_and_follow_the_margin() {
    let desk = Desk::with("hold 100");
    for (option, percent) in [("", 25), (" --margin 0", 0), (" --margin 100%", 100)] {
        let advice = desk.tune(&format!("run.rec --edmm off{option}"));
        let part = |name| advice.number(&format!("/sizing/{name}_bytes"));
        let sum: u64 = ["reserved", "holes", "aslr", "runtime"].map(part).iter().sum();
        assert!((sum * percent / 100).abs_diff(part("margin")) < 4096);
        assert_eq!(sum + part("margin"), part("needed"));
        assert_eq!(advice.size("sgx.enclave_size"), part("needed").next_power_of_two());
    }
}

#[test]
fn each_runtime_gets_its_own_keys_and_units() {
    let desk = Desk::with("hold 100");
    for (runtime, key, unit, most) in [
        ("sgx-sdk", "HeapMaxSize", 1, 135),
        ("occlum", "resource_limits.user_space_size", 1, 185),
        ("open-enclave", "NumHeapPages", 4096, 135),
        ("ego", "heapSize", MIB, 155),
        ("fortanix", "heap-size", 1, 135),
    ] {
        let advice = desk.tune(&format!("run.rec --runtime {runtime} --edmm off"));
        assert!((125..most).contains(&(advice.size(key) * unit / MIB)), "{advice:#?}");
        assert!(advice.has("not-recorded") && advice.setting("sgx.enclave_size").is_null());
    }
}

#[test]
fn harmonys_static_size_is_the_sdks_least_and_first_heap() {
    let advice = Desk::with("hold 100").tune("run.rec --runtime sgx-sdk --max-startup 105ms");
    let size = advice.size("HeapMinSize");
    assert!((40 * MIB..50 * MIB).contains(&size), "{advice:#?}");
    assert_eq!(advice.size("HeapInitSize"), size);
    assert!(advice.size("HeapMaxSize") > 125 * MIB);
    advice.finds("edmm-inactive", "warning", &["HeapInitSize"]);
}

#[test]
fn the_peaks_of_sgx_emmt_stand_in_for_a_recording() {
    let desk = Desk::new();
    let log = "Enclave: \"a.so\"\n  [Peak stack used]: 300 KB\n  [Peak heap used]:  65536 KB\n";
    for text in [log.into(), format!("\u{feff}{}", log.replace('\n', "\r\n")), log.to_uppercase()] {
        desk.write("gdb.log", text);
        let advice = desk.tune("--emmt gdb.log --edmm off");
        assert_eq!(advice.size("HeapMaxSize"), 82 * MIB);
        assert_eq!(advice.size("StackMaxSize"), MIB);
    }
    desk.write("gdb.log", "[Peak stack used]: 3 KB\n[Can't get peak heap used]: You may use");
    desk.run("tune --emmt gdb.log").refuses("[Peak heap used]");
    desk.write("gdb.log", [log, &log.replace("a.so", "b.so")].concat());
    desk.run("tune --emmt gdb.log").refuses("one enclave");
}

#[test]
fn a_leak_is_still_growing_and_a_plateau_is_not() {
    Desk::with("leak 60").tune("run.rec").finds("still-growing", "warning", &["scenes"]);
    assert!(!Desk::with("level 60").tune("run.rec").has("still-growing"));
}

#[test]
fn a_plain_program_has_no_findings() {
    assert_eq!(Desk::with("hold 20").tune("run.rec").0["findings"], serde_json::json!([]));
}

#[test]
fn a_wrappers_forks_are_put_down_to_it() {
    let command = ["tune", "--json", "-", "--", "sh", "-c", "/bin/true; exec ./scenes hold 1"];
    let advice = Desk::new().run_words(&command).exits(0).document();
    advice.finds("fork-cost", "note", &["1 fork", "wrapper", "scenes"]);
}

#[test]
fn replicas_share_the_epc_and_loading_past_it_is_dearer() {
    let desk = Desk::with("hold 100");
    let load = |host: &str| desk.tune(&format!("run.rec {host}")).ms("/choices/0/load_ms");
    assert!(load("--epc 1G --replicas 16") > 2.0 * load("--epc 1G"));
}

#[test]
fn completions_and_manual_pages_cover_the_options() {
    let desk = Desk::new();
    desk.run("completions bash").exits(0).shows("--objective");
    desk.run("manual pages").exits(0);
    assert!(desk.read("pages/ringfort.1").contains("verify"));
    assert!(desk.read("pages/ringfort-tune.1").contains("objective"));
}
