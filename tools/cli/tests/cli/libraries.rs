//! What `tune` and `check` say of the preload library and `libsgx_mm.a`.

use std::process::Command;

use ringfort_tests::{checkout, library};
use serde_json::Value;

use crate::support::{Desk, MANIFEST, Said, source};

const PRELOAD: &str = "libringfort-preload.so";
const ADD: &str = "--preload --preload-path /opt/libringfort-preload.so";

/// The pages that `command` would make Gramine add: without the library, as predicted with it, and
/// from a recording in which the real one is loaded.
fn pages_added(desk: &Desk, command: &[&str]) -> [u64; 3] {
    let tune = |options: &[&str]| {
        let words = [&["tune", "--json", "-", "--max-startup", "40ms"], options, &["--"], command];
        desk.run_words(&words.concat()).exits(0).document()
    };
    let plain = tune(&[]);
    assert_eq!(plain.0["library"]["policy"], "auto");
    let loaded = format!("LD_PRELOAD={}", library(PRELOAD).display());
    let real = tune(&["--env", &loaded, "--env", "RINGFORT_STATS=stats.json"]);
    [plain.number("/choices/1/eaug"), plain.number("/library/eaug"), real.number("/choices/1/eaug")]
}

/// The pages that the library itself last said it had added.
fn counted(desk: &Desk) -> u64 {
    let last: Value =
        serde_json::from_str(desk.read("stats.json").lines().last().unwrap()).unwrap();
    last["added_bytes"].as_u64().unwrap() / 4096
}

/// Within a twentieth, or the few pages that a small program's slabs may differ by.
fn is_near(predicted: u64, real: u64) -> bool {
    predicted.abs_diff(real) <= 64.max(real / 20)
}

#[test]
fn the_prediction_is_near_what_the_real_library_does() {
    let desk = Desk::new();
    let [_, idle, _] = pages_added(&desk, &["./scenes", "requests", "0"]);
    for scene in
        [["requests", "200"], ["tides", "32"], ["grow", "96"], ["holes", "4"], ["hold", "32"]]
    {
        let [stock, predicted, real] = pages_added(&desk, &[&["./scenes"], &scene[..]].concat());
        let own = counted(&desk);
        println!("{scene:?}: {stock} without, {predicted} predicted, {real} real, {own} counted");
        assert!(is_near(predicted, real) && is_near(predicted - idle, own), "{scene:?}");
    }
    // The command may be a version manager's script, whose forks would outweigh the program.
    let python = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    let python = Said::from(python.unwrap()).exits(0).out;
    let gcbench = checkout().join("examples/gcbench.py");
    let [stock, predicted, real] =
        pages_added(&desk, &[python.trim_end(), gcbench.to_str().unwrap(), "25"]);
    println!("GCBench: {stock} without, {predicted} predicted, {real} real");
    assert!(is_near(predicted, real) && stock > real + real / 4);
}

#[test]
fn it_is_recommended_only_where_it_is_the_best_way_to_run() {
    let says = |desk: &Desk, options: &str, recommended: bool, words: &str| {
        let tune = format!("tune run.rec --json advice.json{options}");
        desk.run(&tune).exits(0).shows(PRELOAD).shows(words);
        let advice: Value = serde_json::from_str(&desk.read("advice.json")).unwrap();
        assert_eq!(advice["library"]["recommended"], recommended);
    };
    says(&Desk::with("requests 200"), "", true, "--preload adds it");
    says(&Desk::with("hold 40"), "", false, "it gains nothing");
    let desk = Desk::with("tides 64");
    says(&desk, " --margin 0", false, "only if you need EDMM");
    says(&desk, " --margin 0 --edmm on", true, "Recommended, with the policy auto");
    for options in ["--edmm off", "--runtime occlum"] {
        assert!(desk.tune(&format!("run.rec {options}")).0["library"].is_null());
    }
}

#[test]
fn a_static_program_is_out_of_reach() {
    let desk = Desk::new();
    let mut cc = Command::new("cc");
    cc.args(["-static", "-D_GNU_SOURCE", "-pthread", "-o"]).arg(desk.path("static"));
    assert!(cc.arg(source("scenes.c")).status().unwrap().success());
    let advice = desk.tune(&format!("{ADD} -- ./static requests 200"));
    advice.finds("preload-no-gain", "warning", &["statically"]);
    assert_eq!(advice.number("/library/eaug"), advice.number("/choices/1/eaug"));
}

