//! The two parties that the back end talks to: the processor, which it trusts, and the host, which
//! it does not.

use ringfort_base::{Page, PageRange, Pages, Perm};

use crate::SecInfo;

/// Why `EACCEPT` stopped, and after how many pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AcceptError {
    /// The next page is absent, and the host's kernel did not add it when `EACCEPT` faulted.
    Absent(Pages),
    /// The next page is not in the expected state, or some thread may still see its old one.
    Mismatch(Pages),
}

/// What code inside an enclave can do without leaving it.
pub trait Cpu {
    /// Runs `EACCEPT` on each page of `range`, from the lowest.
    ///
    /// # Errors
    ///
    /// It failed on a page. Those before it are accepted.
    fn accept(&mut self, range: PageRange, expected: SecInfo) -> Result<(), AcceptError>;

    /// Runs `EMODPE` on each page of `range`.
    fn extend(&mut self, range: PageRange, perm: SecInfo);

    /// Stores zeroes in `range`.
    fn wipe(&mut self, range: PageRange);

    /// Loads every word of `page`, and says whether all were zero.
    fn is_zero(&mut self, page: Page) -> bool;

    /// Ends the enclave.
    fn abort(&mut self, reason: &'static str) -> !;
}

/// The host says that it could not do all that was asked. It may have done a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Declined;

/// Calls out of the enclave. Each costs an exit, and its answer is only a claim.
pub trait Host {
    /// Asks for `EAUG` on the pages of `range` that are absent.
    fn augment(&mut self, range: PageRange);

    /// Asks for `EMODPR` and `ETRACK`.
    ///
    /// # Errors
    ///
    /// The host says that it failed.
    fn restrict(&mut self, range: PageRange, perm: Perm) -> Result<(), Declined>;

    /// Asks for `EMODT` to the type `TRIM`, and `ETRACK`.
    ///
    /// # Errors
    ///
    /// The host says that it failed.
    fn trim(&mut self, range: PageRange) -> Result<(), Declined>;

    /// Asks for `EREMOVE` on pages whose trim has been accepted.
    fn remove(&mut self, range: PageRange);
}
