//! The open files of one store. A process has each file open once, whatever uses it.

use core::ops::Range;

use ringfort_vault::{Fault, Root};

use super::areas::Areas;
use super::contents::{Contents, Failure, Request};
use super::descriptors::{Description, Private};
use super::frames::{Frames, Page};
use super::keys::Pins;
use super::slots::Slots;
use crate::hosted::file::{Error, File, Result, complain};
use crate::hosted::path::Path;
use crate::memory::{List, PAGE};
use crate::stop::stop;

pub struct Shelf {
    pub files: Slots<Open>,
    pub descriptions: Slots<Description>,
    pub frames: Frames,
    pub areas: Areas,
    pub pins: Pins,
    /// The C library flushes its streams after the stores have closed, and closes none.
    pub is_exiting: bool,
    /// A forked child is making the pins again that it had as the parent.
    pub is_repinning: bool,
    /// At the next fork it is the child that keeps the files.
    pub is_bequeathed: bool,
}

pub struct Open {
    pub contents: Contents,
    /// It holds the lock: exclusive if the file is writable, and shared if not.
    disk: Option<Private>,
    /// Its device and number, until another file has those.
    identity: Option<(u64, u64)>,
    pub path: Path,
    writable: bool,
    /// Its descriptions, and its areas that have pages mapped.
    users: usize,
}

/// Turns what is wrong with a file into a message, and `errno` or the end of the program.
fn judge(path: &Path, failure: Failure) -> Error {
    let fault = match failure {
        Failure::Disk(error) => return error,
        Failure::File(Fault::TooLarge) => return Error(libc::EFBIG),
        Failure::File(Fault::Poisoned) => return Error(libc::EIO),
        Failure::File(fault) if fault.is_tampering() => stop!("{path}: {fault}"),
        Failure::File(fault) => fault,
    };
    complain(format_args!("{path}: {fault}"));
    Error(match fault {
        Fault::WrongKey => libc::EKEYREJECTED,
        Fault::Newer(_) | Fault::UnknownCipher(_) => libc::ENOTSUP,
        _ => libc::EMEDIUMTYPE,
    })
}

fn identity(status: &libc::stat) -> (u64, u64) {
    (status.st_dev, status.st_ino)
}

impl Open {
    fn call<T>(
        &mut self,
        call: impl FnOnce(&mut Contents) -> core::result::Result<T, Failure>,
    ) -> Result<T> {
        call(&mut self.contents).map_err(|failure| judge(&self.path, failure))
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.contents, Contents::Gone)
    }

    fn close(&mut self) {
        self.contents = Contents::Gone;
        self.disk = None;
    }
}

/// Cuts `size` bytes from `offset` at the ends of pages. Gives each piece's page, how far into the
/// page it starts, and which of the bytes it is.
fn pieces(
    file: usize,
    offset: u64,
    size: usize,
) -> impl Iterator<Item = (Page, usize, Range<usize>)> {
    let mut done = 0;
    core::iter::from_fn(move || {
        let at = offset + done as u64;
        let (within, start) = (usize::try_from(at % PAGE as u64).ok()?, done);
        done = size.min(start + PAGE - within);
        (start < size).then_some((Page { file, number: at / PAGE as u64 }, within, start..done))
    })
}

impl Shelf {
    pub fn new(frames: usize) -> Option<Self> {
        Some(Self {
            files: Slots::new(),
            descriptions: Slots::new(),
            frames: Frames::new(frames)?,
            areas: Areas(List::new()),
            pins: Pins::new(),
            is_exiting: false,
            is_repinning: false,
            is_bequeathed: false,
        })
    }

    pub fn find(&self, status: &libc::stat) -> Option<usize> {
        self.files.position(|open| open.identity == Some(identity(status)) && !open.is_gone())
    }

    /// Says which open file, if any, is the one that has just been moved to `path`.
    pub fn renamed(&mut self, file: Option<usize>, status: &libc::stat, path: &Path) {
        if let Some(replaced) = self.find(status) {
            self.files[replaced].identity = None;
        }
        if let Some(file) = file {
            (self.files[file].identity, self.files[file].path) =
                (Some(identity(status)), path.clone());
        }
    }