#[test]
fn only_a_request_adds_it_and_then_it_stays() {
    let desk = Desk::with("requests 200");
    desk.write("app.manifest", format!("{MANIFEST}loader.env.LD_PRELOAD = \"libattest.so\"\n"));
    let tune = "tune run.rec --config app.manifest --write";
    desk.run(tune).exits(0);
    assert!(!desk.read("app.manifest").contains("ringfort"));

    let said = desk.run(&format!("{tune} {ADD}")).exits(0).shows("Sign the enclave again");
    assert!(said.err.contains("there is no /opt/libringfort-preload.so"));
    let written = desk.read("app.manifest");
    for line in [
        "sgx.edmm_enable = true",
        "loader.env.LD_PRELOAD = \"libattest.so:/libringfort-preload.so\"",
        "loader.env.RINGFORT_POLICY = \"auto\"",
        "path = \"/libringfort-preload.so\", uri = \"file:/opt/libringfort-preload.so\"",
        "sgx.trusted_files = [\"file:/opt/libringfort-preload.so\"]",
    ] {
        assert!(written.contains(line), "{written}");
    }
    for again in [tune, &format!("{tune} --preload")] {
        desk.run(again).exits(0).shows("already has these settings");
    }
    desk.run("check app.manifest run.rec").exits(0).shows("no problems");
}

#[test]
fn a_manifests_own_policy_is_predicted_checked_and_kept() {
    let desk = Desk::with("requests 200");
    desk.write("app.manifest", MANIFEST);
    let tune = "run.rec --config app.manifest --write";
    desk.tune(&format!("{tune} {ADD}"));
    let best = desk.read("app.manifest");

    desk.write("app.manifest", best.replace("\"auto\"", "\"edmm\""));
    let advice = desk.tune(tune);
    assert!(advice.0["library"]["policy"] == "edmm" && advice.0["config"]["changed"] == false);
    assert!(advice.has("preload-no-gain"));
    desk.json("check app.manifest run.rec", 0).finds("preload-no-gain", "warning", &["edmm"]);

    desk.write("app.manifest", best.replace("\"auto\"", "\"auto+pre=1M\""));
    desk.json("check app.manifest", 1).finds("bad-policy", "error", &["+pre"]);
    desk.tune(&format!("{tune} --preload"));
    assert_eq!(desk.read("app.manifest"), best);
    desk.tune(&format!("{tune} --edmm off")).finds("preload-without-edmm", "warning", &[]);
}

#[test]
fn the_installed_library_is_added_and_a_missing_one_is_named() {
    let desk = Desk::with("requests 200");
    for folder in ["a tree/bin", "a tree/lib/ringfort"] {
        std::fs::create_dir_all(desk.path(folder)).unwrap();
    }
    let [program, file] = ["bin/ringfort", &format!("lib/ringfort/{PRELOAD}")]
        .map(|part| desk.path("a tree").canonicalize().unwrap().join(part));
    // Were this process to write the copy, another test's child could still hold it open.
    let copy = Command::new("cp").arg(env!("CARGO_BIN_EXE_ringfort")).arg(&program).status();
    assert!(copy.unwrap().success());
    let mut tune = Command::new(program);
    tune.args(["tune", "--preload"]).arg(desk.path("run.rec"));
    Said::from(tune.output().unwrap()).refuses("cargo xtask install");

    std::fs::copy(library(PRELOAD), &file).unwrap();
    let uri = format!("sgx.trusted_files = [\"file:{}\"]", file.display());
    Said::from(tune.output().unwrap()).exits(0).shows("sgx.edmm_enable = true").shows(&uri);
}

#[test]
fn a_request_that_cannot_be_met_is_refused_before_the_program_runs() {
    let desk = Desk::new();
    for (options, cause) in [
        ("--preload --runtime occlum", "for Gramine"),
        ("--preload --edmm off", "without EDMM"),
        ("--preload --preload-path lib/ringfort", PRELOAD),
        ("--preload-path libringfort-preload.so", "--preload"),
    ] {
        desk.run(&format!("tune {options} -- touch ran")).refuses(cause);
    }
    assert!(!desk.path("ran").exists());
}

#[test]
fn the_sdks_policy_comes_as_source_that_defines_it_in_c_and_in_cxx() {
    let desk = Desk::with("tides 32");
    let options = "run.rec --runtime sgx-sdk --objective startup";
    let advice = desk.tune(options);
    let policy = advice.0["library"]["policy"].as_str().unwrap();
    assert!(policy.starts_with("edmm+batch+lf=") && advice.0["library"]["recommended"] == true);
    assert!(advice.number("/library/eaug") * 9 < advice.number("/choices/1/eaug"));

    let screen = desk.run(&format!("tune {options}")).exits(0).shows("does not fault").out;
    let lines = screen.lines().skip_while(|line| !line.contains("#include")).take(2);
    desk.write("policy.c", lines.collect::<Vec<_>>().join("\n"));
    let main = "#include <ringfort/mm.h>\n#include <stdio.h>\n\
                int main(void) { puts(ringfort_mm_policy); }\n";
    desk.write("main.c", main);
    for language in ["c", "c++"] {
        let mut cc = Command::new("cc");
        cc.arg("-I").arg(checkout().join("include")).args(["main.c", "-x", language, "policy.c"]);
        assert!(cc.current_dir(desk.path("")).status().unwrap().success());
        Said::from(Command::new(desk.path("a.out")).output().unwrap()).exits(0).shows(policy);
    }
}
