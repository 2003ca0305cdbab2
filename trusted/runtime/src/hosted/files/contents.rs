//! One file's bytes, in the encrypted format or in a user's.

use core::ffi::{CStr, c_int, c_void};
use core::ptr::null_mut;

use ringfort_abi::files::{FORMAT_VERSION, Format, Opening};
use ringfort_stores::Params;
use ringfort_vault::{self as vault, Cipher, Fault, Key, Root, Vault, WORKSPACE};

use crate::host::HOST;
use crate::hosted::file::{Error, File, retry};
use crate::hosted::path::Path;
use crate::memory::Region;
use crate::stop::{refuse, stop};

/// The system's error, or what is wrong with the file.
pub type Failure = vault::Error<Error>;
type Result<T> = core::result::Result<T, Failure>;

/// How a store keeps its files.
#[derive(Clone, Copy)]
pub enum Keeping {
    /// With this cipher for new files.
    Encrypted(Cipher),
    /// With its settings.
    Custom(&'static Format, &'static CStr),
}

impl Keeping {
    pub fn new(format: Option<&'static Format>, settings: &'static CStr, params: &Params) -> Self {
        match format {
            Some(Format { version, .. }) if *version != FORMAT_VERSION => refuse!(
                "store `{}` has version {version} of the interface, and this is {FORMAT_VERSION}",
                params.name
            ),
            Some(format) => Self::Custom(format, settings),
            None if params.cipher == ringfort_stores::Cipher::AesGcm => {
                Self::Encrypted(Cipher::AesGcm)
            }
            None => Self::Encrypted(Cipher::Aegis),
        }
    }
}

/// What a file is opened with.
pub struct Request<'a> {
    pub keeping: Keeping,
    pub path: &'a Path,
    /// There is one if the file is encrypted.
    pub key: Option<&'a Key>,
    pub root: Option<Root>,
    pub writable: bool,
}

#[expect(clippy::large_enum_variant, reason = "there is no heap")]
pub enum Contents {
    /// A reader's view of a file that no writer has begun.
    Empty,
    Encrypted(Vault<Disk, Region>),
    Custom(&'static Format, *mut c_void),
    /// It was closed, or is the parent's.
    Gone,
}

// SAFETY: a format's file is used by one thread at a time, which may be any.
unsafe impl Send for Contents {}

const GONE: Failure = Failure::Disk(Error(libc::EBUSY));

fn status(code: c_int) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Failure::Disk(Error(code))) }
}

impl Contents {
    /// `file` must stay open for as long as the result is used.
    pub fn open(file: &File, request: &Request<'_>) -> Result<Self> {
        let &Request { keeping, path, key, root, writable } = request;
        let cipher = match keeping {
            Keeping::Encrypted(cipher) => cipher,
            Keeping::Custom(format, settings) => {
                let (settings, path) = (settings.as_ptr(), path.as_c_str().as_ptr());
                let opening = Opening { host: &HOST, settings, path, descriptor: file.0, writable };
                let mut opened = null_mut();
                // SAFETY: the opening is as `format.h` describes it.
                status(unsafe { (format.open)(&opening, &mut opened) })?;
                return Ok(Self::Custom(format, opened));
            }
        };
        let key = key.expect("an encrypted file is opened with a key");
        let disk = || Disk { descriptor: file.0, notes: None };
        let memory = || match WORKSPACE.map(Region::new) {
            [Some(first), Some(second)] => Ok([first, second]),
            _ => Err(Failure::Disk(Error(libc::ENOMEM))),
        };
        match Vault::open(disk(), memory()?, key, root) {
            Err(Failure::File(Fault::Empty)) if !writable => return Ok(Self::Empty),
            Err(Failure::File(Fault::Empty)) => Vault::create(disk(), memory()?, key, cipher),
            opened => opened,
        }
        .map(Self::Encrypted)
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Encrypted(vault) => vault.size(),
            // SAFETY: the file is open, as in the calls below.
            Self::Custom(format, file) => unsafe { (format.size)(*file) },
            Self::Empty | Self::Gone => 0,
        }
    }

    pub fn root(&self) -> Option<Root> {
        if let Self::Encrypted(vault) = self { Some(vault.root()) } else { None }
    }

    /// The bytes are all below the size.
    pub fn read(&mut self, offset: u64, to: &mut [u8]) -> Result<()> {
        match self {
            Self::Encrypted(vault) => vault.read(offset, to).map(drop),
            Self::Custom(format, file) => {
                // SAFETY: see `size`.
                status(unsafe { (format.read)(*file, offset, to.as_mut_ptr(), to.len()) })
            }
            Self::Empty | Self::Gone => Err(GONE),
        }
    }

    /// As `pwrite`.
    pub fn write(&mut self, offset: u64, from: &[u8]) -> Result<usize> {
        match self {
            Self::Encrypted(vault) => vault.write(offset, from),
            Self::Custom(format, file) => {
                // SAFETY: see `size`.
                status(unsafe { (format.write)(*file, offset, from.as_ptr(), from.len()) })?;
                Ok(from.len())
            }
            Self::Empty | Self::Gone => Err(GONE),
        }
    }

    pub fn resize(&mut self, size: u64) -> Result<()> {
        match self {
            Self::Encrypted(vault) => vault.resize(size),
            // SAFETY: see `size`.
            Self::Custom(format, file) => status(unsafe { (format.resize)(*file, size) }),
            Self::Empty | Self::Gone => Err(GONE),
        }
    }

    /// Makes every change last. `is_last` says that there may be no more.
    pub fn sync(&mut self, is_last: bool) -> Result<()> {
        match self {
            Self::Encrypted(vault) if is_last => vault.close(),
            Self::Encrypted(vault) => vault.commit(),
            // SAFETY: see `size`.
            Self::Custom(format, file) => status(unsafe { (format.sync)(*file) }),
            Self::Empty | Self::Gone => Err(GONE),
        }
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        if let Self::Custom(format, file) = self {
            // SAFETY: the file is open, and is not used again.
            unsafe { (format.close)(*file) }
        }
    }
}

