//! Harmony (Kumar et al.), whose enclaves commit eagerly above a static part, as `edmm+pre` does.

use anyhow::Result;
use ringfort_base::Pages;
use ringfort_bench::report::{Table, Target};
use ringfort_bench::{stats, workload};
use ringfort_pages::Policy;
use ringfort_sgx_model::Driver;
use ringfort_tune::{Costs, Goal, Tally, search};

use crate::subject::{Subject, run_ms};

/// The paper's K.
const KILO: f64 = 1024.0;
/// The peak of each microbenchmark.
const PEAK: Pages = Pages::mib(1024);

/// Table II, in K pages, for static shares of 0%, 10% and so on. `EADD` is the same for all three.
const EADD: [u16; 11] = [0, 26, 51, 77, 103, 128, 154, 179, 205, 231, 256];
const EAUG: [(&str, [u16; 11]); 3] = [
    ("harmony-sm", [256, 230, 205, 179, 154, 128, 102, 77, 51, 26, 0]),
    ("harmony-sp", [384, 358, 333, 307, 282, 256, 205, 154, 102, 51, 0]),
    ("harmony-sf", [512, 461, 410, 358, 307, 256, 205, 154, 102, 51, 0]),
];

/// A row of Tables V and VI: K pages by `EADD` and by `EAUG`, the load in milliseconds and the
/// whole run in seconds.
type Published = [f64; 4];

/// All dynamic, all static, and Harmony's choice. The paper has no results for PageRank.
#[rustfmt::skip]
const TABLES_V_AND_VI: [(&str, Option<[Published; 3]>); 6] = [
    ("bfs", Some([[0.7, 547.9, 28., 17.], [548.8, 0., 3712., 20.], [274.7, 274.0, 1948., 15.]])),
    ("btree", Some([[0.7, 262.7, 26., 37.], [275.7, 0., 1755., 35.], [220.6, 42.8, 1450., 35.]])),
    ("hashjoin", Some([[0.7, 313.1, 26., 82.], [314.1, 0., 2463., 80.], [251.3, 62.5, 160., 78.]])),
    ("openssl", Some([[1.4, 1600., 46., 61.], [551.8, 0., 2882., 28.], [111.4, 1300., 3784., 20.]])),
    ("pagerank", None),
    ("svm", Some([[0.7, 174.0, 26., 26.], [176.1, 0., 1116., 25.], [35.8, 139.0, 256., 24.]])),
];

pub fn microbenchmarks() -> Result<Target> {
    let shares = (0..=10).map(|tenths| format!("{}%", 10 * tenths));
    let mut table = Table::new(["K pages, ours / paper".into()].into_iter().chain(shares));
    let mut errors = Vec::new();
    for (name, eaug) in EAUG {
        let subject = Subject::new(workload(name)?)?;
        let pooled = |tenths| Policy { pre: Pages(PEAK.0 * tenths / 10), ..Policy::EDMM };
        let counts = (0..=10).map(|tenths| Ok(subject.replay(pooled(tenths))?.counts));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        let (added, augmented): (Vec<_>, Vec<_>) = counts.iter().map(|c| (c.eadd, c.eaug)).unzip();
        for (leaf, ours, published) in [("EADD", added, EADD), ("EAUG", augmented, eaug)] {
            let mut row = vec![format!("{name} {leaf}")];
            for (ours, published) in ours.into_iter().zip(published) {
                let error = (ours as f64 - f64::from(published) * KILO).abs();
                errors.push(100.0 * error / PEAK.0 as f64);
                row.push(format!("{:.0} / {published}", ours as f64 / KILO));
            }
            table.row(row);
        }
    }
    println!("{table}");
    Ok(Target::at_most(
        "Error in Table II, in percent of the peak, worst",
        stats::max(&errors),
        2.0,
    ))
}

pub fn workloads() -> Result<()> {
    let mut table = Table::new([
        "Workload",
        "Setting",
        "EADD, K",
        "Paper",
        "EAUG, K",
        "Paper",
        "Load, ms",
        "Paper",
        "Memory management, ms",
        "Paper's whole run, s",
    ]);
    for (name, published) in TABLES_V_AND_VI {
        let subject = Subject::new(workload(name)?)?;
        // The paper's static heap is as large as the peak, and not a power of two.
        let whole = Policy { pre: subject.program.full_pool(), ..Policy::EDMM };
        let choice = search(&subject.program, &Goal::default(), Driver::Stock, true, &mut |_| ())?;
        let settings = [
            ("all dynamic".into(), subject.replay(Policy::EDMM)?),
            ("all static".into(), subject.replay(whole)?),
            (choice.policy.to_string(), choice.tally),
        ];
        for (index, (setting, tally)) in settings.into_iter().enumerate() {
            let figures = beside(&tally, published.map(|rows| rows[index]));
            table.row([name.into(), setting].into_iter().chain(figures));
        }
    }
    println!("{table}");
    Ok(())
}

fn beside(tally: &Tally, published: Option<Published>) -> impl Iterator<Item = String> {
    let ours = [
        format!("{:.1}", tally.counts.eadd as f64 / KILO),
        format!("{:.1}", tally.counts.eaug as f64 / KILO),
        format!("{:.0}", Costs::default().load_ms(&tally.counts).middle),
        format!("{:.0}", run_ms(tally)),
    ];
    let theirs = published.map(|row| row.map(|figure| figure.to_string())).unwrap_or_default();
    ours.into_iter().zip(theirs).flat_map(<[String; 2]>::from)
}
