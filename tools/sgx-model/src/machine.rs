//! A whole machine: the crossings between a program in an enclave, its host and the kernel.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_sgx::{AcceptError, Cpu, Declined, ExInfo, Host, SecInfo};

use crate::{Access, Counts, Errno, Kernel, Refusal, Stopped, Word};

/// How the host answers a request to restrict or trim pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Conduct {
    /// It does all that it can, and says what happened.
    #[default]
    Honest,
    /// It does half of the range, and says that it failed.
    Declines,
    /// It does half of the range, and says that it did all.
    Lies,
}

/// An enclave with its host. A shared reference is a platform for the back end.
pub struct Machine(Mutex<Inner>);

struct Inner {
    kernel: Kernel,
    conduct: Conduct,
    refusals: u64,
}

impl Machine {
    /// A machine with an honest host.
    pub fn new(kernel: Kernel) -> Self {
        Self(Mutex::new(Inner { kernel, conduct: Conduct::Honest, refusals: 0 }))
    }

    /// Lends the kernel and the hardware under it, as a host with every privilege has them.
    pub fn with_kernel<T>(&self, action: impl FnOnce(&mut Kernel) -> T) -> T {
        action(&mut self.lock().kernel)
    }

    /// Sets how the host answers from now on.
    pub fn set_conduct(&self, conduct: Conduct) {
        self.lock().conduct = conduct;
    }

    /// The events so far.
    pub fn counts(&self) -> Counts {
        self.lock().kernel.hardware.counts
    }

    /// How many of the back end's requests the hardware or the driver has refused. Running out of
    /// memory is not one.
    pub fn refusals(&self) -> u64 {
        self.lock().refusals
    }

    /// Enters the enclave to run `handler`, and leaves it again.
    pub fn enter<T>(&self, handler: impl FnOnce() -> T) -> T {
        self.lock().cross();
        handler()
    }

    /// Has the program access each page of `range`, from the lowest.
    ///
    /// # Errors
    ///
    /// A fault that the kernel passed on, for the enclave to handle.
    pub fn access(&self, range: PageRange, access: Access) -> Result<(), ExInfo> {
        self.lock().access(range, access)
    }

    /// Has the program load from `page`.
    ///
    /// # Errors
    ///
    /// As for [`Self::access`].
    pub fn load(&self, page: Page) -> Result<Word, ExInfo> {
        let mut inner = self.lock();
        inner.access(PageRange::single(page), Access::Read)?;
        Ok(inner.kernel.hardware.contents(page))
    }

    /// An enclave that aborts unwinds through the lock, and leaves the model whole.
    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ioctl(
        &self,
        range: PageRange,
        ioctl: impl FnOnce(&mut Kernel, PageRange) -> Result<(), Stopped<Errno>>,
    ) -> Result<(), Declined> {
        let mut inner = self.lock();
        inner.cross();
        if inner.conduct == Conduct::Honest {
            let refused = ioctl(&mut inner.kernel, range).is_err();
            inner.refusals += u64::from(refused);
            return if refused { Err(Declined) } else { Ok(()) };
        }
        let _ = ioctl(&mut inner.kernel, range.first(Pages(range.len().0 / 2)));
        if inner.conduct == Conduct::Lies { Ok(()) } else { Err(Declined) }
    }

    /// Runs an instruction for which the back end has no way to recover from a fault.
    fn execute<T>(
        &self,
        instruction: impl FnOnce(&mut Kernel) -> Result<T, Stopped<Refusal>>,
    ) -> T {
        let mut inner = self.lock();
        instruction(&mut inner.kernel).unwrap_or_else(|stopped| {
            inner.refusals += 1;
            panic!("the enclave faulted in its page manager: {stopped:?}")
        })
    }
}

impl Inner {
    fn cross(&mut self) {
        self.kernel.hardware.counts.eenter += 1;
        self.kernel.hardware.counts.eexit += 1;
    }

    fn access(&mut self, range: PageRange, access: Access) -> Result<(), ExInfo> {
        let kernel = &mut self.kernel;
        let Err(Stopped { done, cause }) = kernel.hardware.access(range, access) else {
            return Ok(());
        };
        let page = range.start() + done;
        // The kernel adds an absent page and resumes without a word. The access then faults again,
        // on the pending page, and only now does the enclave hear of it.
        let added = cause == Refusal::Absent && kernel.fault(PageRange::single(page)) == Pages(1);
        kernel.hardware.counts.aex += 1 + u64::from(added);
        let epcm = if added || cause == Refusal::Forbidden { 0x8001 } else { 0 };
        let kind = match access {
            Access::Read => 0x4,
            Access::Write(_) => 0x6,
            Access::Fetch => 0x14,
        };
        Err(ExInfo { address: page.address(), error_code: epcm | kind })
    }
}

impl Cpu for &Machine {
    fn accept(&mut self, range: PageRange, expected: SecInfo) -> Result<(), AcceptError> {
        let inner = &mut *self.lock();
        let kernel = &mut inner.kernel;
        let mut rest = range;
        while let Err(Stopped { done, cause }) = kernel.hardware.eaccept(rest, expected.bits()) {
            rest = rest.from_page(rest.start() + done);
            let done = rest.start() - range.start();
            if cause != Refusal::Absent {
                inner.refusals += 1;
                return Err(AcceptError::Mismatch(done));
            }
            // Each absent page is one exit, after which `EACCEPT` runs again.
            let added = kernel.fault(kernel.hardware.presence(rest).0);
            kernel.hardware.counts.aex += added.0.max(1);
            if added == Pages::ZERO {
                return Err(AcceptError::Absent(done));
            }
        }
        Ok(())
    }

    fn extend(&mut self, range: PageRange, perm: SecInfo) {
        self.execute(|kernel| kernel.hardware.emodpe(range, perm.bits()));
    }

    fn wipe(&mut self, range: PageRange) {
        self.execute(|kernel| {
            kernel.hardware.counts.swept += range.len().0;
            kernel.hardware.access(range, Access::Write(0))
        });
    }

    fn is_zero(&mut self, page: Page) -> bool {
        self.execute(|kernel| {
            kernel.hardware.counts.swept += 1;
            kernel.hardware.access(PageRange::single(page), Access::Read)?;
            Ok(kernel.hardware.contents(page) == 0)
        })
    }

    fn abort(&mut self, reason: &'static str) -> ! {
        panic!("the enclave stopped: {reason}")
    }
}

impl Host for &Machine {
    fn augment(&mut self, range: PageRange) {
        let mut inner = self.lock();
        inner.cross();
        inner.kernel.populate(range);
    }

    fn restrict(&mut self, range: PageRange, perm: Perm) -> Result<(), Declined> {
        self.ioctl(range, |kernel, range| kernel.restrict_permissions(range, perm))
    }

    fn trim(&mut self, range: PageRange) -> Result<(), Declined> {
        self.ioctl(range, Kernel::trim)
    }

    fn remove(&mut self, range: PageRange) {
        let mut inner = self.lock();
        inner.cross();
        inner.refusals += u64::from(inner.kernel.remove_pages(range).is_err());
    }
}
