//! Calls between RISC-V enclaves beside Linux's pipes, and relay pages beside copying. The count has
//! every instruction of the machine.

use std::fs;

use anyhow::{Context, Result};
use ringfort_bench::report::{Table, Target};
use ringfort_tests::{Launch, checkout};
use ringfort_vm::{Installed, Isolation, Job};

use crate::unguarded::unguarded;

const CALLER: &str = "ringfort-run --server /calls /calls";

/// A name, a command, and its kind of exchange, its rounds and its bytes.
const ROWS: [[&str; 3]; 5] = [
    ["A call and its reply, with 32 bytes each way", CALLER, "call 10000 0"],
    ["The same, begun and then collected", CALLER, "begin 10000 0"],
    ["A call that relays 4 KiB there and back", CALLER, "call 10000 4096"],
    ["A call that relays 16 MiB there and back", CALLER, "call 10000 16777216"],
    ["One `memcpy` of 16 MiB, inside an enclave", "ringfort-run /calls", "copy 4 16777216"],
];

pub fn run(isolation: Isolation) -> Result<Vec<Target>> {
    let installed = Installed::at(&ringfort_tests::library("riscv"))?.with(isolation);
    let folder = tempfile::tempdir()?;
    let compiler = Launch::new("riscv64-linux-gnu-gcc", folder.path())
        .args(["-O2", "-static", "-o", "calls", "-I"])
        .args(["include", "benches/workloads/riscv/calls.c"].map(|path| checkout().join(path)));
    compiler.run().ok();

    let script = ROWS.map(|[_, command, arguments]| format!("{command} {arguments}")).join("\n");
    let program = fs::read(folder.path().join("calls"))?;
    let job = |script| Job::script(&installed, script).file("/calls", program.clone()).counting();
    let pipe: u32 =
        unguarded(job("/calls pipe 10000 0"), isolation).output(b"")?.ok().trim().parse()?;
    let output = job(&script).output(b"")?.ok();
    let counts = output.lines().map(str::parse).collect::<Result<Vec<u32>, _>>();
    let counts: Option<[u32; ROWS.len()]> = counts.ok().and_then(|counts| counts.try_into().ok());
    let counts = counts.with_context(|| format!("the guest printed {output}"))?;

    let mut table = Table::new(["Exchange", "Instructions"]);
    table.row(["32 bytes each way through pipes, with the guard off".into(), pipe.to_string()]);
    for ([name, ..], count) in ROWS.into_iter().zip(counts) {
        table.row([name.to_owned(), count.to_string()]);
    }
    println!("Counted: the mean instructions of one exchange, on one hart.\n\n{table}");
    let (pipe, [call, _, _, relay, copy]) = (f64::from(pipe), counts.map(f64::from));
    Ok(vec![
        Target::at_least("A pipe's round trip beside a call and its reply", pipe / call, 4.0),
        Target::at_least("Copying 16 MiB beside relaying it", copy / relay, 20.0),
    ])
}
