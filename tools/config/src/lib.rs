//! Reads, checks and edits the config files of six enclave runtimes.
//!
//! A [`Runtime`] turns [`Limits`] into its own keys. A [`Config`] goes the other way, finds what
//! the runtime will refuse, and makes an [`Edit`] that leaves every other byte of the file alone.
//! `docs/configs.md` describes the behaviour.
//!
//! ```
//! use ringfort_base::Pages;
//! use ringfort_config::{Config, Limits};
//!
//! let config = Config::parse("app.manifest", b"sgx.enclave_size = '4G'  # a guess\n", None)?;
//! let limits = Limits { memory: Pages::mib(512), ..config.variants()[0].limits };
//! assert_eq!(config.edit(&limits.into())?.text, "sgx.enclave_size = '512M'  # a guess\n");
//! # Ok::<(), ringfort_config::Error>(())
//! ```
//!
//! Inside, each layer uses only those above it:
//!
//! | Modules | Know about |
//! |---|---|
//! | `syntax`, `template` | Formats and Jinja, but no runtime's keys |
//! | `notation`, `dialect` | Each runtime's keys and rules, but no file's text |
//! | `side`, `sides` | A file on each side of its conditions, and where each value is written |
//! | `variants`, `environment`, `preload`, `check`, `edit` | The answers that [`Config`] gives |
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

mod check;
mod config;
mod detect;
mod dialect;
mod edit;
mod environment;
mod error;
mod limits;
mod notation;
mod preload;
mod problem;
mod runtime;
mod side;
mod sides;
mod syntax;
mod template;
mod text;
mod variants;

pub use config::Config;
pub use edit::{Edit, Outside, Proposal, Route};
pub use error::Error;
pub use limits::{Edmm, Limits, Quantity, Source, Variant};
pub use notation::Value;
pub use preload::{Preload, Preloaded};
pub use problem::{Problem, Severity};
pub use runtime::Runtime;
