//! What a random miss costs in `paged`, beside pagers that use page faults.

use anyhow::Result;
use ringfort_bench::report::{Table, Target};
use ringfort_tests::{Build, Program};

const ROUNDS: usize = 3;

fn source() -> Build {
    Build::c(include_str!("../../stores/miss.c")).flags(["-O2", "-D_GNU_SOURCE", "-pthread"])
}

fn micros(program: &Program, pager: &str, cipher: &str) -> Result<f64> {
    let output = program.options(format!("cache=16M,cipher={cipher}")).arg(pager).run().ok();
    Ok(output.trim().parse::<f64>()? / 1000.0)
}

/// The time of a miss in `paged`, in microseconds.
pub fn paged_micros() -> Result<f64> {
    micros(&source().link(), "paged", "aegis")
}

pub fn run() -> Result<Vec<Target>> {
    let (plain, ours) = (source().plain(), source().link());
    let cases: [(&str, &Program, &str, &str); 5] = [
        ("`paged`, AEGIS", &ours, "paged", "aegis"),
        ("`paged`, AEGIS, writing back a page too", &ours, "dirty", "aegis"),
        ("`paged`, AES-GCM", &ours, "paged", "aes-gcm"),
        ("userfaultfd with a handler thread, no cipher", &plain, "thread", "aegis"),
        ("userfaultfd with SIGBUS, no cipher", &plain, "signal", "aegis"),
    ];
    let mut times = [f64::INFINITY; 5];
    for _ in 0..ROUNDS {
        for ((_, program, pager, cipher), least) in cases.iter().zip(&mut times) {
            *least = least.min(micros(program, pager, cipher)?);
        }
    }
    let mut table = Table::new(["Pager", "µs a miss"]);
    for ((name, ..), time) in cases.iter().zip(times) {
        table.row([(*name).into(), format!("{time:.2}")]);
    }
    println!("Measured: CPU time, over 256 MiB with a cache of 16 MiB.\n\n{table}");
    let [paged, _, _, thread, signal] = times;
    Ok(vec![Target::at_least(
        "The quicker userfaultfd over `paged`",
        thread.min(signal) / paged,
        8.0,
    )])
}
