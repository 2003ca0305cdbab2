//! The Linux driver's side, from `arch/x86/kernel/cpu/sgx/` in Linux 6.12.

use ringfort_base::{PageRange, Pages, Perm};

use crate::hardware::finished;
use crate::{Hardware, Refusal, Stopped};

/// How the host can have many pages added in one visit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Driver {
    /// Mainline Linux, which adds a page only when it faults. The host reads a byte of each page
    /// and takes an ordinary fault for it. The driver's source allows this; it is untried on
    /// hardware.
    #[default]
    Stock,
    /// The unmerged patch of Dhanraj et al., with which one `madvise` adds a range.
    Batch,
}

/// How an ioctl fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errno {
    /// `EINVAL`: a bad range or permission, or a page of the wrong type.
    Invalid,
    /// `EFAULT`: a page is absent, or the instruction failed.
    Fault,
    /// `EPERM`: a page is not trimmed, or its trim is not accepted.
    NotPermitted,
}

type Outcome = Result<(), Stopped<Errno>>;

/// The driver, and the enclave under it.
pub struct Kernel {
    /// The enclave.
    pub hardware: Hardware,
    /// How batches are added.
    pub driver: Driver,
    /// The most pages that the enclave can have, if there is a limit.
    pub limit: Option<Pages>,
    peak: Pages,
}

#[allow(clippy::missing_errors_doc, reason = "each fails as its ioctl does in the driver")]
impl Kernel {
    /// Loads an enclave over `span`, with its lowest `pool` pages added unmeasured.
    ///
    /// # Panics
    ///
    /// `perm` is writable and not readable.
    pub fn load(span: PageRange, pool: Pages, perm: Perm, driver: Driver) -> Self {
        let mut hardware = Hardware::new(span);
        hardware.eadd(span.first(pool), perm).expect("the pool's permissions are valid");
        hardware.einit();
        Self { peak: hardware.resident(), hardware, driver, limit: None }
    }

    /// The most pages that the enclave has had since the last call.
    pub fn take_peak(&mut self) -> Pages {
        std::mem::replace(&mut self.peak, self.hardware.resident())
    }

    /// `sgx_vma_fault`, for each page of a range that is all absent. Returns the pages that were
    /// added; a fault on the next one raises `SIGBUS`.
    pub fn fault(&mut self, absent: PageRange) -> Pages {
        let room = self.limit.map(|limit| limit.saturating_sub(self.hardware.resident()));
        let added = room.map_or(absent, |room| absent.first(room));
        let outcome = self.hardware.eaug(added);
        self.peak = self.peak.max(self.hardware.resident());
        finished(added, &outcome).len()
    }

    /// Adds the absent pages of `range` from outside the enclave, until memory runs out.
    pub fn populate(&mut self, range: PageRange) {
        let mut rest = range.intersect(self.hardware.span());
        while !rest.is_empty() {
            let (run, present) = self.hardware.presence(rest);
            rest = rest.from_page(run.end());
            if !present {
                let added = self.fault(run);
                if self.driver == Driver::Stock {
                    self.hardware.counts.host_faults += added.0;
                }
                if added < run.len() {
                    return;
                }
            }
        }
    }

    /// `SGX_IOC_ENCLAVE_RESTRICT_PERMISSIONS`.
    pub fn restrict_permissions(&mut self, range: PageRange, perm: Perm) -> Outcome {
        self.check(range, perm & Perm::RW != Perm::WRITE)?;
        let outcome = self.hardware.emodpr(range, perm.bits().into());
        self.track(range, outcome)
    }

    /// `SGX_IOC_ENCLAVE_MODIFY_TYPES`, to the type `TRIM`.
    pub fn trim(&mut self, range: PageRange) -> Outcome {
        self.check(range, true)?;
        let outcome = self.hardware.emodt_trim(range);
        self.track(range, outcome)
    }

    /// `SGX_IOC_ENCLAVE_MODIFY_TYPES`, to the type `TCS`.
    pub fn make_tcs(&mut self, range: PageRange) -> Outcome {
        self.check(range, true)?;
        let outcome = self.hardware.emodt_tcs(range);
        self.track(range, outcome)
    }

    /// `SGX_IOC_ENCLAVE_REMOVE_PAGES`.
    pub fn remove_pages(&mut self, range: PageRange) -> Outcome {
        self.check(range, true)?;
        self.hardware.eremove(range).map_err(|Stopped { done, cause }| Stopped {
            done,
            cause: if cause == Refusal::Absent { Errno::Fault } else { Errno::NotPermitted },
        })
    }

    fn check(&self, range: PageRange, valid: bool) -> Outcome {
        let valid = valid && !range.is_empty() && self.hardware.span().covers(range);
        if valid { Ok(()) } else { Err(Stopped { done: Pages::ZERO, cause: Errno::Invalid }) }
    }

    /// The driver tracks after every page, not once a call.
    fn track(&mut self, range: PageRange, outcome: Result<(), Stopped<Refusal>>) -> Outcome {
        self.hardware.etrack(finished(range, &outcome).len().0);
        outcome.map_err(|Stopped { done, cause }| Stopped {
            done,
            cause: if cause == Refusal::Forbidden { Errno::Invalid } else { Errno::Fault },
        })
    }
}
