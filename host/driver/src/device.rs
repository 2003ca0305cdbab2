//! An open `/dev/ringfort`, and the one enclave that it may hold.
//!
//! An enclave has one thread, and runs only inside [`Device::run`]. So at any other time the pages
//! that it shares are ordinary memory, and can be lent out as slices.

#![expect(unsafe_code, reason = "ioctls and mappings")]
#![expect(clippy::missing_errors_doc, reason = "each fails as the driver or the monitor says")]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};

use ringfort_base::{PAGE_SIZE, Perm};
use ringfort_calls::Stop;

use crate::uapi::{self, REPORT_ROOM, Request};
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
    file: File,
    shared: Vec<Mapping>,
}

impl Device {
    /// Opens the device, which holds no enclave yet.
    pub fn open() -> Result<Self, Error> {
        let file = File::options().read(true).write(true).open("/dev/ringfort");
        Ok(Self { file: file.map_err(Error::NoDriver)?, shared: Vec::new() })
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
        self.ask(uapi::Fork { template_fd: template.file.as_raw_fd() }).map(drop)
    }

    /// Gives the enclave `len` bytes of zeroed host memory at `address`, in whole pages.
    pub fn share(&mut self, address: u64, len: usize) -> Result<(), Error> {
        self.ask(uapi::Share { address, count: (len as u64).div_ceil(PAGE_SIZE) })?;
        let (access, file) = (libc::PROT_READ | libc::PROT_WRITE, self.file.as_raw_fd());
        // SAFETY: Linux chooses the place, so the mapping replaces nothing.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), len, access, libc::MAP_SHARED, file, address.cast_signed())
        };
        let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED);
        let bytes = NonNull::slice_from_raw_parts(start.ok_or_else(Error::last)?.cast(), len);
        self.shared.push(Mapping { address, bytes });
        Ok(())
    }

    /// The shared bytes from the enclave's `address` to the end of their region.
    pub fn shared(&mut self, address: u64) -> Option<&mut [u8]> {
        self.shared.iter_mut().find_map(|mapping| {
            let offset = usize::try_from(address.checked_sub(mapping.address)?).ok()?;
            // SAFETY: the pages are mapped only here and in the enclave, which cannot run while
            // `self` is borrowed.
            let bytes = unsafe { mapping.bytes.as_mut() };
            bytes.get_mut(offset..).filter(|rest| !rest.is_empty())
        })
    }

    /// Runs the enclave until it ends or yields. Gives [`Stop::Preempted`] only after a signal's
    /// handler has run. After [`Error::OutOfMemory`] the enclave is gone.
    pub fn run(&mut self) -> Result<Stop, Error> {
        match self.ask(uapi::Run { stop: 0 }) {
            Err(Error::System(error)) if error.kind() == io::ErrorKind::Interrupted => {
                Ok(Stop::Preempted)
            }
            run => Stop::decode(run?.stop).ok_or_else(|| {
                io::Error::other("the enclave stopped for an unknown reason").into()
            }),
        }
    }

    /// A signed report on the enclave, padded with zeros.
    pub fn report(&self, nonce: &[u8; 32]) -> Result<[u8; REPORT_ROOM], Error> {
        Ok(self.ask(uapi::Report { nonce: *nonce, report: [0; _] })?.report)
    }

    fn ask<R: Request>(&self, mut request: R) -> Result<R, Error> {
        // SAFETY: the number encodes the request's size, and its fields are plain integers. The
        // driver writes only the request, or shared pages, which are not lent out meanwhile.
        match unsafe { libc::ioctl(self.file.as_raw_fd(), R::NUMBER, &raw mut request) } {
            0 => Ok(request),
            ..0 => Err(Error::last()),
            code => Err(Error::refusal(code)),
        }
    }
}

fn padded<const N: usize, const ROOM: usize>(bytes: &[u8; N]) -> [u8; ROOM] {
    const { assert!(N <= ROOM) };
    let mut room = [0; ROOM];
    room[..N].copy_from_slice(bytes);
    room
}

/// The host's view of pages that an enclave has at `address`.
#[derive(Debug)]
struct Mapping {
    address: u64,
    bytes: NonNull<[u8]>,
}

// SAFETY: it owns its bytes, as a box would.
unsafe impl Send for Mapping {}

// SAFETY: a shared reference gives no access to the bytes.
unsafe impl Sync for Mapping {}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and no slice of it outlives the device.
        unsafe { libc::munmap(self.bytes.as_ptr().cast(), self.bytes.len()) };
    }
}