    /// Counts a new user of the file that `disk` is, and opens it if need be.
    pub fn open(
        &mut self,
        disk: File,
        status: &libc::stat,
        request: &Request<'_>,
    ) -> Result<usize> {
        let Request { path, writable, .. } = *request;
        let request = Request { root: self.pins.of(path), ..*request };
        // Under Gramine, a new file has the number of the deleted one whose name it takes.
        if let Some(file) = self.find(status).filter(|_| status.st_size == 0) {
            let old = self.files[file].disk.as_ref().map(|disk| disk.status()).transpose()?;
            self.files[file].identity.take_if(|_| old.is_some_and(|old| old.st_size > 0));
        }
        let known = self.find(status);
        if let Some(file) = known {
            let open = &self.files[file];
            if request.root.is_some_and(|root| Some(root) != open.contents.root()) {
                return Err(judge(path, Fault::WrongRoot.into()));
            }
            if open.writable || !writable {
                self.retain(file);
                return Ok(file);
            }
        }

        // A reader of ours that becomes a writer must let go first.
        let reader = known.and_then(|file| self.files[file].disk.as_ref());
        reader.map(|reader| reader.lock(libc::LOCK_UN));
        let opened = Self::begin(disk, &request);
        if let (Some(reader), Err(_)) = (reader, &opened) {
            _ = reader.lock(libc::LOCK_SH);
        }
        let (contents, disk) = opened?;
        let (identity, disk, path) = (Some(identity(status)), Some(disk), path.clone());
        let users = known.map_or(0, |file| self.files[file].users) + 1;
        let open = Open { contents, disk, identity, path, writable, users };
        let Some(file) = known else { return Ok(self.files.add(open)) };
        self.files[file] = open;
        Ok(file)
    }

    fn begin(disk: File, request: &Request<'_>) -> Result<(Contents, Private)> {
        let (disk, path) = (Private::new(disk)?, request.path);
        let (kind, other) = if request.writable {
            (libc::LOCK_EX, "has it open")
        } else {
            (libc::LOCK_SH, "is writing it")
        };
        // Any other failure means that there are no locks here, as under Gramine by default.
        if disk.lock(kind) == Err(Error(libc::EWOULDBLOCK)) {
            complain(format_args!("{path}: another process {other}"));
            return Err(Error(libc::EBUSY));
        }
        Ok((Contents::open(&disk, request).map_err(|failure| judge(path, failure))?, disk))
    }

    pub fn retain(&mut self, file: usize) {
        self.files[file].users += 1;
    }

    /// Counts one user less. The last one closes the file.
    pub fn release(&mut self, file: usize) -> Result<()> {
        self.files[file].users -= 1;
        if self.files[file].users > 0 {
            return Ok(());
        }
        let finished = self.finish(file);
        self.files[file].close();
        self.reap(file);
        finished
    }

    /// Forgets a closed file, once no translation leads to its frames.
    pub fn reap(&mut self, file: usize) {
        if self.files[file].users == 0 && self.areas.0.iter().all(|area| area.view.file != file) {
            while let Some(frame) = self.frames.first_of(file) {
                self.frames.evict(frame);
            }
            self.files.remove(file);
        }
    }

    pub fn size(&self, file: usize) -> Result<u64> {
        let open = &self.files[file];
        if open.is_gone() {
            complain(format_args!(
                "{}: it was open for writing at a fork, and stayed with the other process",
                open.path
            ));
            return Err(Error(libc::EBUSY));
        }
        Ok(open.contents.size())
    }

    /// How many of `most` bytes from `offset` the file has.
    fn available(&self, file: usize, offset: u64, most: usize) -> Result<usize> {
        let left = self.size(file)?.saturating_sub(offset);
        Ok(usize::try_from(left).map_or(most, |left| left.min(most)))
    }

    /// As `pread`.
    pub fn read(&mut self, file: usize, offset: u64, to: &mut [u8]) -> Result<usize> {
        let size = self.available(file, offset, to.len())?;
        let open = &mut self.files[file];
        if size > 0 && self.frames.first_of(file).is_none() {
            return open.call(|contents| contents.read(offset, &mut to[..size])).map(|()| size);
        }
        for (page, within, part) in pieces(file, offset, size) {
            let (at, to) = (offset + part.start as u64, &mut to[part]);
            match self.frames.find(page) {
                Some(frame) => self.frames.bytes.read(frame * PAGE + within, to),
                None => open.call(|contents| contents.read(at, to))?,
            }
        }
        Ok(size)
    }

    /// As `pwrite`.
    pub fn write(&mut self, file: usize, offset: u64, from: &[u8]) -> Result<usize> {
        let end = self.size(file)?;
        if from.is_empty() {
            return Ok(0);
        }
        let count = self.files[file].call(|contents| contents.write(offset, from))?;
        if self.areas.0.is_empty() && self.frames.first_of(file).is_none() {
            return Ok(count);
        }
        if offset > end {
            self.clear_tail(file, end);
        }
        for (page, within, part) in pieces(file, offset, count) {
            self.show(page, within, &from[part]);
        }
        Ok(count)
    }