pub struct Disk {
    descriptor: c_int,
    notes: Option<Region>,
}

impl Disk {
    /// Calls `pread` or `pwrite` until all is done, or until one does nothing.
    ///
    /// # Safety
    /// That call may use `size` bytes at `bytes`.
    unsafe fn transfer(
        &self,
        call: i64,
        offset: u64,
        bytes: *const u8,
        size: usize,
    ) -> core::result::Result<bool, Error> {
        let mut done = 0;
        while done < size {
            let (rest, at) = (bytes.wrapping_add(done), offset + done as u64);
            // SAFETY: the caller's promise.
            match retry(|| unsafe { libc::syscall(call, self.descriptor, rest, size - done, at) })?
            {
                0 => return Ok(false),
                count => done = done.saturating_add(count),
            }
        }
        Ok(true)
    }
}

impl vault::Disk for Disk {
    type Error = Error;

    fn length(&mut self) -> core::result::Result<u64, Error> {
        // SAFETY: it touches no memory, like the calls of `truncate` and `sync`.
        retry(|| unsafe { libc::syscall(libc::SYS_lseek, self.descriptor, 0_i64, libc::SEEK_END) })
            .map(|length| length as u64)
    }

    fn read(&mut self, offset: u64, to: &mut [u8]) -> core::result::Result<bool, Error> {
        // SAFETY: the slice may be written.
        unsafe { self.transfer(libc::SYS_pread64, offset, to.as_mut_ptr(), to.len()) }
    }

    fn write(&mut self, offset: u64, from: &[u8]) -> core::result::Result<(), Error> {
        // SAFETY: the slice is only read.
        let is_whole =
            unsafe { self.transfer(libc::SYS_pwrite64, offset, from.as_ptr(), from.len()) }?;
        is_whole.then_some(()).ok_or(Error(libc::EIO))
    }

    fn truncate(&mut self, length: u64) -> core::result::Result<(), Error> {
        // SAFETY: see `length`.
        retry(|| unsafe { libc::syscall(libc::SYS_ftruncate, self.descriptor, length) }).map(drop)
    }

    fn sync(&mut self) -> core::result::Result<(), Error> {
        // SAFETY: see `length`.
        retry(|| unsafe { libc::syscall(libc::SYS_fdatasync, self.descriptor) }).map(drop)
    }

    fn random(&mut self, bytes: &mut [u8]) {
        // SAFETY: the slice may be written.
        if !unsafe { crate::hosted::random(bytes.as_mut_ptr(), bytes.len()) } {
            stop!("no random bytes could be had for a file");
        }
    }

    fn notes(&mut self, size: usize) -> &mut [u8] {
        let notes = self.notes.get_or_insert_with(|| Region::needed(size));
        if notes.size() < size {
            let mut larger = Region::needed(size.max(2 * notes.size()));
            larger[..notes.size()].copy_from_slice(notes);
            *notes = larger;
        }
        notes
    }
}
