//! Untrusted memory, handed out in segments: anonymous, the file of `backing=`, or the pages that
//! the host of a RISC-V enclave shares.

use core::ptr::{self, null_mut};

use super::file::{Error, File, Result};
use super::path::Path;
use crate::lock::{Lock, Once};
use crate::memory::{List, PAGE};
use crate::stop::{Excerpt, refuse, stop};

static PATH: Once<Path> = Once::new();
/// Stores call with their own locks held, so it comes after theirs.
pub static BACKING: Lock<Option<Backing>> = Lock::new(None);

/// The bytes of the host's memory that stores have been given.
static SHARED: Lock<usize> = Lock::new(0);

/// Has an enclave's host share so many bytes in all, and gives the address of the first. That is
/// not the host's word, and no trusted page can be there.
pub type Share = fn(usize) -> Option<usize>;

pub struct Backing {
    file: Guarded,
    /// They follow each other in the file.
    segments: List<Segment>,
    /// While the process forks: the child's file.
    snapshot: Option<Result<Guarded>>,
}

#[derive(Clone, Copy)]
struct Segment {
    address: usize,
    offset: usize,
    size: usize,
}

/// A daemon may close every descriptor and use the numbers again, so ours is checked before use.
struct Guarded {
    file: File,
    identity: (u64, u64),
}

impl Guarded {
    fn new(file: File) -> Result<Self> {
        let file = file.out_of_the_way();
        let status = file.status()?;
        Ok(Self { file, identity: (status.st_dev, status.st_ino) })
    }

    fn get(&self) -> Option<&File> {
        let status = self.file.status().ok()?;
        ((status.st_dev, status.st_ino) == self.identity).then_some(&self.file)
    }
}

pub fn configure(path: Option<&[u8]>) {
    let Some(given) = path else { return };
    if super::enclave().is_some() {
        refuse!(
            "backing={}: this enclave maps no file, and uses its host's memory",
            Excerpt(given)
        );
    }
    let opened = Path::absolute(given).and_then(|path| open(PATH.call_once(|| path)));
    let file = opened.unwrap_or_else(|error| match error {
        Error(libc::EWOULDBLOCK) => refuse!("backing={}: another process uses it", Excerpt(given)),
        Error(libc::EINVAL | libc::ENODEV) => {
            refuse!("backing={}: it is not a file that can be mapped", Excerpt(given))
        }
        _ => refuse!("backing={}: {error}", Excerpt(given)),
    });
    *BACKING.lock() = Some(Backing { file, segments: List::new(), snapshot: None });
}

fn open(path: &Path) -> Result<Guarded> {
    let file = File::open(path, libc::O_RDWR | libc::O_CREAT, 0o600)?;
    // Any other failure means that there are no locks here, as under Gramine by default.
    if let Err(taken @ Error(libc::EWOULDBLOCK)) = file.lock(libc::LOCK_EX) {
        return Err(taken);
    }
    file.truncate(0)?;
    // SAFETY: the trial mapping is new, and is not touched.
    unsafe { super::trusted_free(file.map(0, 0, PAGE)? as _, PAGE) };
    Guarded::new(file)
}

pub fn untrusted_alloc(size: usize) -> *mut u8 {
    match &mut *BACKING.lock() {
        Some(backing) => backing.extend(size).map_or(null_mut(), |address| address as _),
        None => super::enclave().map_or_else(|| sparse(size), |share| shared(share, size)),
    }
}

fn shared(share: Share, size: usize) -> *mut u8 {
    let mut given = SHARED.lock();
    let Some(start) = given.checked_add(size).and_then(share) else { return null_mut() };
    *given += size;
    (start + *given - size) as _
}

/// Huge pages make a miss quicker. But a store may be far larger than the memory, if few of its
/// pages are written, so a huge segment goes without.
fn sparse(size: usize) -> *mut u8 {
    let memory = super::anonymous(size, libc::MAP_NORESERVE);
    if !memory.is_null() && size >= 1 << 30 {
        // SAFETY: this advice changes no contents, and may fail.
        unsafe { libc::madvise(memory.cast(), size, libc::MADV_NOHUGEPAGE) };
    } else {
        super::prefer_huge_pages(memory as usize, size);
    }
    memory
}

impl Backing {
    fn size(&self) -> usize {
        self.segments.last().map_or(0, |last| last.offset + last.size)
    }

    fn extend(&mut self, size: usize) -> Result<usize> {
        let Some(file) = self.file.get() else {
            stop!("the program closed the descriptor of its backing file, which has to grow")
        };
        let offset = self.size();
        // SAFETY: the mapping is new.
        let mapped = file.reserve(offset, size).and_then(|()| unsafe { file.map(0, offset, size) });
        let address = mapped.inspect_err(|_| _ = file.truncate(offset))?;
        self.segments.push(Segment { address, offset, size });
        Ok(address)
    }

    /// Before a fork, while the stores stand still. The parent's own file is only read.
    pub fn take_snapshot(&mut self) {
        let fill = |file| self.copy_into(&file).and_then(|()| Guarded::new(file));
        let snapshot = unlinked_sibling().and_then(fill);
        let in_memory = |error| File::in_memory().and_then(fill).map_err(|_| error);
        self.snapshot = Some(snapshot.or_else(in_memory));
    }

    pub fn drop_snapshot(&mut self) {
        self.snapshot = None;
    }

    /// In the child, before it touches the parent's file.
    pub fn adopt_snapshot(&mut self) {
        let snapshot = self.snapshot.take().expect("a snapshot is taken before each fork");
        let adopted = snapshot.and_then(|copy| {
            for &Segment { address, offset, size } in self.segments.iter() {
                // SAFETY: it replaces our own mapping with the same bytes.
                unsafe { copy.file.map(address, offset, size) }?;
            }
            Ok(copy)
        });
        let copy = adopted.unwrap_or_else(|error| {
            stop!("a forked child could not have its own copy of the backing file: {error}")
        });
        let parents = core::mem::replace(&mut self.file, copy);
        if parents.get().is_none() {
            // The number is the program's now.
            core::mem::forget(parents);
        }
    }

    fn copy_into(&self, copy: &File) -> Result<()> {
        if self.size() == 0 {
            return Ok(());
        }
        copy.reserve(0, self.size())?;
        if self.file.get().is_some_and(|file| file.copy_to(copy, 0, self.size()).is_ok()) {
            return Ok(());
        }
        for &Segment { address, offset, size } in self.segments.iter() {
            // SAFETY: both are mappings of ours, of this size, and the second is new.
            unsafe {
                let window = copy.map(0, offset, size)? as *mut u8;
                ptr::copy_nonoverlapping(address as *const u8, window, size);
                super::trusted_free(window, size);
            }
        }
        Ok(())
    }
}

fn unlinked_sibling() -> Result<File> {
    let path = PATH.get().ok_or(Error(libc::ENOENT))?.temporary()?;
    let file = File::open(&path, libc::O_RDWR | libc::O_CREAT | libc::O_EXCL, 0o600)?;
    path.unlink();
    Ok(file)
}
