//! What a virtual machine is started to do.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The job of one boot.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Order {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Its variables, beyond `PATH` and `HOME`.
    pub environment: Vec<(OsString, OsString)>,
    /// What it gets as its standard input.
    pub input: Port,
    /// What it gets as its standard output.
    pub output: Port,
    /// What it gets as its standard error. `None` is its output again, which keeps their order.
    pub errors: Option<Port>,
    /// The time since 1970. The machine has no clock that would know.
    pub now: Duration,
    /// Set if changes to the working folder are wanted: the [`digest`](crate::digest) of each
    /// chunk of each file in it.
    pub chunks: Option<Vec<u128>>,
}

/// What stands for a stream outside. Programs buffer and prompt by it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Port {
    /// A pipe.
    #[default]
    Pipe,
    /// A terminal that passes everything on as it is, since the real one edits and echoes.
    Terminal,
}

impl Order {
    /// The contents of [`ORDER`](crate::paths::ORDER).
    #[expect(clippy::missing_panics_doc, reason = "only a type without a length would fail")]
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("an order can be encoded")
    }

    /// Undoes [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}
