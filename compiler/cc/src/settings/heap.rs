//! Heap rules: `STORE` or `STORE:LEAST-MOST`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use serde::{Deserialize, Serialize};

/// No allocation is larger.
const LARGEST: u64 = i64::MAX.unsigned_abs();

/// Sends the allocations of some sizes to a store.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HeapRule {
    /// The smallest size in bytes.
    pub least: u64,
    /// The largest.
    pub most: u64,
    /// The store's name.
    pub store: String,
}

impl HeapRule {
    /// Whether some size matches both rules.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.least <= other.most && other.least <= self.most
    }
}

impl FromStr for HeapRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (store, range) = text.split_once(':').unwrap_or((text, "-"));
        let store = store.trim().to_owned();
        ensure!(!store.is_empty(), "expected the name of a store, such as `paged`");
        ensure!(!text.contains(','), "give each rule on its own, and write sizes without commas");
        let (least, most) = range
            .split_once('-')
            .context("expected a range of sizes after the colon, such as 1K-10K, 1K- or -10K")?;
        let (least, most) = (bound(least, 0)?, bound(most, LARGEST)?);
        ensure!(least <= most, "the range is reversed: {least} bytes is more than {most}");
        Ok(Self { least, most, store })
    }
}

impl fmt::Display for HeapRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { least: 0, most: LARGEST, .. } => write!(f, "{}", self.store),
            Self { least, most: LARGEST, .. } => write!(f, "{}:{least}-", self.store),
            Self { least, most, .. } => write!(f, "{}:{least}-{most}", self.store),
        }
    }
}

fn bound(text: &str, open: u64) -> Result<u64> {
    Ok(if text.trim().is_empty() { open } else { size(text)?.min(LARGEST) })
}

/// A size in bytes.
pub fn size(text: &str) -> Result<u64> {
    ringfort_base::parse_bytes(text).with_context(|| format!("`{}`", text.trim().escape_debug()))
}
