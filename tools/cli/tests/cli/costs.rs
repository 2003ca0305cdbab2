//! Profiles of costs, and `ringfort calibrate`.

use crate::support::Desk;

/// What Gramine and `time` print on a host that takes 20 ms and then 10 µs a page to load.
fn log(mib: u64, exits: u64, running_ms: u64) -> String {
    let loading = 20_000 + 2560 * mib;
    let real = loading / 1000 + running_ms;
    format!(
        "----- SGX enclave loading time = {loading:10} microseconds -----\nHello\n\
         ----- Total SGX stats for process 7 -----\n  # of EENTERs:        224\n\
         \x20 # of EEXITs:         192\n  # of AEXs:           {exits}\n\n\
         real\t{}m{}.{:03}s\nuser\t0m0.100s\n",
        real / 60_000,
        real / 1000 % 60,
        real % 1000,
    )
}

#[test]
fn fitted_costs_predict_the_runs_that_they_came_from() {
    let desk = Desk::with("hold 100");
    desk.write("small.log", log(250, 200, 1000));
    desk.write("large.log", log(32_000, 200, 1000).replace('\n', "\r\n"));
    desk.write("edmm.log", log(0, 100_200, 4000));
    desk.run("calibrate 250M=small.log 32000m=large.log EDMM=edmm.log --name lab -o lab.toml")
        .exits(0);

    let replay =
        "replay run.rec --costs lab.toml --policy static --policy edmm --enclave-size 250M";
    let replayed = desk.json(replay, 0);
    assert!((replayed.ms("/results/0/load_ms") - 660.0).abs() < 0.1);
    let page_us = 1e3 * replayed.ms("/results/1/run_ms") / replayed.number("/results/1/aex") as f64;
    assert!((30.0..31.0).contains(&page_us), "{page_us}");
    desk.run("tune run.rec --costs lab.toml").exits(0).shows("\"lab\" costs");
}

#[test]
fn logs_that_cannot_give_costs_are_refused() {
    let desk = Desk::new();
    desk.write("small.log", log(256, 0, 0));
    desk.write("large.log", log(1024, 0, 0));
    desk.write("plain.log", "Hello\n");
    desk.run("calibrate 1G=plain.log").refuses("sgx.enable_stats");
    desk.run("calibrate 256M=small.log").refuses("two enclave sizes");
    desk.run("calibrate 1G=small.log 256M=large.log").refuses("which log");
    desk.run("calibrate small.log").refuses("SIZE=LOG");
}

#[test]
fn a_profile_reads_the_same_however_it_is_saved() {
    let desk = Desk::with("hold 8");
    let load = |profile: &str| {
        desk.write("costs.toml", profile);
        desk.json("replay run.rec --policy static --costs costs.toml", 0).0["results"].take()
    };
    let published = desk.json("replay run.rec --policy static", 0).0["results"].take();
    assert_eq!(load(&desk.run("calibrate").exits(0).out), published);
    assert_eq!(
        load(include_str!("../samples/costs-1.toml")),
        load("[microseconds]\neadd = [19, 20, 21]")
    );
    assert_eq!(
        load("\u{feff}[microseconds]\r\n\tEADD=20 # ours"),
        load("[microseconds]\neadd = 20.0")
    );
    assert_ne!(load("[microseconds]\neadd = 20"), published);
}

#[test]
fn a_bad_profile_names_its_fault() {
    let desk = Desk::with("hold 1");
    for (profile, cause) in [
        ("[microseconds]\neadd = [3, 2, 1]", "eadd must be"),
        ("[microseconds]\neadd = nan", "eadd must be"),
        ("[microseconds]\neadd = -1", "eadd must be"),
        ("[microseconds]\neadd = \"6us\"", "line 2"),
        ("[microseconds]\nadd = 1", "\"add\" is not a cost"),
        ("format = 2\n[microseconds]", "format 2"),
        ("", "microseconds"),
    ] {
        desk.write("costs.toml", profile);
        desk.run("tune run.rec --costs costs.toml").refuses(cause);
    }
}
