//! An open `/dev/ringfort`, and the one enclave that it may hold.
//!
//! An enclave has one thread. From the start of [`Device::run`] until it ends or yields, it may run
//! anywhere, since a server runs on its caller's thread. At any other time the pages that it shares
//! are ordinary memory, and can be lent out as slices.

#![expect(unsafe_code, reason = "it lends out shared pages")]
#![expect(clippy::missing_errors_doc, reason = "each fails as the driver or the monitor says")]

use std::io::{self, ErrorKind};
use std::sync::{Arc, Weak};

use ringfort_base::{PAGE_SIZE, Perm};
use ringfort_calls::Stop;

use crate::file::{File, Mapping};
use crate::uapi::{self, NAME_ROOM, REPORT_ROOM};
use crate::{Error, Figures};

/// Whose measurement a page counts in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The runtime's.
    Runtime = 0,
    /// The program's.
    Program = 1,
}

/// A page to load.
#[derive(Clone, Copy, Debug)]
pub struct Load<'a> {
    /// Its place in the enclave.
    pub address: u64,
    /// Its permissions.
    pub perm: Perm,
    /// Its contents.
    pub contents: &'a [u8; PAGE_SIZE as usize],
}

/// Dropping it destroys the enclave, and gives its pages back to Linux.
#[derive(Debug)]
pub struct Device {
    file: Arc<File>,
    /// By their address in the enclave.
    shared: Vec<(u64, Mapping)>,
    /// Whether it may be running.
    is_loose: bool,
    /// Whether a mapping may keep the file open after this value has gone.
    has_lent: bool,
}

impl Device {
    /// Opens the device, which holds no enclave yet.
    pub fn open() -> Result<Self, Error> {
        let file = Arc::new(File::open()?);
        Ok(Self { file, shared: Vec::new(), is_loose: false, has_lent: false })
    }

    /// The state of the whole machine.
    pub fn figures(&self) -> Result<Figures, Error> {
        self.ask(Figures::default())
    }

    /// Makes an empty enclave that may hold `limit` secure pages.
    pub fn create(&mut self, limit: u64) -> Result<(), Error> {
        self.ask(uapi::Create { limit }).map(drop)
    }

