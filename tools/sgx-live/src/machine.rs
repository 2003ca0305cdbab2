//! The processor and the kernel, over real memory.

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_sgx_model::{Driver, Kernel, Refusal, Stopped};

use crate::memory::Memory;
use crate::world::violation;

/// Bits of a page fault's error code.
const PRESENT: u32 = 1;
pub const WRITE: u32 = 1 << 1;
const USER: u32 = 1 << 2;
pub const FETCH: u32 = 1 << 4;
const SGX: u32 = 1 << 15;

/// Bits of `SECINFO`.
const PENDING: u64 = 8;
const PT_TRIM: u64 = 4 << 8;

/// `sgx_pfinfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fault {
    pub address: u64,
    pub error_code: u32,
    reserved: u32,
}

impl Fault {
    pub fn new(address: u64, error_code: u32) -> Self {
        Self { address, error_code, reserved: 0 }
    }
}

#[derive(Clone, Copy)]
pub enum Leaf {
    Accept,
    Extend,
    AcceptCopy(Page),
}

pub struct Machine {
    pub kernel: Kernel,
    pub memory: Memory,
    /// What the host's page tables allow.
    mapped: Vec<Perm>,
    /// Where the enclave has accepted a page, and has not accepted its trim. The hardware keeps no
    /// such record, which is why the enclave must.
    live: Vec<bool>,
}

impl Machine {
    pub fn new(size: Pages, loaded: Pages) -> Self {
        let mut memory = Memory::new(size);
        let span = memory.span();
        memory.fill(span.first(loaded), 0xbd);
        let mut machine = Self {
            kernel: Kernel::load(span, loaded, Perm::RW, Driver::Stock),
            memory,
            mapped: vec![Perm::NONE; size.0 as usize],
            live: vec![false; size.0 as usize],
        };
        machine.live[..loaded.0 as usize].fill(true);
        machine.map(span.first(loaded), Perm::RW);
        machine
    }

    fn index(&self, page: Page) -> usize {
        self.memory.indices(PageRange::single(page)).start
    }

    pub fn is_present(&self, page: Page) -> bool {
        self.kernel.hardware.presence(PageRange::single(page)).1
    }

    /// `mmap` or `mprotect`, by the host.
    pub fn map(&mut self, range: PageRange, perm: Perm) {
        let indices = self.memory.indices(range);
        self.mapped[indices].fill(perm);
        self.refresh(range);
    }

    /// Gives real memory the protection that the model says.
    pub fn refresh(&mut self, range: PageRange) {
        let mut rest = range;
        while !rest.is_empty() {
            let allowed = |page| self.kernel.hardware.allowed(page) & self.mapped[self.index(page)];
            let perm = allowed(rest.start());
            let run = rest
                .pages()
                .find(|&page| allowed(page) != perm)
                .map_or(rest, |end| rest.below(end));
            self.memory.protect(run, perm);
            rest = rest.from_page(run.end());
        }
    }

    /// Lets the host read the absent pages of `range`, which Linux would add as it did so.
    ///
    /// Until [`Self::add_touched`], another thread that reads one sees zeroes and takes no fault.
    pub fn expose(&mut self, range: PageRange) {
        let mut rest = range;
        while !rest.is_empty() {
            let (run, present) = self.kernel.hardware.presence(rest);
            if !present {
                self.memory.protect(run, Perm::READ);
            }
            rest = rest.from_page(run.end());
        }
    }

    pub fn add_touched(&mut self, range: PageRange) {
        self.refresh(range);
        for (page, touched) in range.pages().zip(self.memory.touched(range)) {
            if touched && !self.is_present(page) {
                self.kernel.populate(PageRange::single(page));
                if !self.is_present(page) {
                    self.memory.clear(PageRange::single(page));
                }
            }
        }
    }

    /// Takes `page` as far as the page tables, and has the kernel add it if it is absent.
    fn reach(&mut self, page: Page, needed: Perm, kind: u32) -> Result<(), Fault> {
        let mapped = self.mapped[self.index(page)];
        let present = self.is_present(page);
        if present && mapped.contains(needed) {
            return Ok(());
        }
        self.kernel.hardware.counts.aex += 1;
        if mapped.contains(needed) && self.kernel.fault(PageRange::single(page)) == Pages(1) {
            return Ok(());
        }
        let code = if present && !mapped.is_empty() { PRESENT } else { 0 };
        Err(Fault::new(page.address(), code | USER | kind))
    }

    fn forbid(&mut self, page: Page, kind: u32) -> Fault {
        self.kernel.hardware.counts.aex += 1;
        Fault::new(page.address(), SGX | PRESENT | USER | kind)
    }

    /// An ordinary access of this `kind`. The processor reports only the page of its address.
    pub fn access(&mut self, page: Page, kind: u32) -> Result<(), Fault> {
        let needed = match kind {
            WRITE => Perm::WRITE,
            FETCH => Perm::EXEC,
            _ => Perm::READ,
        };
        if self.memory.protection(page).contains(needed) {
            return Ok(());
        }
        self.reach(page, needed, kind)?;
        Err(self.forbid(page, kind))
    }

    /// Runs a leaf of `ENCLU`, and returns `EAX`.
    pub fn execute(&mut self, leaf: Leaf, flags: u64, page: Page) -> Result<i32, Fault> {
        let range = PageRange::single(page);
        if !self.memory.span().covers(range) {
            violation("an instruction was given a page outside the enclave");
        }
        match leaf {
            Leaf::AcceptCopy(source) => {
                if self.memory.span().contains(source) {
                    self.access(source, 0)?;
                }
                self.reach(page, Perm::WRITE, WRITE)?;
            }
            _ => self.reach(page, Perm::READ, 0)?,
        }
        let hardware = &mut self.kernel.hardware;
        let (outcome, adds) = match leaf {
            Leaf::Accept => (hardware.eaccept(range, flags), flags & PENDING != 0),
            Leaf::Extend => (hardware.emodpe(range, flags), false),
            Leaf::AcceptCopy(_) => (hardware.eacceptcopy(range, flags), true),
        };
        match outcome.map_err(|Stopped { cause, .. }| cause) {
            Ok(()) => {}
            Err(Refusal::NotTracked) => return Ok(11),
            Err(Refusal::AttributesMismatch) => return Ok(19),
            Err(Refusal::Forbidden) => return Err(self.forbid(page, 0)),
            Err(_) => violation("an instruction was given a senseless SECINFO"),
        }
        let index = self.index(page);
        if adds && self.live[index] {
            violation("the enclave accepted a second page at a live address");
        }
        self.live[index] = flags & PT_TRIM == 0;
        if let Leaf::AcceptCopy(source) = leaf {
            self.memory.copy(page, source);
        }
        self.refresh(range);
        Ok(0)
    }

    pub fn add_second_page(&mut self, page: Page) {
        let range = PageRange::single(page);
        self.kernel.hardware.eaug(range).expect("the page is in the enclave");
        self.refresh(range);
        self.memory.clear(range);
    }
}
