//! The screen of `ringfort replay`.

use ringfort_base::Pages;
use ringfort_sgx_model::Driver;
use ringfort_tune::{Finding, Goal, Tally, human};

use super::{Page, milliseconds, printable};

/// One policy's replay.
pub struct Replayed {
    /// As the user typed it.
    pub policy: String,
    pub size: Pages,
    pub tally: Tally,
}

pub fn replay(
    results: &[Replayed],
    goal: &Goal,
    driver: Driver,
    profile: &str,
    findings: &[Finding],
) -> String {
    let header = ["Policy", "Enclave", "EADD", "EAUG", "EREMOVE", "Faults", "Exits", "Peak"];
    let header = header.into_iter().chain(["Load ms", "Run ms"]).map(String::from).collect();
    let rows = results.iter().map(|Replayed { policy, size, tally }| {
        let counts = &tally.counts;
        let counts =
            [counts.eadd, counts.eaug, counts.eremove, counts.page_faults(), counts.exits()];
        let times = [goal.load_ms(tally), goal.run_ms(tally)].map(milliseconds);
        let row = [printable(policy), size.to_string()].into_iter();
        let row = row.chain(counts.map(|count| count.to_string()));
        row.chain([human(tally.peak_committed)]).chain(times).collect()
    });
    let mut page = Page::default();
    page.table([header].into_iter().chain(rows).collect(), 1..usize::MAX);
    page.paragraph(&method(driver, profile));
    page.findings(findings, "");
    page.finish()
}

/// How the figures were obtained.
pub fn method(driver: Driver, profile: &str) -> String {
    let batches = match driver {
        Driver::Stock => {
            "On the stock driver, a batch is the host touching the pages in one call, which is \
             untried on hardware."
        }
        Driver::Batch => "Batches use a driver patch that is not in mainline Linux.",
    };
    format!(
        "Events and peaks are counted on a model of SGX. Times are predicted from the \"{profile}\" \
         costs, as middle (low-high), and cover memory management only. {batches}"
    )
}
