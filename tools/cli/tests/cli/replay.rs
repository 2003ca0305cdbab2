//! `ringfort replay`.

use crate::support::{Desk, MIB};

#[test]
fn results_come_in_order_with_every_field() {
    let desk = Desk::with("hold 64");
    let policies = "--policy static --policy EDMM+Demand --policy edmm+pre=32M";
    let replayed = desk.json(&format!("replay run.rec {policies} --enclave-size 256M"), 0);
    let results = replayed.0["results"].as_array().unwrap();
    let names: Vec<_> = results.iter().map(|result| &result["policy"]).collect();
    assert_eq!(names, ["static", "EDMM+Demand", "edmm+pre=32M"]);
    for result in results {
        for time in ["load_ms", "run_ms"] {
            let range: [f64; 3] = serde_json::from_value(result[time].clone()).unwrap();
            assert!(range.is_sorted());
        }
    }

    let count = |result, field| replayed.number(&format!("/results/{result}/{field}"));
    assert_eq!([0, 1, 2].map(|result| count(result, "eadd")), [65536, 0, 8192]);
    for event in ["eaug", "eremove", "page_faults", "aex", "eenter", "eexit"] {
        assert_eq!(count(0, event), 0);
    }
    assert_eq!(count(0, "peak_committed_bytes"), 256 * MIB);
    // A page that is added on demand faults twice.
    assert!(count(1, "eaug") > 16384 && count(1, "aex") > 2 * 16384);
    assert!(count(2, "eaug") < 16384 - 7000);
}

#[test]
fn the_batch_driver_spares_the_hosts_faults() {
    let desk = Desk::with("hold 64");
    let faults = |driver| {
        let replay = format!("replay run.rec --policy edmm+batch --driver {driver}");
        desk.json(&replay, 0).number("/results/0/page_faults")
    };
    assert!(faults("stock") > 16384 && faults("batch") < 100);
    desk.run("replay run.rec --policy auto").exits(0).shows("untried on hardware");
}

#[test]
fn an_enclave_that_is_too_small_fails_the_check() {
    let said =
        Desk::with("hold 64").run("replay run.rec --policy auto --enclave-size 32M").exits(1);
    assert!(said.err.contains("does not fit in an enclave of 32M"), "{}", said.err);
}

#[test]
fn a_warm_up_is_left_out_of_the_running_costs_but_not_the_peak() {
    let desk = Desk::with("leak 50");
    let [whole, rest] = ["", " --warm-up 500ms"]
        .map(|option| desk.json(&format!("replay run.rec --policy edmm{option}"), 0));
    // The program sleeps for 20 ms after each MiB, so at least half of them come after the warm-up.
    assert!(
        (6000..whole.number("/results/0/eaug") - 256).contains(&rest.number("/results/0/eaug"))
    );
    let peak = "/results/0/peak_committed_bytes";
    assert_eq!(whole.number(peak), rest.number(peak));
    desk.run("replay run.rec --policy edmm --warm-up 1h").refuses("covers the whole run");
}
