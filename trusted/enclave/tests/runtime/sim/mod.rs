//! A monitor and a processor for the runtime. They panic at anything that would make the real
//! runtime fault, and an enclave's end unwinds to the caller.

pub mod mail;
pub mod script;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};

use ringfort_attest::Enclave;
use ringfort_base::{PAGE_SIZE, Page, PageRange, Pages, Perm};
use ringfort_calls::{EnclaveCall, Error, ITSELF, MAX_BATCH, Registers, STORAGE_KEY, Upcall};
use ringfort_enclave::{Change, Machine, REPORT_LEN, Runtime};
use ringfort_pages::Fixed;
use ringfort_requests::layout::{
    self, ANSWER, CHANNEL, DATA, DATA_LEN, MANIFEST, PROGRAM, RUNTIME,
};
use ringfort_requests::{Ending, Manifest, Request, Segment};

use self::mail::{Mail, OURS, Peer};

/// The program: a page of code, then one of data and seven of zeros.
pub const CODE: u64 = 0x1_0000;
pub const GLOBALS: u64 = CODE + PAGE_SIZE;
pub const HEAP: u64 = GLOBALS + 8 * PAGE_SIZE;

pub type Channel = [u8; DATA + DATA_LEN];
type Host<'a> = Box<dyn FnMut(Request, &mut Channel) + 'a>;

pub struct Frame {
    pub perm: Perm,
    pub pinned: bool,
    bytes: Vec<u8>,
}

pub struct Sim<'a> {
    pub frames: RefCell<BTreeMap<Page, Frame>>,
    /// The most pages that the enclave may have.
    pub limit: Cell<usize>,
    /// Whether the host changes each byte of the channel as soon as it has been read.
    pub races: Cell<bool>,
    /// The pages that the monitor has been asked to change or verify.
    pub visited: Cell<u64>,
    /// The enclaves that are alive, by id.
    pub enclaves: RefCell<BTreeMap<u64, Enclave>>,
    pub peer: RefCell<Peer<'a>>,
    pub mail: RefCell<Mail>,
    /// The ways of the cache that can be locked, if the machine has locks, and those that are.
    pub lockable: Cell<Option<u64>>,
    pub locked: Cell<u64>,
    channel: RefCell<Channel>,
    host: RefCell<Host<'a>>,
    drawn: Cell<u64>,
}

pub fn set_word(channel: &mut Channel, offset: usize, word: u64) {
    channel[offset..][..8].copy_from_slice(&word.to_le_bytes());
}

pub fn word(channel: &Channel, offset: usize) -> u64 {
    u64::from_le_bytes(*channel[offset..].first_chunk().unwrap())
}

/// Starts a program called `a`, and does no more.
pub fn starter(request: Request, channel: &mut Channel) {
    let first = match request {
        Request::Start {} => 1,
        Request::Strings { .. } => b'a'.into(),
        _ => panic!("the runtime asked the host for {request:?}"),
    };
    channel[DATA..][..32].fill(0);
    set_word(channel, DATA, first);
    set_word(channel, ANSWER, 2);
}

/// What `act` gives, unless the enclave ends.
fn attempt<T>(act: impl FnOnce() -> T) -> Result<T, Ending> {
    let result = panic::catch_unwind(AssertUnwindSafe(act));
    result.map_err(|why| why.downcast().map_or_else(|bug| panic::resume_unwind(bug), |end| *end))
}

impl<'a> Sim<'a> {
    /// An enclave that has just been loaded.
    pub fn new(host: impl FnMut(Request, &mut Channel) + 'a) -> Self {
        let sim = Self {
            frames: RefCell::default(),
            limit: Cell::new(2000),
            races: Cell::new(false),
            visited: Cell::new(0),
            enclaves: RefCell::new([(ITSELF, OURS)].into()),
            peer: RefCell::new(Box::new(|_, _| Err(Error::ServerGone))),
            mail: RefCell::default(),
            lockable: Cell::new(Some(3)),
            locked: Cell::new(0),
            channel: RefCell::new([0; _]),
            host: RefCell::new(Box::new(host)),
            drawn: Cell::new(0),
        };
        let mut manifest = Manifest::default();
        for (address, len, perm) in [(CODE, 1, Perm::READ | Perm::EXEC), (GLOBALS, 8, Perm::RW)] {
            let pages = PageRange::at(Page::containing(address), Pages(len));
            manifest.push(Segment { pages, loaded: Pages(1), perm }).unwrap();
            sim.add(address, perm, &[]);
        }
        sim.add(MANIFEST, Perm::READ, manifest.to_words().map(u64::to_le_bytes).as_flattened());
        sim
    }