    /// Loads and measures pages, in order.
    pub fn add<'a>(
        &mut self,
        owner: Owner,
        pages: impl Iterator<Item = Load<'a>>,
    ) -> Result<(), Error> {
        let describe = |page: Load| uapi::Page {
            address: page.address,
            source: page.contents.as_ptr().expose_provenance() as u64,
            perm: page.perm.bits().into(),
            program: owner as u32,
        };
        let list: Vec<_> = pages.map(describe).collect();
        let (pages, count) = (list.as_ptr().expose_provenance() as u64, list.len() as u64);
        self.ask(uapi::Add { pages, count }).map(drop)
    }

    /// Ends the loading. The monitor checks the runtime against its signed `header`.
    pub fn finish<const N: usize>(
        &mut self,
        runtime_entry: u64,
        program_entry: u64,
        header: &[u8; N],
    ) -> Result<(), Error> {
        self.ask(uapi::Finish { runtime_entry, program_entry, header: padded(header) }).map(drop)
    }

    /// Ends the loading, and makes the enclave a template. The monitor checks the program against
    /// its owner's `manifest` too.
    pub fn freeze<const N: usize, const M: usize>(
        &mut self,
        runtime_entry: u64,
        program_entry: u64,
        header: &[u8; N],
        manifest: &[u8; M],
    ) -> Result<(), Error> {
        let finish = uapi::Finish { runtime_entry, program_entry, header: padded(header) };
        self.ask(uapi::Freeze { finish, manifest: padded(manifest) }).map(drop)
    }

    /// Makes the enclave as a copy of `template`, which then lasts at least as long.
    pub fn fork(&mut self, template: &Self) -> Result<(), Error> {
        self.ask(uapi::Fork { template_fd: template.file.number() }).map(drop)
    }

    /// Gives the enclave `len` bytes of zeroed host memory at `address`, in whole pages.
    pub fn share(&mut self, address: u64, len: usize) -> Result<(), Error> {
        let mapping = self.map_new(address, len)?;
        self.shared.push((address, mapping));
        Ok(())
    }

    /// The same, but the caller keeps the mapping, to use while the enclave runs.
    pub fn lend(&mut self, address: u64, len: usize) -> Result<Mapping, Error> {
        let mapping = self.map_new(address, len)?;
        self.has_lent = true;
        Ok(mapping)
    }

    fn map_new(&self, address: u64, len: usize) -> Result<Mapping, Error> {
        self.ask(uapi::Share { address, count: (len as u64).div_ceil(PAGE_SIZE) })?;
        self.file.map(address, len)
    }

    /// The shared bytes from the enclave's `address` to the end of their region, unless it may be
    /// running.
    pub fn shared(&mut self, address: u64) -> Option<&mut [u8]> {
        let mut mappings = self.shared.iter_mut().filter(|_| !self.is_loose);
        mappings.find_map(|(start, mapping)| {
            let offset = usize::try_from(address.checked_sub(*start)?).ok()?;
            // SAFETY: the enclave has stopped, and cannot be run while `self` is borrowed.
            let bytes = unsafe { mapping.exclusive() };
            bytes.get_mut(offset..).filter(|rest| !rest.is_empty())
        })
    }

    /// Runs the enclave until it ends or yields. Gives [`Stop::Preempted`] only after a signal's
    /// handler has run. After [`Error::OutOfMemory`] the enclave is gone.
    pub fn run(&mut self) -> Result<Stop, Error> {
        self.is_loose = true;
        let run = self.file.ask_unless(ErrorKind::Interrupted, uapi::Run { stop: 0 })?;
        self.is_loose = run.is_none();
        run.map_or(Some(Stop::Preempted), |run| Stop::decode(run.stop))
            .ok_or_else(|| io::Error::other("the enclave stopped for an unknown reason").into())
    }

    /// Gives the enclave a name, until it ends. Linux's error says why it cannot have this one.
    pub fn publish(&mut self, name: &[u8]) -> Result<(), Error> {
        self.ask(name_of(name)?).map(drop)
    }

    /// The id of the enclave that has a name.
    pub fn find(&self, name: &[u8]) -> Result<u64, Error> {
        let find = uapi::Find { name: name_of(name)?, id: 0 };
        Ok(self.file.ask_unless(ErrorKind::NotFound, find)?.ok_or(Error::UnknownName)?.id)
    }

    /// A way for another thread to destroy the enclave.
    pub fn stopper(&self) -> Stopper {
        Stopper(Arc::downgrade(&self.file))
    }

    /// A signed report on the enclave, padded with zeros.
    pub fn report(&self, nonce: &[u8; 32]) -> Result<[u8; REPORT_ROOM], Error> {
        Ok(self.ask(uapi::Report { nonce: *nonce, report: [0; _] })?.report)
    }

    fn ask<R: uapi::Request>(&self, request: R) -> Result<R, Error> {
        self.file.ask(request)
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if self.has_lent {
            self.stopper().stop();
        }
    }
}

/// Does not keep its enclave alive.
#[derive(Debug)]
pub struct Stopper(Weak<File>);

impl Stopper {
    /// Destroys the enclave, even while it runs. Gives `false` if it had already ended.
    pub fn stop(&self) -> bool {
        self.0.upgrade().is_some_and(|file| file.ask(uapi::Stop).is_ok())
    }
}

fn name_of(name: &[u8]) -> Result<uapi::Name, Error> {
    let mut bytes = [0; NAME_ROOM];
    let room = bytes.get_mut(..name.len()).filter(|room| !room.is_empty());
    room.ok_or(Error::Invalid("a name has 1 to 64 bytes"))?.copy_from_slice(name);
    Ok(uapi::Name { length: name.len() as u64, bytes })
}

fn padded<const N: usize, const ROOM: usize>(bytes: &[u8; N]) -> [u8; ROOM] {
    const { assert!(N <= ROOM) };
    let mut room = [0; ROOM];
    room[..N].copy_from_slice(bytes);
    room
}
