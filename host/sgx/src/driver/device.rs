//! The ioctls of `/dev/sgx_enclave`.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::ptr;

use libc::{EAGAIN, EBUSY, EINTR, EINVAL};
use ringfort_base::{PAGE_SIZE, Page, PageRange, Pages, Perm};
use sgx_isa::{PageType, Secinfo, SecinfoFlags, Secs, Sigstruct};

use super::resume::{Answer, Stopped, resume};
use super::space::Space;
use super::uapi::{self, Request};

/// While the kernel swaps a page out, it answers `EAGAIN`, or `EBUSY` to a removal.
const WHILE_RUNNING: [i32; 3] = [EAGAIN, EBUSY, EINTR];
/// Here `EBUSY` means that the page has been added before.
const WHILE_LOADING: [i32; 1] = [EINTR];

/// A page, aligned as the driver wants its source.
#[derive(Clone)]
#[repr(C, align(4096))]
pub struct PageBytes(pub [u8; PAGE_SIZE as usize]);

/// Pages of one kind, to be added at load.
pub struct Contents {
    /// Where they go.
    pub start: Page,
    /// What they hold.
    pub pages: Vec<PageBytes>,
    /// Their type.
    pub kind: PageType,
    /// Their permissions. A TCS has none.
    pub perm: Perm,
    /// Whether what they hold is part of the measurement.
    pub is_measured: bool,
}

impl Contents {
    /// The pages that they take.
    pub fn range(&self) -> PageRange {
        PageRange::at(self.start, Pages(self.pages.len() as u64))
    }

    /// Their type and permissions, as the processor reads them.
    pub fn secinfo(&self) -> Secinfo {
        let perm = SecinfoFlags::from_bits_truncate(self.perm.bits().into());
        Secinfo { flags: perm | self.kind.into(), ..Secinfo::default() }
    }
}

/// One enclave. The driver takes one call at a time for it, so each needs `&mut`.
pub struct Device(File);

impl Device {
    /// Opens the device, for an enclave that is yet to be created.
    pub fn open() -> io::Result<Self> {
        File::options().read(true).write(true).open("/dev/sgx_enclave").map(Self)
    }

    /// Asks to remove no pages. A driver with EDMM finds that invalid; one without it says `ENOTTY`,
    /// and one on a processor without SGX2 says `ENODEV`.
    pub fn probe_edmm(&mut self) -> io::Result<()> {
        match self.call(&mut uapi::RemovePages { offset: 0, length: 0, count: 0 }) {
            Err(error) if error.raw_os_error() == Some(EINVAL) => Ok(()),
            Err(error) => Err(error),
            Ok(()) => Err(io::Error::other("it took a request that the SGX driver refuses")),
        }
    }

    /// Maps a page as an enclave's code is mapped, before there is an enclave.
    pub fn probe_execution(&self) -> io::Result<()> {
        Space::reserve(Pages(1))?.map(self, PageRange::single(Page(0)), Perm::READ | Perm::EXEC)
    }

    /// `ECREATE`.
    pub fn create(&mut self, secs: &Secs) -> io::Result<()> {
        self.call_past_signals(&mut uapi::Create { src: address(secs) })
    }

    /// `EADD`, and `EEXTEND` if they are measured. A signal ends this call early with success.
    pub fn add_pages(&mut self, contents: &Contents) -> Result<(), Stopped> {
        let secinfo = contents.secinfo();
        resume(contents.range(), &WHILE_LOADING, |rest| {
            let mut request = uapi::AddPages {
                src: address(&contents.pages[(rest.start() - contents.start).0 as usize..]),
                offset: rest.start().address(),
                length: rest.len().bytes(),
                secinfo: address(&secinfo),
                flags: if contents.is_measured { uapi::MEASURE } else { 0 },
                count: 0,
            };
            Answer { outcome: self.call(&mut request), count: request.count, result: 0 }
        })
    }

    /// `EINIT`. Whatever the processor dislikes in `signature`, the error is `EPERM`.
    pub fn init(&mut self, signature: &Sigstruct) -> io::Result<()> {
        self.call_past_signals(&mut uapi::Init { sigstruct: address(signature) })
    }

    /// `EMODPR` and `ETRACK`: takes away every permission that is not in `keep`.
    pub fn restrict(&mut self, range: PageRange, keep: Perm) -> Result<(), Stopped> {
        resume(range, &WHILE_RUNNING, |rest| {
            let (offset, length) = (rest.start().address(), rest.len().bytes());
            let permissions = keep.bits().into();
            let mut request = uapi::Restrict { offset, length, permissions, result: 0, count: 0 };
            let outcome = self.call(&mut request);
            Answer { outcome, count: request.count, result: request.result }
        })
    }

    /// `EMODT` and `ETRACK`, to the type `Trim` or `Tcs`.
    pub fn retype(&mut self, range: PageRange, to: PageType) -> Result<(), Stopped> {
        resume(range, &WHILE_RUNNING, |rest| {
            let (offset, length) = (rest.start().address(), rest.len().bytes());
            let page_type = to as u64;
            let mut request = uapi::ModifyTypes { offset, length, page_type, result: 0, count: 0 };
            let outcome = self.call(&mut request);
            Answer { outcome, count: request.count, result: request.result }
        })
    }

    /// `EREMOVE`, on pages whose trim the enclave has accepted.
    pub fn remove(&mut self, range: PageRange) -> Result<(), Stopped> {
        resume(range, &WHILE_RUNNING, |rest| {
            let (offset, length) = (rest.start().address(), rest.len().bytes());
            let mut request = uapi::RemovePages { offset, length, count: 0 };
            Answer { outcome: self.call(&mut request), count: request.count, result: 0 }
        })
    }

    fn call_past_signals(&mut self, request: &mut impl Request) -> io::Result<()> {
        loop {
            match self.call(request) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    }

    fn call<R: Request>(&mut self, request: &mut R) -> io::Result<()> {
        // SAFETY: the driver writes only to the request, whose size is part of the number. It only
        // reads through the addresses in it.
        let status = unsafe { libc::ioctl(self.0.as_raw_fd(), R::NUMBER, ptr::from_mut(request)) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

impl AsFd for Device {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn address<T: ?Sized>(value: &T) -> u64 {
    ptr::from_ref(value).expose_provenance() as u64
}
