//! An open `/dev/ringfort`: its ioctls, and mappings of it.

#![expect(unsafe_code, reason = "ioctls and mappings")]

use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU8;
use std::{fs, io};

use crate::Error;
use crate::uapi::Request;

#[derive(Debug)]
pub struct File(fs::File);

impl File {
    pub fn open() -> Result<Self, Error> {
        let file = fs::File::options().read(true).write(true).open("/dev/ringfort");
        file.map(Self).map_err(Error::NoDriver)
    }

    pub fn number(&self) -> i32 {
        self.0.as_raw_fd()
    }

    pub fn ask<R: Request>(&self, mut request: R) -> Result<R, Error> {
        // SAFETY: the number encodes the request's size, and its fields are plain integers. The
        // driver writes only the request, or shared pages, which are not lent out meanwhile.
        match unsafe { libc::ioctl(self.number(), R::NUMBER, &raw mut request) } {
            0 => Ok(request),
            ..0 => Err(Error::last()),
            code => Err(Error::refusal(code)),
        }
    }

    /// As [`Self::ask`], but the driver's error of this `kind` is `None`.
    pub fn ask_unless<R: Request>(
        &self,
        kind: io::ErrorKind,
        request: R,
    ) -> Result<Option<R>, Error> {
        match self.ask(request) {
            Err(Error::System(error)) if error.kind() == kind => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub fn map(&self, offset: u64, len: usize) -> Result<Mapping, Error> {
        let (access, file) = (libc::PROT_READ | libc::PROT_WRITE, self.number());
        // SAFETY: Linux chooses the place, so the mapping replaces nothing.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), len, access, libc::MAP_SHARED, file, offset.cast_signed())
        };
        let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED);
        Ok(Mapping(NonNull::slice_from_raw_parts(start.ok_or_else(Error::last)?.cast(), len)))
    }
}

/// Pages of the driver's, mapped for as long as this value lives.
#[derive(Debug)]
pub struct Mapping(NonNull<[u8]>);

impl Mapping {
    /// The bytes, which an enclave may change at any moment.
    pub const fn bytes(&self) -> &[AtomicU8] {
        // SAFETY: they are mapped, and atomics allow others to write them.
        unsafe { &*(self.0.as_ptr() as *const [AtomicU8]) }
    }

    /// # Safety
    /// No enclave uses the pages while the slice lives.
    pub(crate) const unsafe fn exclusive(&mut self) -> &mut [u8] {
        // SAFETY: this is their only other mapping.
        unsafe { self.0.as_mut() }
    }
}

// SAFETY: it owns its mapping, as a box owns its bytes.
unsafe impl Send for Mapping {}

// SAFETY: a shared reference gives only atomic access.
unsafe impl Sync for Mapping {}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and no slice of it outlives the value.
        unsafe { libc::munmap(self.0.as_ptr().cast(), self.0.len()) };
    }
}
