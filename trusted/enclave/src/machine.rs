//! What the runtime needs from the monitor and the processor.

use ringfort_base::{PageRange, Perm};
use ringfort_calls::{EnclaveCall, Error};
use ringfort_pages::Metadata;
use ringfort_requests::Ending;

/// The length of a report.
pub const REPORT_LEN: usize = ringfort_attest::Report::LEN;

/// The monitor's calls on a range of pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the `EnclaveCall` of its name")]
pub enum Change {
    Map,
    Unmap,
    Protect,
    Verify,
    Pin,
}

/// A handle on an enclave, from inside it.
///
/// The runtime passes only addresses of the program, its manifest, regions or the channel, and uses
/// only pages that are there and allow it. Anything else ends the enclave.
#[expect(clippy::missing_errors_doc, reason = "each fails as the monitor's call does")]
pub trait Machine: Copy {
    /// Where the maps of memory are kept.
    type Tables: Metadata + Default;

    /// Makes one call on at most [`MAX_BATCH`](ringfort_calls::MAX_BATCH) pages.
    fn pages(self, change: Change, range: PageRange, perm: Perm) -> Result<(), Error>;

    /// Copies bytes out. Later changes at `address` do not show in them.
    fn read(self, address: u64, bytes: &mut [u8]);

    /// Copies bytes in.
    fn write(self, address: u64, bytes: &[u8]);

    /// Copies between ranges that do not overlap.
    fn copy(self, from: u64, to: u64, len: u64);

    /// Makes the code that the program has written visible to its instruction fetches.
    fn sync_code(self);

    /// Waits until the host has served the request of this number.
    fn request(self, number: u32);

    /// Bits that the host neither sees nor chooses.
    fn random(self) -> u64;

    /// A signed report.
    fn report(self, nonce: &[u8; 32], data: &[u8; 32]) -> Result<[u8; REPORT_LEN], Error>;

    /// The monitor's security version, and above its byte the runtime's.
    fn versions(self) -> u64;

    /// The sealing key for these versions.
    fn sealing_key(self, versions: u64) -> Result<[u8; 32], Error>;

    /// Reserves this many ways of the shared cache, or with `None` gives them up.
    fn lock_cache(self, ways: Option<u64>) -> Result<(), Error>;

    /// Makes one of the calls on slots and messages, and gives `a0` to `a7` after it.
    fn post(self, call: EnclaveCall) -> Result<[u64; 8], Error>;

    /// What an enclave runs.
    fn identify(self, enclave: u64) -> Result<ringfort_attest::Enclave, Error>;

    /// The address to which the program jumps for [`Runtime::pass`](crate::Runtime::pass).
    fn gate(self) -> u64;

    /// Ends the enclave.
    fn end(self, ending: Ending) -> !;
}

/// [`Machine::read`], of words.
pub(crate) fn read_words<const N: usize>(machine: impl Machine, address: u64) -> [u64; N] {
    let mut words = [[0; 8]; N];
    machine.read(address, words.as_flattened_mut());
    words.map(u64::from_le_bytes)
}

/// [`Machine::write`], of words.
pub(crate) fn write_words<const N: usize>(machine: impl Machine, address: u64, words: [u64; N]) {
    machine.write(address, words.map(u64::to_le_bytes).as_flattened());
}
