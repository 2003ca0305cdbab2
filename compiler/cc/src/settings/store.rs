//! The stores that a program may name.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::heap::size;

/// The name of the built-in store whose page size has a flag.
pub const PAGED: &str = "paged";

/// What a store's `kind` may be.
pub const KINDS: &[(&str, Kind)] = &[
    (PAGED, Kind { built_in: Some(PAGED), direct: false }),
    ("cached", Kind { built_in: None, direct: false }),
    ("direct", Kind { built_in: None, direct: true }),
];

const PAGE_SIZES: std::ops::RangeInclusive<u64> = 512..=64 << 20;
const USUAL_PAGE_SIZE: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// The runtime's store that implements it, or `None` if the user supplies the code.
    pub built_in: Option<&'static str>,
    pub direct: bool,
}

/// One store. It serialises as the pass reads it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Store {
    /// What annotations and heap rules call it.
    pub name: String,
    /// Its `struct ringfort_store`.
    pub symbol: String,
    /// Whether it is called for every access.
    pub direct: bool,
    /// A power of two.
    pub page_size: u64,
    /// Options for this store alone.
    pub options: String,
    /// Text for a user's store to read.
    pub settings: String,
}

impl Store {
    pub(super) fn new(name: &str, kind: Kind) -> Self {
        Self {
            name: name.into(),
            symbol: format!("ringfort_store_{}", kind.built_in.unwrap_or(name)),
            direct: kind.direct,
            page_size: USUAL_PAGE_SIZE,
            options: String::new(),
            settings: String::new(),
        }
    }

    /// The stores that exist without a config file.
    pub(super) fn built_in() -> impl Iterator<Item = Self> {
        KINDS.iter().filter_map(|&(_, kind)| Some(Self::new(kind.built_in?, kind)))
    }

    pub(super) fn set_page_size(&mut self, text: &str) -> Result<()> {
        self.page_size = size(text)?;
        ensure!(
            self.page_size.is_power_of_two() && PAGE_SIZES.contains(&self.page_size),
            "a page size is a power of two from 512 to 64M, and {} is not",
            text.trim()
        );
        Ok(())
    }
}

/// Where the code of a user's store is. Paths are relative to `folder`.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Code {
    /// The store's name.
    pub store: String,
    /// What the code must define.
    pub symbol: String,
    /// The config file's folder.
    pub folder: PathBuf,
    /// C files.
    pub sources: Vec<PathBuf>,
    /// Flags for compiling them.
    pub cflags: Vec<String>,
    /// Files for the linker.
    pub objects: Vec<PathBuf>,
    /// Names for `-l`.
    pub libraries: Vec<String>,
    /// The folder of a Rust crate.
    pub rust_crate: Option<PathBuf>,
}
