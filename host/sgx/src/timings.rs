//! What a round of the test enclave gives.

use std::error::Error;

/// The measured cost of each event, in microseconds, under the names of the tuner's costs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timings {
    /// Adding an unmeasured page at load.
    pub eadd: f64,
    /// What a fault on an absent page takes beyond one on a page that is only unmapped.
    pub eaug: f64,
    /// `EACCEPT` on a page that is there.
    pub enclu: f64,
    /// `EMODT` or `EMODPR`, with tracking.
    pub modify: f64,
    /// Removing a page.
    pub eremove: f64,
    /// What `EACCEPT` on an absent page takes beyond `eaug` and `enclu`.
    pub aex: f64,
    /// The host's fault on a page that is only unmapped.
    pub host_fault: f64,
    /// Half of a call that does nothing.
    pub crossing: f64,
    /// Filling a page.
    pub sweep: f64,
}

/// Why the test enclave did not finish.
#[derive(Debug, thiserror::Error)]
#[error("The test enclave could not {step}: {cause}")]
pub struct Failure {
    pub(crate) step: &'static str,
    pub(crate) cause: Box<dyn Error + Send + Sync>,
}
