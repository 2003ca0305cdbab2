//! The two ways of keeping Linux out of secure memory.

use std::fmt;
use std::str::FromStr;

/// How the host is confined. Each way has its own monitor, kernel and driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    /// The Guarded Page Table, with our patched kernel, on a CPU without the H extension.
    #[default]
    Gpt,
    /// A second stage of translation, with Debian's own kernel, on a CPU that has it.
    Gstage,
}

impl Isolation {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Gpt, Self::Gstage];

    /// What users call it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Gpt => "gpt",
            Self::Gstage => "gstage",
        }
    }

    /// What follows the stem in the names of its files.
    pub(crate) const fn suffix(self) -> &'static str {
        match self {
            Self::Gpt => "",
            Self::Gstage => "-gstage",
        }
    }
}

impl fmt::Display for Isolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Isolation {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL.into_iter().find(|it| it.name() == name).ok_or("expected gpt or gstage")
    }
}