    /// Adds a page as a loader would.
    pub fn add(&self, address: u64, perm: Perm, start: &[u8]) {
        let mut bytes = start.to_vec();
        bytes.resize(4096, 0);
        let frame = Frame { perm, pinned: false, bytes };
        self.frames.borrow_mut().insert(Page::containing(address), frame);
    }

    pub fn start(&self) -> Result<Guest<'_, 'a>, Ending> {
        let mut registers = Registers::default();
        let mut runtime = attempt(|| Runtime::new(self))?;
        attempt(|| runtime.start(CODE, &mut registers))?;
        Ok(Guest { sim: self, runtime, stack: registers.0[Registers::SP] })
    }

    fn allows(&self, address: u64, access: Perm) -> bool {
        if let Some((region, offset)) = self.mail.borrow().around(address) {
            return offset < region.borrow().len();
        }
        let frames = self.frames.borrow();
        frames.get(&Page::containing(address)).is_some_and(|frame| frame.perm.contains(access))
    }

    /// Shows `visit` each page's part of a range, and its offset in the range.
    fn each(
        &self,
        address: u64,
        len: usize,
        access: Perm,
        mut visit: impl FnMut(&mut [u8], usize),
    ) {
        if len > 0 && CHANNEL.contains(&address) {
            let mut channel = self.channel.borrow_mut();
            let bytes = &mut channel[(address - CHANNEL.start) as usize..][..len];
            visit(bytes, 0);
            if access == Perm::READ && self.races.get() {
                bytes.fill(b'/');
            }
            return;
        }
        if let (1.., Some((region, offset))) = (len, self.mail.borrow().around(address)) {
            return visit(&mut region.borrow_mut()[offset..][..len], 0);
        }
        let mut done = 0;
        while done < len {
            let at = address + done as u64;
            assert!(self.allows(at, access), "the runtime faulted at {at:#x}");
            let mut frames = self.frames.borrow_mut();
            let rest = &mut frames.get_mut(&Page::containing(at)).unwrap().bytes;
            let rest = &mut rest[(at % PAGE_SIZE) as usize..];
            let piece = rest.len().min(len - done);
            visit(&mut rest[..piece], done);
            done += piece;
        }
    }
}

