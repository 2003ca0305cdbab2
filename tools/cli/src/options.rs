//! The options that several commands share, and how their values are read.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ringfort_base::Pages;
use ringfort_config::Runtime;
use ringfort_sgx_model::Driver;
use ringfort_tune::stock::Margin;
use ringfort_tune::{Goal, Profile};

use crate::input;

/// The machine that will run the enclave.
#[derive(clap::Args)]
#[command(next_help_heading = "The production host")]
pub struct Host {
    /// Its SGX driver: mainline Linux, or one with the patch for batches
    #[arg(long, default_value = "stock", ignore_case = true)]
    #[arg(value_parser = one_of([("stock", Driver::Stock), ("batch", Driver::Batch)]))]
    pub driver: Driver,
    /// Its protected memory, such as 64G [default: enough]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub epc: Option<Pages>,
    /// The copies of the program that share that memory
    #[arg(long, value_name = "N", default_value = "1", requires = "epc")]
    pub replicas: NonZeroU32,
    /// Its cost for each event: a file from `ringfort calibrate` [default: published figures]
    #[arg(long, value_name = "FILE")]
    pub costs: Option<PathBuf>,
    /// Leave this much of the start of each run, such as 30s, out of the running costs
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub warm_up: Option<Duration>,
}

impl Host {
    pub fn profile(&self) -> Result<Profile> {
        let Some(path) = &self.costs else { return Ok(Profile::default()) };
        input::text(path)?.parse().with_context(|| input::name(path))
    }

    /// The default goal, at this host's prices.
    pub fn goal(&self, profile: &Profile) -> Goal {
        let share = |epc: Pages| Pages(epc.0 / u64::from(self.replicas.get()));
        Goal { epc: self.epc.map(share), costs: profile.costs, ..Goal::default() }
    }
}

/// What sizes must allow for, beyond the recorded runs.
#[derive(clap::Args)]
#[command(next_help_heading = "Sizing")]
pub struct Allowance {
    /// The production host's cores, which threads and arenas follow [default: as recorded]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=8192))]
    pub cores: Option<u32>,
    /// What to add to sizes and threads, for runs that differ from those recorded
    #[arg(long, value_name = "PERCENT", default_value = "25%", value_parser = margin)]
    pub margin: Margin,
}

/// Whether to use EDMM: `None` leaves it to the tuner.
#[derive(Clone, Copy)]
pub struct Edmm(pub Option<bool>);

pub fn edmm() -> impl TypedValueParser<Value = Edmm> {
    one_of([("on", Edmm(Some(true))), ("off", Edmm(Some(false))), ("auto", Edmm(None))])
}

pub fn runtime() -> impl TypedValueParser<Value = Runtime> {
    one_of(Runtime::ALL.map(|runtime| (runtime.name(), runtime)))
}

/// Reads one of some named values.
pub fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.map(|(name, _)| name)).try_map(move |typed| {
        let choice = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&typed));
        choice.map(|&(_, value)| value).context("not one of the possible values")
    })
}

/// Reads a size that is not zero.
pub fn size(text: &str) -> Result<Pages> {
    let size = text.parse()?;
    ensure!(size > Pages::ZERO, "the size must be more than zero");
    Ok(size)
}

/// Reads `NAME=VALUE`.
pub fn variable(text: &str) -> Result<(String, String)> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, value) = pair.context("expected NAME=VALUE, as in MALLOC_ARENA_MAX=1")?;
    Ok((name.into(), value.into()))
}

/// Reads bytes in hexadecimal as they get pasted: in either case, after `0x`, and parted by spaces,
/// lines or colons.
pub fn hex(text: &str) -> Option<Vec<u8>> {
    let groups = text.split(|c: char| c.is_whitespace() || matches!(c, ':' | ','));
    let digits = groups.map(|it| it.strip_prefix("0x").or(it.strip_prefix("0X")).unwrap_or(it));
    hex::decode(digits.collect::<String>()).ok()
}

/// Reads a nonce, a measurement or a public key.
pub fn hex32(text: &str) -> Result<[u8; 32]> {
    let bytes = hex(text).and_then(|bytes| bytes.try_into().ok());
    bytes.context("expected 64 hexadecimal digits, as `openssl rand -hex 32` prints")
}

/// Reads a percentage, with or without its sign.
pub fn percent(text: &str, most: u16) -> Result<u16> {
    let percent = text.trim().trim_end_matches('%').trim_end().parse().ok();
    let percent = percent.filter(|&percent| percent <= most);
    percent.with_context(|| format!("expected a whole percentage from 0% to {most}%"))
}

fn margin(text: &str) -> Result<Margin> {
    percent(text, 1000).map(Margin)
}
