//! An enclave as its host sees it: loaded, given memory to share, run and attested.

use ringfort_attest::Report;
use ringfort_base::PAGE_SIZE;
use ringfort_driver::{Device, Error, Figures, Load, Owner, REPORT_ROOM};
use ringfort_image::{Page, Program, Runtime};

/// The length of a report.
pub const REPORT_LEN: usize = Report::LEN;

/// Why [`Enclave::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The enclave ended with this status.
    Exited(u32),
    /// It ended on an exception of this `mcause`, which it could not handle.
    Faulted(u32),
    /// It has this request. Run it again when that is served.
    Yielded(u32),
    /// A signal's handler has run in this thread. The enclave can be run again.
    Interrupted,
    /// It needed memory that the machine could not spare. It is gone, and its pages are back.
    OutOfMemory,
}

/// A loaded enclave. Dropping it wipes its pages and gives them back to Linux.
#[derive(Debug)]
pub struct Enclave(pub(crate) Device);

impl Enclave {
    /// Loads and measures a runtime and a program. With a `limit`, the enclave may hold that many
    /// bytes of secure memory, its tables included.
    ///
    /// # Errors
    /// If there is no driver, memory is short, the two do not fit the limit, or the runtime's
    /// signature is bad.
    pub fn create(runtime: &Runtime, program: &Program, limit: Option<u64>) -> Result<Self, Error> {
        let mut device = load(runtime, program, limit)?;
        device.finish(runtime.entry(), program.entry(), runtime.header())?;
        Ok(Self(device))
    }

    /// Gives the enclave `len` bytes of zeroed host memory at `address`, for as long as it lives.
    ///
    /// # Errors
    /// If the pages are not free ones of [`ringfort_calls::SHARED`], or memory is short.
    pub fn share(&mut self, address: u64, len: usize) -> Result<(), Error> {
        self.0.share(address, len)
    }

    /// The shared bytes from the enclave's `address` to the end of their region.
    pub fn shared(&mut self, address: u64) -> Option<&mut [u8]> {
        self.0.shared(address)
    }

    /// Runs the enclave in this thread, on whichever hart Linux gives it, until it stops.
    ///
    /// # Errors
    /// If it has already ended.
    pub fn run(&mut self) -> Result<Stop, Error> {
        use ringfort_calls::Stop as Reason;
        match self.0.run() {
            Ok(Reason::Exited(status)) => Ok(Stop::Exited(status)),
            Ok(Reason::Faulted(cause)) => Ok(Stop::Faulted(cause)),
            Ok(Reason::Yielded(request)) => Ok(Stop::Yielded(request)),
            Ok(Reason::Preempted | Reason::NeedsMemory(_)) => Ok(Stop::Interrupted),
            Err(Error::OutOfMemory) => Ok(Stop::OutOfMemory),
            Err(error) => Err(error),
        }
    }

    /// The monitor's signed word on what was loaded, with a verifier's `nonce`.
    ///
    /// # Errors
    /// If the enclave has ended.
    pub fn report(&self, nonce: &[u8; 32]) -> Result<[u8; REPORT_LEN], Error> {
        const { assert!(REPORT_LEN <= REPORT_ROOM) };
        let padded = self.0.report(nonce)?;
        Ok(std::array::from_fn(|index| padded[index]))
    }
}

/// An enclave with all its pages, whose loading is not yet ended.
pub(crate) fn load(
    runtime: &Runtime,
    program: &Program,
    limit: Option<u64>,
) -> Result<Device, Error> {
    let load = |Page { address, perm, contents }| Load { address, perm, contents };
    let mut device = Device::open()?;
    device.create(limit.unwrap_or(u64::MAX) / PAGE_SIZE)?;
    device.add(Owner::Runtime, runtime.pages().map(load))?;
    device.add(Owner::Program, program.pages().map(load))?;
    Ok(device)
}

/// The machine's secure memory and enclaves.
///
/// # Errors
/// If there is no driver.
pub fn figures() -> Result<Figures, Error> {
    Device::open()?.figures()
}
