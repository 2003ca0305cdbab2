//! Dhanraj et al., who measured the four optimisations in Gramine, with their patched driver.

use anyhow::Result;
use ringfort_base::Pages;
use ringfort_bench::report::{Table, Target};
use ringfort_bench::workload;
use ringfort_sgx_model::Driver;
use ringfort_tune::{Costs, Estimate, Setup, Tally, replay};

use crate::subject::{Subject, run_ms};

/// The paper's workloads, and the sizes of their enclaves in MiB.
const WORKLOADS: [(&str, u64); 3] = [("gcbench", 512), ("rbench", 2048), ("redis", 512)];

/// Each setting of the paper's sweeps, with what its text reports for each workload: the change in
/// run time from `static` unless it says otherwise.
#[rustfmt::skip]
const SWEEPS: [(&str, [&str; 3]); 19] = [
    ("static", ["", "", ""]),
    ("edmm", ["+41%", "+5%", ""]),
    ("edmm+demand", ["+58%", "+10%", "small changes"]),
    ("edmm+pre=64M", ["", "", ""]),
    ("edmm+pre=128M", ["about 0%", "", ""]),
    ("edmm+pre=256M", ["", "", "up to 4% faster"]),
    ("edmm+pre=512M", ["", "+4%, load 3.5 times faster", ""]),
    ("edmm+pre=64M+demand", ["", "", ""]),
    ("edmm+pre=128M+demand", ["", "", ""]),
    ("edmm+pre=256M+demand", ["", "", ""]),
    ("edmm+pre=512M+demand", ["", "", ""]),
    ("edmm+batch", ["", "", ""]),
    ("edmm+pre=64M+batch", ["+28%", "", ""]),
    ("edmm+pre=64M+demand=8", ["+36%", "", ""]),
    ("edmm+pre=64M+demand=64", ["+31%", "2% above edmm", "about 0%"]),
    ("edmm+pre=64M+batch+lf=5%", ["-1.8%", "", ""]),
    ("edmm+pre=64M+batch+lf=15%", ["about 0%", "below 0%", "faster on A and F"]),
    ("edmm+pre=64M+demand=8+lf=5%", ["-2.8%", "", ""]),
    ("edmm+pre=64M+demand=8+lf=15%", ["about 0%", "below 0%", "faster on A and F"]),
];

/// Each claim of the paper on GCBench, as a cheaper and a dearer policy.
const ORDER: [(&str, &str, &str); 6] = [
    ("Eager over demand", "edmm", "edmm+demand"),
    ("With a pool over without", "edmm+pre=64M", "edmm"),
    ("With batches over without", "edmm+pre=64M+batch", "edmm+pre=64M"),
    ("A window of 8 over 1", "edmm+pre=64M+demand=8", "edmm+pre=64M+demand"),
    ("A window of 64 over 8", "edmm+pre=64M+demand=64", "edmm+pre=64M+demand=8"),
    ("With lazy free over without", "edmm+pre=64M+batch+lf=5%", "edmm+pre=64M+batch"),
];

fn as_in_paper(subject: &Subject, policy: &str, size_mib: u64) -> Result<Tally> {
    let setup = Setup { enclave_size: Some(Pages::mib(size_mib)), driver: Driver::Batch };
    Ok(replay(&subject.program, policy.parse()?, setup)?)
}

pub fn order() -> Result<Vec<Target>> {
    let (name, size) = WORKLOADS[0];
    let subject = Subject::new(workload(name)?)?;
    let time = |policy| as_in_paper(&subject, policy, size).map(|tally| run_ms(&tally));
    let target = |(claim, cheaper, dearer)| {
        Ok(Target::below(format!("{claim}, on GCBench"), time(cheaper)? / time(dearer)?, 1.0))
    };
    ORDER.into_iter().map(target).collect()
}

pub fn sweeps() -> Result<()> {
    let costs = Costs::default();
    for (column, (name, size)) in WORKLOADS.into_iter().enumerate() {
        let subject = Subject::new(workload(name)?)?;
        let own_ms = subject.recorded.recording.cpu_time.as_secs_f64() * 1e3;
        let baseline = own_ms + run_ms(&as_in_paper(&subject, "static", size)?);
        let title = format!("{name}, {own_ms:.0} ms of its own");
        let mut table = Table::new([&title, "Load, ms", "Run, ms", "Against static", "Paper"]);
        for (policy, published) in SWEEPS {
            let tally = as_in_paper(&subject, policy, size)?;
            table.row([
                policy.into(),
                range(costs.startup_ms(tally.loaded)),
                range(costs.run_ms(&tally.counts)),
                format!("{:+.0}%", 100.0 * ((own_ms + run_ms(&tally)) / baseline - 1.0)),
                published[column].into(),
            ]);
        }
        println!("{table}");
    }
    Ok(())
}

fn range(Estimate { low, middle, high }: Estimate) -> String {
    format!("{middle:.0} ({low:.0} to {high:.0})")
}
