//! Which descriptors stand for files of ours.
//!
//! The program's descriptor is a real one for the file as it is on disk, but can only read. So
//! whatever gets past us, such as a raw system call, fails and leaks nothing.

use core::ffi::c_int;
use core::ops::Deref;
use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ringfort_abi::pointer::MAX_STORES;
use ringfort_stores::Host;
use ringfort_stores::blocks::PageTable;

use super::shelf::Shelf;
use super::{VOLUMES, Volume, is_owner};
use crate::hosted::file::{Error, File, Result};
use crate::lock::Once;

/// A word for each descriptor: [`PLAIN`], [`PRIVATE`], or a description and its volume. It changes
/// only under that volume's lock.
static TABLE: Once<PageTable> = Once::new();
/// No higher descriptor has ever been in the table.
pub static HIGHEST: AtomicI32 = AtomicI32::new(-1);

const PLAIN: u64 = 0;
const PRIVATE: u64 = 1;
const FIRST_OPEN: u64 = 2;

/// What one `open` makes, and its duplicates share.
pub struct Description {
    pub file: usize,
    pub offset: u64,
    /// As `F_GETFL` gives them.
    pub flags: c_int,
    /// How many lead to it.
    pub descriptors: usize,
}

impl Description {
    pub fn reads(&self) -> bool {
        self.flags & libc::O_ACCMODE != libc::O_WRONLY
    }

    pub fn writes(&self) -> bool {
        self.flags & libc::O_ACCMODE != libc::O_RDONLY
    }
}

pub fn prepare(host: Host) -> Option<()> {
    TABLE.try_call_once(|| PageTable::new(host).ok_or(())).ok().map(drop)
}

#[inline]
fn word(descriptor: c_int) -> u64 {
    let word = || TABLE.get()?.get(descriptor.try_into().ok()?);
    word().map_or(PLAIN, |word| word.load(Acquire))
}

fn set(descriptor: c_int, value: u64) -> Result<()> {
    let word = || TABLE.get()?.make(descriptor.try_into().ok()?);
    word().ok_or(Error(libc::ENOMEM))?.store(value, Release);
    HIGHEST.fetch_max(descriptor, Relaxed);
    Ok(())
}

/// Whether the descriptor is one that the program never opened, and must not close.
pub fn is_private(descriptor: c_int) -> bool {
    word(descriptor) == PRIVATE && is_owner()
}

/// A descriptor of the program's that stands for a file of ours.
#[derive(Clone, Copy)]
pub struct Handle {
    pub volume: &'static Volume,
    pub descriptor: c_int,
    pub description: usize,
}

impl Handle {
    /// It takes no lock, and makes no call for a plain descriptor.
    #[inline]
    pub fn of(descriptor: c_int) -> Option<Self> {
        let both = usize::try_from(word(descriptor).checked_sub(FIRST_OPEN)?).ok()?;
        Some(Self {
            volume: VOLUMES[both % MAX_STORES].get()?,
            descriptor,
            description: both / MAX_STORES,
        })
    }

    /// The same for a call that changes the table, which a child of `vfork` must not do.
    pub fn owned(descriptor: c_int) -> Option<Self> {
        Self::of(descriptor).filter(|_| is_owner())
    }

    fn word(self) -> u64 {
        FIRST_OPEN + (self.description * MAX_STORES + self.volume.number) as u64
    }

    /// Calls `work` with the shelf, unless another thread has closed the descriptor meanwhile.
    pub fn with<R>(self, work: impl FnOnce(&mut Shelf, usize) -> Result<R>) -> Result<R> {
        self.volume.with(|shelf| {
            if word(self.descriptor) != self.word() {
                return Err(Error(libc::EBADF));
            }
            work(shelf, self.description)
        })
    }

    /// Likewise, with the index of the file.
    pub fn with_file<R>(self, work: impl FnOnce(&mut Shelf, usize) -> Result<R>) -> Result<R> {
        self.with(|shelf, description| work(shelf, shelf.descriptions[description].file))
    }

    /// Enters the handle in the table.
    pub fn enter(self, on: &mut Shelf) -> Result<()> {
        set(self.descriptor, self.word())?;
        on.descriptions[self.description].descriptors += 1;
        Ok(())
    }

    /// Takes it out. The real descriptor stays open.
    pub fn leave(self) -> Result<()> {
        self.with(|shelf, index| {
            set(self.descriptor, PLAIN)?;
            shelf.descriptions[index].descriptors -= 1;
            if shelf.descriptions[index].descriptors > 0 {
                return Ok(());
            }
            let description = shelf.descriptions.remove(index);
            let finished =
                if description.writes() { shelf.finish(description.file) } else { Ok(()) };
            finished.and(shelf.release(description.file))
        })
    }
}

/// Our own descriptor for a file.
pub struct Private(File);

impl Private {
    pub fn new(file: File) -> Result<Self> {
        let file = file.out_of_the_way();
        set(file.0, PRIVATE).map(|()| Self(file))
    }
}

impl Deref for Private {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        _ = set(self.0.0, PLAIN);
    }
}
