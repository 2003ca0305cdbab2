//! What the manager needs from the platform: the asking side of paging.

use ringfort_base::{Page, PageRange, Pages, Perm};

/// The host declined, and the pages are as they were.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refused;

/// Adds, changes and removes pages, and verifies what the host did.
///
/// Results say what the platform has proved, never what the host claims. The manager calls these
/// methods under its lock, with ranges that are not empty and are inside its span.
pub trait Backend {
    /// Tells the host that the missing pages of `range` are about to be committed, so that it can
    /// add them in one visit. Only speed depends on what the host does.
    fn announce(&mut self, range: PageRange);

    /// Commits `range`, of which no page is committed, as zeroed and readable and writable.
    /// Returns how many pages, from the start, the enclave gained.
    fn commit(&mut self, range: PageRange) -> Pages;

    /// Gives back `range`, which is all committed. Returns how many pages, from the start, are
    /// gone. The others are untouched.
    fn release(&mut self, range: PageRange) -> Pages;

    /// Narrows committed pages from `from` to `to`, for every thread, before it returns.
    ///
    /// # Errors
    ///
    /// The host declined, and the pages still have `from`.
    fn restrict(&mut self, range: PageRange, from: Perm, to: Perm) -> Result<(), Refused>;

    /// Widens committed pages to `to`, which the host cannot prevent.
    fn extend(&mut self, range: PageRange, to: Perm);

    /// Zeroes committed, writable pages.
    fn wipe(&mut self, range: PageRange);

    /// Whether a committed, readable page holds only zeroes. Other threads may be writing to it.
    fn is_zero(&mut self, page: Page) -> bool;

    /// Ends the enclave, because the host has left it no safe way to go on.
    fn stop(&mut self, reason: &'static str) -> !;
}
