//! `ringfort tree compare`, on random accesses and on programs under QEMU.

mod programs;
mod refusals;

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::LazyLock;

use ringfort_tree_model::PLUGIN;
use serde_json::Value;

use crate::browser::{Browser, Visit};
use crate::support::{Desk, Document, Said, compiled};

static ACCESSES: LazyLock<PathBuf> = LazyLock::new(|| compiled(&["cc"], "accesses.c", "accesses"));

/// A desk that holds `./accesses`.
fn desk() -> Desk {
    let desk = Desk::new();
    // This says how to build the plugin, if it is missing.
    ringfort_tests::library(PLUGIN);
    symlink(&*ACCESSES, desk.path("accesses")).unwrap();
    desk
}

fn compare(desk: &Desk, arguments: &str) -> Said {
    desk.run(&format!("tree compare --json - {arguments}"))
}

fn document(arguments: &str) -> Document {
    compare(&desk(), arguments).exits(0).document()
}

fn slowdowns(document: &Document, setting: &str) -> [f64; 3] {
    [0, 1, 2].map(|index| document.0[setting][index]["slowdown"].as_f64().unwrap())
}

#[test]
fn random_accesses_give_each_scheme_a_slowdown_that_its_parts_add_up_to() {
    let [small, large] =
        ["64M", "512M"].map(|it| document(&format!("--random {it} --accesses 20000")));
    for setting in ["results", "full_size"] {
        let results = large.0[setting].as_array().unwrap();
        assert_eq!(
            results.iter().map(|it| &it["scheme"]).collect::<Vec<_>>(),
            ["mmt", "sgx", "vault"]
        );
        for (result, slowdown) in results.iter().zip(slowdowns(&large, setting)) {
            let cycles = result["predicted_cycles"].as_object().unwrap();
            let total: f64 = cycles.values().filter_map(Value::as_f64).sum();
            let own = cycles["instructions"].as_f64().unwrap() + cycles["data"].as_f64().unwrap();
            assert!((total / own - slowdown).abs() < 1e-4, "{result}");
        }
    }
    let [mmt, sgx, _] = slowdowns(&small, "results");
    assert!(1.0 < mmt && mmt < sgx && sgx < 10.0);
    let [mmt, sgx, vault] = slowdowns(&large, "results");
    assert!(10.0 * mmt < sgx.min(vault));
    assert!(slowdowns(&large, "full_size").iter().all(|&slowdown| slowdown < 10.0));
    let cycles = |part| large.number(&format!("/results/{part}"));
    assert!(10 * cycles("0/predicted_cycles/mounting") < cycles("1/predicted_cycles/paging"));
}

#[test]
fn each_option_changes_what_it_names() {
    let run = |options| document(&format!("--random 256M --accesses 5000 {options}"));
    let usual = run("--seed 1");
    for (option, lowers) in [
        ("--writes 10%", "/counted/write_backs"),
        ("--cache 512K --ways 16", "/counted/cache_misses"),
        ("--metadata-cache 64K", "/results/0/counted/nodes/reads"),
        ("--tlb 4096", "/counted/tlb_misses"),
        ("--memory-latency 40", "/results/0/predicted_cycles/nodes"),
        ("--paging-cost 1000", "/results/1/predicted_cycles/paging"),
    ] {
        assert!(run(option).number(lowers) < usual.number(lowers), "{option}");
    }
    assert_ne!(run("--seed 2").0["counted"], usual.0["counted"]);
}

#[test]
fn the_text_labels_its_figures_and_the_manual_has_the_command() {
    let desk = Desk::new();
    let said = desk.run("tree compare --random 1M --accesses 100").exits(0);
    said.shows("Predicted").shows("Counted").shows("Full-size trees").shows("Two stages, 4 KiB");
    desk.run("completions bash").exits(0).shows("--metadata-cache");
    desk.run("manual pages").exits(0);
    assert!(desk.read("pages/ringfort-tree-compare.1").contains(r"\-\-random"));
}

#[test]
fn the_page_loads_nothing_draws_to_scale_and_keeps_a_name_as_text() {
    const PROGRAM: &str = "./<script>alert(\"x\")<b>'&";
    let desk = desk();
    symlink(&*ACCESSES, desk.path(PROGRAM)).unwrap();
    let outputs = ["tree", "compare", "--html", "page.html", "--json", "-", "--"];
    let said = desk.run_words(&[&outputs[..], &[PROGRAM, "straddle", "130", "1"]].concat());
    let [mmt, sgx, _] = slowdowns(&said.exits(0).document(), "results");

    let mut browser = Browser::start();
    assert_eq!(browser.open(&desk.path("page.html"), 340, "dark"), Visit::default());
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    assert_eq!(browser.evaluate("document.querySelectorAll('script, b').length"), 0);
    let text = browser.evaluate("document.body.innerText");
    assert!([PROGRAM, "Without the paging"].iter().all(|it| text.as_str().unwrap().contains(it)));
    let widths = browser.evaluate(
        "[...document.querySelectorAll('.bar div')].map(bar =>
            [...bar.children].reduce((sum, it) => sum + it.getBoundingClientRect().width, 0))",
    );
    let drawn = widths[0].as_f64().unwrap() / widths[1].as_f64().unwrap();
    assert!((drawn - mmt / sgx).abs() < 0.01, "{widths}");
}
