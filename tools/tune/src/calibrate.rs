//! Fits costs to what Gramine prints under `sgx.enable_stats` (`host_main.c`, `host_thread.c`).
//!
//! The loading time, against the enclave's size, gives the costs of loading. Gramine prints no
//! running time, so the cost of a page that is added later needs the `real` line of the shell's
//! `time` as well: it is what EDMM adds to that time, over what it adds to the exits.

use std::sync::LazyLock;

use regex_lite::Regex;
use ringfort_base::Pages;

use crate::profile::DEAREST;
use crate::{Costs, Estimate};

/// Timer interrupts cause exits too, so a smaller difference says nothing.
const LEAST_EXTRA_EXITS: f64 = 10_000.0;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static LOADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)loading time\s*=\s*([0-9]{1,15})\s*microseconds"));
static EXITS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)# of AEXs:\s*([0-9]{1,15})\b"));
static REAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\s*real\s+(?:([0-9]{1,9})m)?([0-9]{1,9})[.,]([0-9]{1,9})"));

/// One run under Gramine. Times are in microseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation {
    /// `sgx.enclave_size`, or `None` with EDMM.
    size: Option<Pages>,
    loading: f64,
    exits: f64,
    /// The time after loading, if the log has it.
    running: Option<f64>,
}

/// Why no costs could be fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CalibrationError {
    /// A log lacks the statistics.
    #[error(
        "no `SGX enclave loading time` here; run a debug build of Gramine with sgx.debug and \
         sgx.enable_stats, and keep its standard error"
    )]
    NoStatistics,
    /// The runs all have one size.
    #[error("give runs of at least two enclave sizes, or one size and a run with EDMM")]
    OneSize,
    /// Larger enclaves did not take longer.
    #[error("the larger enclaves did not take longer to load; check which log goes with each size")]
    NoSlope,
}

impl Observation {
    /// Reads the log of a run in an enclave of `size`, or with EDMM.
    ///
    /// # Errors
    ///
    /// It has no loading time.
    pub fn parse(log: &str, size: Option<Pages>) -> Result<Self, CalibrationError> {
        let number = |digits: &str| digits.parse::<f64>().unwrap_or_default();
        let loadings: Vec<_> = LOADING.captures_iter(log).map(|found| number(&found[1])).collect();
        let real = REAL.captures_iter(log).last().map(|found| {
            let minutes = found.get(1).map_or(0.0, |minutes| number(minutes.as_str()));
            1e6 * (60.0 * minutes + number(&format!("{}.{}", &found[2], &found[3])))
        });
        Ok(Self {
            size,
            loading: *loadings.first().ok_or(CalibrationError::NoStatistics)?,
            exits: EXITS.captures_iter(log).map(|found| number(&found[1])).sum(),
            running: real.map(|real| real - loadings.iter().sum::<f64>()),
        })
    }

    fn pages(&self) -> f64 {
        self.size.map_or(0.0, |size| size.0 as f64)
    }
}

/// Costs, of which some were fitted.
#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    /// The fitted costs, and the published ones for the rest.
    pub costs: Costs,
    /// Whether the costs of adding a page later were fitted too, besides those of loading.
    pub has_growth: bool,
}

/// Fits what `runs`, all of one program, can show.
///
/// # Errors
///
/// They cannot show the cost of loading a page.
pub fn calibrate(runs: &[Observation]) -> Result<Calibration, CalibrationError> {
    let mut costs = Costs::default();
    (costs.enclave, costs.eadd) = fit_loading(runs)?;
    let growth = added_page(runs);
    if let Some(cost) = growth {
        let factor = cost / (costs.aex + costs.eaug + costs.enclu).middle;
        for cost in [&mut costs.aex, &mut costs.eaug, &mut costs.enclu, &mut costs.host_fault] {
            *cost = tidy(*cost * factor);
        }
    }
    Ok(Calibration { costs, has_growth: growth.is_some() })
}

/// The least-squares line. Each range reaches the runs that lie furthest from it.
fn fit_loading(runs: &[Observation]) -> Result<(Estimate, Estimate), CalibrationError> {
    let pages = mean(runs.iter().map(Observation::pages)).unwrap_or_default();
    let loading = mean(runs.iter().map(|run| run.loading)).unwrap_or_default();
    let spread: f64 = runs.iter().map(|run| (run.pages() - pages).powi(2)).sum();
    if spread < 1.0 {
        return Err(CalibrationError::OneSize);
    }
    let together: f64 =
        runs.iter().map(|run| (run.pages() - pages) * (run.loading - loading)).sum();
    let page = together / spread;
    if page <= 0.0 {
        return Err(CalibrationError::NoSlope);
    }
    let base = (loading - page * pages).max(0.0);
    let ratios = || runs.iter().map(|run| run.loading / (base + page * run.pages()).max(1.0));
    let range = Estimate::new(ratios().fold(1.0, f64::min), 1.0, ratios().fold(1.0, f64::max));
    Ok((tidy(range * base), tidy(range * page)))
}

/// What one eager page costs: Gramine takes one exit for each.
fn added_page(runs: &[Observation]) -> Option<f64> {
    let means = |edmm: bool| {
        let timed =
            || runs.iter().filter(|run| run.size.is_none() == edmm && run.running.is_some());
        mean(timed().filter_map(|run| run.running)).zip(mean(timed().map(|run| run.exits)))
    };
    let ((time_with, exits_with), (time, exits)) = (means(true)?, means(false)?);
    let (time, exits) = (time_with - time, exits_with - exits);
    (time > 0.0 && exits >= LEAST_EXTRA_EXITS).then(|| time / exits)
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0u32), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

/// Rounds to nanoseconds, within what a profile can hold.
fn tidy(Estimate { low, middle, high }: Estimate) -> Estimate {
    let [low, middle, high] =
        [low, middle, high].map(|cost| (cost.min(DEAREST) * 1e3).round() / 1e3);
    Estimate { low, middle, high }
}