    /// As `ftruncate`.
    pub fn resize(&mut self, file: usize, size: u64) -> Result<()> {
        let end = self.size(file)?;
        self.files[file].call(|contents| contents.resize(size))?;
        self.clear_tail(file, size.min(end));
        let mut next = self.frames.first_of(file).filter(|_| size < end);
        while let Some(frame) = next {
            if self.frames.get(frame).page.is_some_and(|page| page.number * PAGE as u64 >= size) {
                self.frames.bytes.write(frame * PAGE, &[0; PAGE]);
            }
            next = self.frames.after(frame);
        }
        if size < end {
            self.cut_copies(file, size.div_ceil(PAGE as u64));
        }
        Ok(())
    }

    /// A mapping may have written past the end of the file, in its last page.
    fn clear_tail(&mut self, file: usize, end: u64) {
        if let Some((page, within @ 1.., _)) = pieces(file, end, 1).next() {
            self.show(page, within, &[0; PAGE][within..]);
        }
    }

    /// Fills a free frame.
    pub fn load(&mut self, page: Page, frame: usize) -> Result<()> {
        let offset = page.number * PAGE as u64;
        let size = self.available(page.file, offset, PAGE)?;
        let (used, rest) = self.frames.bytes.part(frame * PAGE, PAGE).split_at_mut(size);
        rest.fill(0);
        self.files[page.file].call(|contents| contents.read(offset, used))
    }

    /// Writes a frame to its file if it has changed.
    pub fn save(&mut self, frame: usize) -> Result<()> {
        let state = self.frames.get(frame);
        let Some(page) = state.page.filter(|_| state.dirty) else { return Ok(()) };
        let offset = page.number * PAGE as u64;
        let is_gone = self.files[page.file].is_gone();
        let size = if is_gone { 0 } else { self.available(page.file, offset, PAGE)? };
        // Other threads may be writing it.
        let mut copy = [0; PAGE];
        let copy = &mut copy[..size];
        self.frames.bytes.read(frame * PAGE, copy);
        if !copy.is_empty() {
            self.files[page.file].call(|contents| contents.write(offset, copy))?;
        }
        self.frames.was_saved(frame);
        Ok(())
    }

    pub fn save_all(&mut self, file: usize) -> Result<()> {
        let mut next = self.frames.first_of(file);
        while let Some(frame) = next {
            self.save(frame)?;
            next = self.frames.after(frame);
        }
        Ok(())
    }

    /// As `fsync`.
    pub fn sync(&mut self, file: usize) -> Result<()> {
        self.commit(file, self.is_exiting)
    }

    fn commit(&mut self, file: usize, is_last: bool) -> Result<()> {
        if !self.files[file].writable {
            return Ok(());
        }
        self.save_all(file)?;
        let open = &mut self.files[file];
        let before = open.contents.root();
        let synced = open.call(|contents| contents.sync(is_last));
        if let Some((from, to)) = before.zip(open.contents.root()) {
            self.pins.follow(from, to);
        }
        synced
    }

    /// Leaves the file as if this were its last user. One without a name needs nothing.
    pub fn finish(&mut self, file: usize) -> Result<()> {
        let status = self.files[file].disk.as_ref().map(|disk| disk.status());
        match status {
            None | Some(Ok(libc::stat { st_nlink: 0, .. })) => Ok(()),
            Some(_) => self.commit(file, true),
        }
    }

    pub fn root(&mut self, file: usize) -> Result<Root> {
        self.sync(file)?;
        self.files[file].contents.root().ok_or(Error(libc::EINVAL))
    }

    /// Nobody is left to take an error but the user.
    pub fn exit(&mut self) {
        self.is_exiting = true;
        let mut next = self.files.next(0);
        while let Some(file) = next {
            next = self.files.next(file + 1);
            if let Err(error) = self.finish(file) {
                complain(format_args!(
                    "{}: its last changes were lost: {error}",
                    self.files[file].path
                ));
            }
        }
    }

    /// Commits, in case the fork fails, and makes the next child the heir.
    pub fn bequeath(&mut self) {
        self.exit();
        (self.is_exiting, self.is_bequeathed) = (false, true);
    }

    /// After a fork, on the side that does not keep the files that are being written.
    pub fn let_go(&mut self) {
        self.files.iter_mut().filter(|open| open.writable).for_each(Open::close);
    }

    pub fn disown(&mut self) {
        self.is_repinning = false;
        if !self.is_bequeathed {
            self.let_go();
        }
        (0..self.areas.0.len()).rev().for_each(|area| self.sweep(area));
    }
}
