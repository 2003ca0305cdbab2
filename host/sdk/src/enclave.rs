//! An enclave as its host sees it: loaded, given memory to share, run and attested.

use ringfort_attest::Report;
use ringfort_base::PAGE_SIZE;
use ringfort_driver::{Device, Error, Figures, Load, Mapping, Owner, REPORT_ROOM};
use ringfort_image::{Page, Program, Runtime};
use ringfort_requests::layout::HOST_MEMORY;

use crate::backing::Backing;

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
pub struct Enclave {
    pub(crate) device: Device,
    pub(crate) has_name: bool,
    /// The bytes that [`Self::share_memory`] gave it.
    pub(crate) memory_len: u64,
    pub(crate) backing: Backing,
}

impl Enclave {
    pub(crate) const fn new(device: Device) -> Self {
        Self { device, has_name: false, memory_len: 0, backing: Backing::new() }
    }

    /// Loads and measures a runtime and a program. With a `limit`, the enclave may hold that many
    /// bytes of secure memory, its tables included.
    ///
    /// # Errors
    /// If there is no driver, memory is short, the two do not fit the limit, or the runtime's
    /// signature is bad.
    pub fn create(runtime: &Runtime, program: &Program, limit: Option<u64>) -> Result<Self, Error> {
        let mut device = load(runtime, program, limit)?;
        device.finish(runtime.entry(), program.entry(), runtime.header())?;
        Ok(Self::new(device))
    }

    /// Gives the enclave `len` bytes of zeroed host memory at `address`, for as long as it lives.
    ///
    /// # Errors
    /// If the pages are not free ones of [`ringfort_calls::SHARED`], or memory is short.
    pub fn share(&mut self, address: u64, len: usize) -> Result<(), Error> {
        self.device.share(address, len)
    }

    /// Gives the program zeroed memory that both sides can use at any time: `len` bytes, rounded up to
    /// whole pages. The host's mapping may outlive the enclave.
    ///
    /// # Errors
    /// If it has some already, `len` is zero or over 31 GiB, or memory is short. After the last the
    /// enclave can still run, but can be given none.
    pub fn share_memory(&mut self, len: usize) -> Result<Mapping, Error> {
        const MOST: usize = 31 << 30;
        const { assert!(MOST as u64 <= HOST_MEMORY.end - HOST_MEMORY.start) };
        if self.memory_len > 0 {
            return Err(Error::Invalid("the enclave already has shared memory"));
        }
        if !(1..=MOST).contains(&len) {
            return Err(Error::Invalid("shared memory has 1 byte to 31 GiB"));
        }
        let len = len.next_multiple_of(PAGE_SIZE as usize);
        let mapping = self.device.lend(HOST_MEMORY.start, len)?;
        self.memory_len = len as u64;
        Ok(mapping)
    }

    /// The bytes of [`Self::share`], from the enclave's `address` to the end of their region. There
    /// are none after [`Stop::Interrupted`], when a server may be running on its caller's thread.
    pub fn shared(&mut self, address: u64) -> Option<&mut [u8]> {
        self.device.shared(address)
    }

    /// Runs the enclave in this thread, on whichever hart Linux gives it, until it stops. The thread
    /// sleeps while the enclave waits for a call or a reply.
    ///
    /// # Errors
    /// If it has already ended.
    pub fn run(&mut self) -> Result<Stop, Error> {
        use ringfort_calls::Stop as Reason;
        match self.device.run() {
            Ok(Reason::Exited(status)) => Ok(Stop::Exited(status)),
            Ok(Reason::Faulted(cause)) => Ok(Stop::Faulted(cause)),
            Ok(Reason::Yielded(request)) => Ok(Stop::Yielded(request)),
            Ok(Reason::Preempted | Reason::NeedsMemory(_) | Reason::Waiting) => {
                Ok(Stop::Interrupted)
            }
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
        let padded = self.device.report(nonce)?;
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

/// The id of the server that has this name now, for [`Port::call`](crate::Port::call).
///
/// # Errors
/// If none has, or there is no driver.
pub fn find(name: &[u8]) -> Result<u64, Error> {
    Device::open()?.find(name)
}
