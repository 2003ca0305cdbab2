//! A manager on a machine, with a program's loads and stores.

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_pages::{Backend, Base, Error, Fixed, Manager, Place, Policy, Usage};
use ringfort_sgx::{ExInfo, Sgx2};
use ringfort_sgx_model::{Access, Driver, Kernel, Machine, Word};

pub const BASE: Page = Page(0x10_0000);

pub struct Enclave<B = Sgx2<&'static Machine>> {
    pub machine: &'static Machine,
    pub manager: Manager<B, Fixed<256>>,
}

/// The pages from `start` to `end`, counted from the bottom of the enclave.
pub fn pages(start: u64, end: u64) -> PageRange {
    PageRange::new(BASE + Pages(start), BASE + Pages(end))
}

impl Enclave {
    pub fn new(policy: &str, size: u64) -> Self {
        Self::with_backend(policy.parse().unwrap(), size, Sgx2)
    }
}

impl<B: Backend> Enclave<B> {
    pub fn with_backend(policy: Policy, size: u64, make: impl Fn(&'static Machine) -> B) -> Self {
        let span = pages(0, size);
        let perm = if policy.base == Base::Static { Perm::all() } else { Perm::RW };
        let kernel = Kernel::load(span, policy.pool(span.len()), perm, Driver::Stock);
        let machine = &*Box::leak(Box::new(Machine::new(kernel)));
        Self { machine, manager: Manager::new(span, policy, make(machine), Fixed).unwrap() }
    }

    pub fn map(&self, len: u64) -> PageRange {
        self.manager.map(Place::Anywhere(Pages(len)), Perm::RW, Usage::Ordinary).unwrap()
    }

    fn retry<T>(&self, attempt: impl Fn() -> Result<T, ExInfo>) -> Result<T, Error> {
        for _ in 0..1000 {
            match attempt() {
                Ok(value) => return Ok(value),
                Err(info) => {
                    self.machine.enter(|| self.manager.fault(info.page(), info.access()))?;
                }
            }
        }
        panic!("the access keeps faulting")
    }

    pub fn access(&self, page: Page, access: Access) -> Result<(), Error> {
        self.retry(|| self.machine.access(PageRange::single(page), access))
    }

    pub fn load(&self, page: Page) -> Result<Word, Error> {
        self.retry(|| self.machine.load(page))
    }

    pub fn fill(&self, pages: impl Iterator<Item = Page>, word: Word) {
        for page in pages {
            self.access(page, Access::Write(word)).unwrap();
        }
    }

    pub fn ticks(&self, count: u32) {
        (0..count).for_each(|_| self.manager.tick());
    }

    pub fn resident(&self) -> u64 {
        self.machine.with_kernel(|kernel| kernel.hardware.resident().0)
    }

    pub fn limit_memory(&self, limit: Option<u64>) {
        self.machine.with_kernel(|kernel| kernel.limit = limit.map(Pages));
    }
}
