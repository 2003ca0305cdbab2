//! Calls between RISC-V enclaves beside Linux's pipes, and relay pages beside copying. The count has
//! every instruction of the machine.

use anyhow::Result;
use ringfort_bench::report::{Table, Target};
use ringfort_vm::{Isolation, Job};

use crate::riscv::{self, unguarded};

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
    let (installed, program) = (riscv::installed(isolation)?, riscv::compile("calls", &["-O2"])?);
    let script = ROWS.map(|[_, command, arguments]| format!("{command} {arguments}")).join("\n");
    let job = |script| Job::script(&installed, script).file("/calls", program.clone()).counting();
    let [pipe] = riscv::counts(unguarded(job("/calls pipe 10000 0"), isolation))?;
    let counts: [u64; ROWS.len()] = riscv::counts(job(&script))?;

    let mut table = Table::new(["Exchange", "Instructions"]);
    table.row(["32 bytes each way through pipes, with the guard off".into(), pipe.to_string()]);
    for ([name, ..], count) in ROWS.into_iter().zip(counts) {
        table.row([name.to_owned(), count.to_string()]);
    }
    println!("Counted: the mean instructions of one exchange, on one hart.\n\n{table}");
    let (pipe, [call, _, _, relay, copy]) = (pipe as f64, counts.map(|count| count as f64));
    Ok(vec![
        Target::at_least("A pipe's round trip beside a call and its reply", pipe / call, 4.0),
        Target::at_least("Copying 16 MiB beside relaying it", copy / relay, 20.0),
    ])
}
