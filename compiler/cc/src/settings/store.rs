//! The stores that a program may name.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::heap::size;

/// The name of the built-in store whose page size has a flag.
pub const PAGED: &str = "paged";
/// The name of the built-in store whose patterns have a flag.
pub const FILE: &str = "file";
const ORAM: &str = "oram";

/// What a store's `kind` may be. A built-in kind is also a store.
pub const KINDS: &[(&str, Kind)] = &[
    (FILE, Kind::File),
    (ORAM, Kind::Oram),
    ("oram_paged", Kind::OramPaged),
    (PAGED, Kind::Paged),
    ("cached", Kind::Cached),
    ("direct", Kind::Direct),
    ("format", Kind::Format),
];

const PAGE_SIZES: RangeInclusive<u64> = 512..=64 << 20;
const BLOCK_SIZES: RangeInclusive<u64> = 64..=64 << 10;
const USUAL_PAGE_SIZE: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Oram,
    OramPaged,
    Paged,
    Cached,
    Direct,
    /// File-backed, in a format of the user's.
    Format,
}

impl Kind {
    /// Whether the user supplies the code.
    pub fn is_users(self) -> bool {
        matches!(self, Self::Cached | Self::Direct | Self::Format)
    }

    /// Whether its table may have `key`, which some kind has.
    pub fn takes(self, key: &str) -> bool {
        let holds_files = matches!(self, Self::File | Self::Format);
        match key {
            "kind" | "cache" | "prefetch" => true,
            "page_size" | "cipher" => !holds_files,
            "over" => self != Self::OramPaged,
            "files" => holds_files,
            "algorithm" | "stash" => matches!(self, Self::Oram | Self::OramPaged),
            _ => self.is_users(),
        }
    }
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
    /// A power of two. For an ORAM, the size of a block.
    pub page_size: u64,
    /// Options for this store alone.
    pub options: String,
    /// Text for the store to read.
    pub settings: String,
    /// The store on a private instance of which it is stacked.
    pub over: Option<String>,
    /// Whether it is an ORAM.
    pub oblivious: bool,
    /// Whether it serves files, and not variables or the heap.
    pub file_backed: bool,
    /// Its `struct ringfort_format`, if it is a user's file-backed store.
    pub format: Option<String>,
}

impl Store {
    pub(super) fn new(name: &str, kind: Kind) -> Self {
        let table = match kind {
            Kind::File | Kind::Format => FILE,
            Kind::Oram | Kind::OramPaged => ORAM,
            Kind::Paged => PAGED,
            Kind::Cached | Kind::Direct => name,
        };
        let oblivious = table == ORAM;
        Self {
            name: name.into(),
            symbol: format!("ringfort_store_{table}"),
            direct: oblivious || kind == Kind::Direct,
            page_size: USUAL_PAGE_SIZE,
            options: String::new(),
            settings: if oblivious { "circuit" } else { "" }.into(),
            over: (kind == Kind::OramPaged).then(|| PAGED.into()),
            oblivious,
            file_backed: table == FILE,
            format: (kind == Kind::Format).then(|| format!("ringfort_format_{name}")),
        }
    }

    /// The stores that exist without a config file.
    pub(super) fn built_in() -> impl Iterator<Item = Self> {
        KINDS.iter().filter(|row| !row.1.is_users()).map(|&(name, kind)| Self::new(name, kind))
    }

    pub(super) fn set_page_size(&mut self, text: &str) -> Result<()> {
        let (sizes, rule) = if self.oblivious {
            (
                BLOCK_SIZES,
                "an ORAM's page is its block, whose size is a power of two from 64 to 64K",
            )
        } else {
            (PAGE_SIZES, "a page size is a power of two from 512 to 64M")
        };
        self.page_size = size(text)?;
        ensure!(
            self.page_size.is_power_of_two() && sizes.contains(&self.page_size),
            "{rule}, and {} is not",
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
