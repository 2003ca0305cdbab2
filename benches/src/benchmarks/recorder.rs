//! How true a recording is, and what making it costs.

use anyhow::Result;
use ringfort_base::Pages;
use ringfort_bench::report::{Table, Target, mib};
use ringfort_bench::{Program, Scale, stats, workloads};

/// Native and recorded runs take turns, so that a drift in the machine's speed affects both.
const PAIRS: usize = 3;

/// One native run and the recorded run after it.
struct Pair {
    native_seconds: f64,
    recorded_seconds: f64,
    recorded_peak: Pages,
    kernel_peak: Pages,
}

impl Pair {
    fn measure(program: &Program) -> Result<Self> {
        let native = program.run_native()?;
        let recorded = program.record()?;
        Ok(Self {
            native_seconds: native.as_secs_f64(),
            recorded_seconds: recorded.cpu_time.as_secs_f64(),
            recorded_peak: recorded.recording.peaks().touched,
            kernel_peak: recorded.kernel_peak_anonymous,
        })
    }

    fn cost(&self) -> f64 {
        self.recorded_seconds / self.native_seconds
    }

    fn peak_ratio(&self) -> f64 {
        self.recorded_peak.0 as f64 / self.kernel_peak.0 as f64
    }

    fn error_percent(&self) -> f64 {
        100.0 * (self.peak_ratio() - 1.0).abs()
    }
}

/// Shows the peaks of each workload's least accurate run, and the times of its median pair.
pub fn run() -> Result<Vec<Target>> {
    let mut table = Table::new([
        "Workload",
        "Kernel's peak, MiB",
        "Recorded peak, MiB",
        "Ratio",
        "Native CPU, s",
        "Recorded CPU, s",
        "Ratio",
    ]);
    let (mut errors, mut costs) = (Vec::new(), Vec::new());
    for workload in workloads() {
        let program = workload.build(Scale::FULL)?;
        let mut pairs = (0..PAIRS).map(|_| Pair::measure(&program)).collect::<Result<Vec<_>>>()?;
        errors.extend(pairs.iter().map(Pair::error_percent));
        pairs.sort_by(|a, b| a.cost().total_cmp(&b.cost()));
        let median = &pairs[PAIRS / 2];
        costs.push(median.cost());
        let worst = pairs.iter().max_by(|a, b| a.error_percent().total_cmp(&b.error_percent()));
        let worst = worst.unwrap_or(median);
        table.row([
            workload.name.into(),
            mib(worst.kernel_peak),
            mib(worst.recorded_peak),
            format!("{:.3}", worst.peak_ratio()),
            format!("{:.2}", median.native_seconds),
            format!("{:.2}", median.recorded_seconds),
            format!("{:.2}", median.cost()),
        ]);
    }
    println!("{table}");
    Ok(vec![
        Target::at_most("Error of the recorded peak in percent, worst", stats::max(&errors), 5.0),
        Target::at_most(
            "Recorded over native CPU time, geometric mean",
            stats::geometric_mean(&costs),
            1.2,
        ),
        Target::at_most("Recorded over native CPU time, worst", stats::max(&costs), 1.5),
    ])
}
