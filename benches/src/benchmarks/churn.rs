//! The exits of `libsgx_mm.a` under churn, beside those of Intel's protocol.

use anyhow::{Result, bail};
use ringfort_base::Pages;
use ringfort_bench::report::{Table, Target, mib};
use ringfort_tests::library;
use ringfort_tests::live::{Enclave, Hook};

/// The target is for the last.
const CASES: [(&str, Hook); 6] = [
    ("edmm", Hook::Stock),
    ("edmm+batch", Hook::Stock),
    ("edmm+batch+lf=32M", Hook::Stock),
    ("edmm+batch", Hook::Batching),
    ("edmm+batch+lf=8M", Hook::Batching),
    ("edmm+batch+lf=32M", Hook::Batching),
];

pub fn run() -> Result<Vec<Target>> {
    let headings = ["Policy", "Hook", "Exits", "Intel's over these", "Pages added", "Peak, MiB"];
    let (mut table, mut gain, mut baseline) = (Table::new(headings), 0.0, 0);
    for (policy, hook) in CASES {
        let enclave = Enclave::link(&["benches/sdk/churn.c"], &library("libsgx_mm.a"), hook);
        let output = enclave.launch().arg(policy).run().ok();
        let figures = output.split_whitespace().map(str::parse).collect::<Result<Vec<u64>, _>>()?;
        let [intel, exits, added, peak] = figures[..] else { bail!("churn printed `{output}`") };
        (baseline, gain) = (intel, intel as f64 / exits as f64);
        table.row([
            format!("`{policy}`"),
            if hook == Hook::Stock { "stock" } else { "ours" }.into(),
            exits.to_string(),
            format!("{gain:.1}"),
            added.to_string(),
            mib(Pages(peak)),
        ]);
    }
    println!(
        "Counted on the live model: 1,000 ranges of 256 KiB to 4 MiB, 16 at a time. Intel's protocol \
        makes {baseline} exits.\n\n{table}"
    );
    Ok(vec![Target::at_least("Intel's exits over ours, with the hook and lazy free", gain, 50.0)])
}
