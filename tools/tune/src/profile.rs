//! A named set of costs, and the TOML file that holds one.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use crate::{Costs, Estimate};

const FORMAT: u32 = 1;
/// No event takes longer, in microseconds, so sums of costs stay finite.
pub(crate) const DEAREST: f64 = 1e9;

type Field = fn(&mut Costs) -> &mut Estimate;

/// Each cost's key and meaning.
const FIELDS: [(&str, Field, &str); 11] = [
    ("enclave", |costs| &mut costs.enclave, "creating an empty enclave"),
    ("eadd", |costs| &mut costs.eadd, "adding a page at load"),
    ("eaug", |costs| &mut costs.eaug, "the kernel's work to add a page later"),
    ("enclu", |costs| &mut costs.enclu, "EACCEPT or EMODPE"),
    ("modify", |costs| &mut costs.modify, "EMODT or EMODPR, with tracking"),
    ("eremove", |costs| &mut costs.eremove, "removing a page"),
    ("aex", |costs| &mut costs.aex, "a fault inside the enclave"),
    ("host_fault", |costs| &mut costs.host_fault, "a fault outside it"),
    ("crossing", |costs| &mut costs.crossing, "EENTER or EEXIT"),
    ("sweep", |costs| &mut costs.sweep, "zeroing a page"),
    ("evict", |costs| &mut costs.evict, "moving a page out of a full EPC"),
];

/// Costs, and a name that says where they come from.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// Shown beside every prediction. It has no control characters.
    pub name: String,
    /// The costs.
    pub costs: Costs,
}

impl Default for Profile {
    fn default() -> Self {
        Self { name: "published".into(), costs: Costs::default() }
    }
}

/// Why a text is not a profile.
#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    /// It is not TOML of the right shape. The message has the line.
    #[error("{}", .0.to_string().trim_end())]
    Toml(toml::de::Error),
    /// A later release wrote it.
    #[error("the profile has format {0}, and this Ringfort reads format {FORMAT}")]
    Format(u32),
    /// It names a cost that does not exist.
    #[error("{:?} is not a cost; the costs are {}", .0, FIELDS.map(|field| field.0).join(", "))]
    Unknown(String),
    /// A cost is negative, absurd or out of order.
    #[error("{0} must be microseconds, from 0 to {DEAREST}: one number, or [low, middle, high]")]
    Range(&'static str),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: Option<u32>,
    name: Option<String>,
    microseconds: BTreeMap<String, Cost>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number of microseconds, or [low, middle, high]")]
enum Cost {
    Point(f64),
    Range([f64; 3]),
}

/// A cost that the text leaves out keeps its published value.
impl FromStr for Profile {
    type Err = ProfileError;

    fn from_str(text: &str) -> Result<Self, ProfileError> {
        let file: File = toml::from_str(text).map_err(ProfileError::Toml)?;
        if let Some(format) = file.format.filter(|&format| format != FORMAT) {
            return Err(ProfileError::Format(format));
        }
        let mut costs = Costs::default();
        for (key, cost) in file.microseconds {
            let field = FIELDS.iter().find(|field| field.0.eq_ignore_ascii_case(&key));
            let &(key, field, _) = field.ok_or(ProfileError::Unknown(key))?;
            let [low, middle, high] = match cost {
                Cost::Point(cost) => [cost; 3],
                Cost::Range(range) => range,
            };
            if ![0.0, low, middle, high, DEAREST].is_sorted() {
                return Err(ProfileError::Range(key));
            }
            *field(&mut costs) = Estimate { low, middle, high };
        }
        let name = file.name.map_or("custom".into(), |name| name.replace(char::is_control, " "));
        Ok(Self { name, costs })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "format = {FORMAT}\nname = {}\n", toml::Value::from(self.name.as_str()))?;
        writeln!(f, "# Each cost is [low, middle, high].\n[microseconds]")?;
        for (key, field, meaning) in FIELDS {
            let Estimate { low, middle, high } = *field(&mut { self.costs });
            writeln!(f, "{:<44} # {meaning}", format!("{key} = [{low:?}, {middle:?}, {high:?}]"))?;
        }
        Ok(())
    }
}