impl Machine for &Sim<'_> {
    type Tables = Fixed<24>;

    fn pages(self, change: Change, range: PageRange, perm: Perm) -> Result<(), Error> {
        assert!((1..=MAX_BATCH).contains(&range.len().0) && layout::pages(&PROGRAM).covers(range));
        self.visited.update(|visited| visited + range.len().0);
        let len = self.frames.borrow().len();
        if change == Change::Map && len as u64 + range.len().0 > self.limit.get() as u64 {
            return Err(Error::OverLimit);
        }
        for page in range.pages() {
            match (change, self.frames.borrow().get(&page)) {
                (Change::Map, None) => Ok(()),
                (Change::Map, Some(_)) => Err(Error::Occupied),
                (_, None) => Err(Error::NotMapped),
                (Change::Unmap | Change::Protect, Some(it)) if it.pinned => Err(Error::Pinned),
                (Change::Verify | Change::Pin, Some(it)) if it.perm != perm => Err(Error::Mismatch),
                _ => Ok(()),
            }?;
        }
        for page in range.pages() {
            match change {
                Change::Map => self.add(page.address(), perm, &[]),
                Change::Unmap => drop(self.frames.borrow_mut().remove(&page)),
                Change::Protect => {
                    self.frames.borrow_mut().get_mut(&page).unwrap().perm = perm.effective();
                }
                Change::Pin => self.frames.borrow_mut().get_mut(&page).unwrap().pinned = true,
                Change::Verify => {}
            }
        }
        Ok(())
    }

    fn read(self, address: u64, bytes: &mut [u8]) {
        self.each(address, bytes.len(), Perm::READ, |part, offset| {
            bytes[offset..][..part.len()].copy_from_slice(part);
        });
    }

    fn write(self, address: u64, bytes: &[u8]) {
        self.each(address, bytes.len(), Perm::WRITE, |part, offset| {
            part.copy_from_slice(&bytes[offset..][..part.len()]);
        });
    }

    fn copy(self, from: u64, to: u64, len: u64) {
        assert!(from.abs_diff(to) >= len);
        let mut bytes = vec![0; len as usize];
        self.read(from, &mut bytes);
        self.write(to, &bytes);
    }

    fn sync_code(self) {}

    fn request(self, number: u32) {
        let channel = &mut *self.channel.borrow_mut();
        let request =
            Request::decode(number, std::array::from_fn(|index| word(channel, 8 * index)));
        (self.host.borrow_mut())(request.unwrap(), channel);
    }

    /// Each byte is the number of the draw.
    fn random(self) -> u64 {
        self.drawn.set(self.drawn.get() + 1);
        self.drawn.get() % 256 * 0x0101_0101_0101_0101
    }

    fn report(self, nonce: &[u8; 32], data: &[u8; 32]) -> Result<[u8; REPORT_LEN], Error> {
        Ok([nonce[0] ^ data[0]; _])
    }

    fn versions(self) -> u64 {
        0x0101
    }

    fn sealing_key(self, versions: u64) -> Result<[u8; 32], Error> {
        let key = std::array::from_fn(|index| versions.to_le_bytes()[index % 8]);
        (versions & !STORAGE_KEY <= self.versions()).then_some(key).ok_or(Error::FutureVersion)
    }

    fn lock_cache(self, ways: Option<u64>) -> Result<(), Error> {
        let lockable = self.lockable.get().ok_or(Error::Absent)?;
        if ways.is_some() == (self.locked.get() > 0) {
            return Err(Error::WrongStage);
        } else if ways.is_some_and(|ways| !(1..=lockable).contains(&ways)) {
            return Err(Error::NoWays);
        }
        self.locked.set(ways.unwrap_or(0));
        Ok(())
    }

    fn post(self, call: EnclaveCall) -> Result<[u64; 8], Error> {
        self.mail.borrow_mut().post(call, &mut self.peer.borrow_mut())
    }

    fn identify(self, enclave: u64) -> Result<Enclave, Error> {
        self.enclaves.borrow().get(&enclave).copied().ok_or(Error::NoSuchEnclave)
    }

    fn gate(self) -> u64 {
        RUNTIME.start
    }

    fn end(self, ending: Ending) -> ! {
        panic::resume_unwind(Box::new(Ending::decode(ending.encode())))
    }
}

/// A program, as the test that plays it sees it.
pub struct Guest<'s, 'a> {
    sim: &'s Sim<'a>,
    runtime: Runtime<&'s Sim<'a>>,
    /// The first stack pointer.
    pub stack: u64,
}

impl Guest<'_, '_> {
    pub fn call(&mut self, number: u64, arguments: &[u64]) -> Result<i64, Ending> {
        let mut upcall = Upcall { cause: 8, ..Upcall::default() };
        upcall.registers.0[Registers::A0..][..arguments.len()].copy_from_slice(arguments);
        upcall.registers.0[Registers::A0 + 7] = number;
        attempt(|| self.runtime.handle(&mut upcall))?;
        assert_eq!(upcall.registers.0[Registers::PC], 4);
        Ok(upcall.registers.0[Registers::A0].cast_signed())
    }

    /// Jumps to the gate.
    pub fn pass(&mut self, mut registers: [u64; 8]) -> Result<[u64; 8], Ending> {
        attempt(|| self.runtime.pass(&mut registers)).map(|()| registers)
    }

    /// Takes the page faults of an access, each of which must be the last on its page.
    fn fault(&mut self, address: u64, len: usize, access: Perm, cause: u64) -> Result<(), Ending> {
        for page in address / PAGE_SIZE..(address + len as u64).div_ceil(PAGE_SIZE) {
            let value = address.max(page * PAGE_SIZE);
            if !self.sim.allows(value, access) {
                attempt(|| self.runtime.handle(&mut Upcall { cause, value, ..Upcall::default() }))?;
                assert!(self.sim.allows(value, access), "the fault would come again");
            }
        }
        Ok(())
    }

    pub fn load(&mut self, address: u64, len: usize) -> Result<Vec<u8>, Ending> {
        let mut bytes = vec![0; len];
        self.fault(address, len, Perm::READ, 13).map(|()| self.sim.read(address, &mut bytes))?;
        Ok(bytes)
    }

    pub fn store(&mut self, address: u64, bytes: &[u8]) -> Result<(), Ending> {
        self.fault(address, bytes.len(), Perm::WRITE, 15).map(|()| self.sim.write(address, bytes))
    }
}
