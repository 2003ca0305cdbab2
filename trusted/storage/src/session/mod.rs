//! One caller's descriptors and current folder, and its requests that name a file.

mod files;
mod locking;

use std::collections::BTreeMap;
use std::rc::Rc;

use ringfort_requests::{CURRENT_FOLDER, Errno, MAX_PATH, Request};

use self::files::Opening;
use crate::names::Place;
use crate::node::{Id, Kind, NANOS_PER_SECOND, PERMISSIONS, TOP};
use crate::store::Store;
use crate::{Caller, Data, Result, World, part, put_words, require};

const AT_REMOVEDIR: u64 = 0x200;
const X_OK: u64 = 1;
const UTIME_NOW: u64 = (1 << 30) - 1;
const UTIME_OMIT: u64 = (1 << 30) - 2;

pub struct Session {
    caller: Caller,
    files: BTreeMap<u64, Rc<Opening>>,
    current: Id,
    /// How many files it has opened.
    openings: u64,
}

/// A session with its store, for the length of a request.
pub struct Visit<'a, W: World> {
    pub session: &'a mut Session,
    pub store: &'a mut Store<W>,
}

impl Session {
    pub fn new(caller: Caller, store: &mut Store<impl World>) -> Self {
        store.hold(TOP);
        Self { caller, files: BTreeMap::new(), current: TOP, openings: 0 }
    }

    /// Lets go of all that it holds.
    pub fn end(mut self, store: &mut Store<impl World>) {
        let mut visit = Visit { session: &mut self, store };
        while let Some((_, opening)) = visit.session.files.pop_first() {
            visit.let_go(opening);
        }
        store.release(self.current);
    }
}

impl<W: World> Visit<'_, W> {
    /// Serves a request as the host would.
    pub fn serve(&mut self, request: Request, data: &mut Data) -> Result {
        match request {
            Request::Open { folder, path, flags, mode, file } => {
                self.open(self.place(folder, data, path)?, flags, mode, file)
            }
            Request::Close { file } => self.close(file),
            Request::Duplicate { file, to } => self.duplicate(file, to),
            Request::Read { file, len, offset, .. } => self.read(file, offset, part(data, len)?),
            Request::Write { file, len, offset } => self.write(file, offset, part(data, len)?),
            Request::Seek { file, offset, whence } => self.seek(file, offset, whence),
            Request::List { file, len } => self.list(file, part(data, len)?),
            Request::Sync { file } => {
                self.opening(file).and_then(|_| self.store.commit()).map(|()| 0)
            }
            Request::Flags { file } => Ok(self.opening(file)?.flags.get()),
            Request::SetFlags { file, flags } => self.set_flags(file, flags),
            Request::Terminal { .. } => Err(Errno::NOTTY.into()),
            Request::LockFile { file, operation } => self.lock_file(file, operation),
            Request::LockRange { file, command, kind, whence, start, len } => {
                self.lock_range(file, command, kind, [whence, start, len], data)
            }
            Request::CurrentFolder {} => {
                let path = self.store.path(self.session.current)?;
                data[..path.len()].copy_from_slice(&path);
                Ok(path.len() as u64)
            }
            _ => self.serve_name(request, data).map(|()| 0),
        }
    }

    fn serve_name(&mut self, request: Request, data: &mut Data) -> Result<()> {
        match request {
            Request::Status { folder, path, .. } => {
                let id = self.named(folder, data, path)?;
                put_words(data, &self.store.node(id).status(id).to_words());
            }
            Request::MakeFolder { folder, path, mode } => {
                self.store.create(self.place(folder, data, path)?, Kind::Folder, mode)?;
            }
            Request::Remove { folder, path, flags } => {
                match (self.place(folder, data, path)?, flags) {
                    (place, 0) => self.store.remove_file(place)?,
                    (place, AT_REMOVEDIR) => self.store.remove_folder(place)?,
                    _ => return Err(Errno::INVAL.into()),
                }
            }
            Request::Rename { folder, path, to_folder, to_path, flags } => {
                let from = self.place(folder, data, path)?;
                let to = self.place(to_folder, &data[text(data, path)?.len()..], to_path)?;
                self.store.rename(from, to, flags)?;
            }
            Request::Link { .. } | Request::Symlink { .. } => return Err(Errno::PERM.into()),
            Request::ReadLink { folder, path } => {
                return self.named(folder, data, path).and(Err(Errno::INVAL.into()));
            }
            Request::Access { folder, path, mode, .. } => {
                let node = self.store.node(self.named(folder, data, path)?);
                let is_executable = node.kind == Kind::Folder || node.mode & 0o111 != 0;
                require(mode & X_OK == 0 || is_executable, Errno::ACCES)?;
            }
            Request::SetMode { folder, path, mode } => {
                self.store.edit(self.named(folder, data, path)?).mode = mode & PERMISSIONS;
            }
            Request::SetOwner { folder, path, .. } => {
                self.named(folder, data, path)?;
            }
            Request::SetTimes {
                folder, path, read, read_nanos, written, written_nanos, ..
            } => {
                let id = self.named(folder, data, path)?;
                self.set_times(id, [[read, read_nanos], [written, written_nanos]])?;
            }
            Request::Truncate { folder, path: 0, len } => self.truncate(folder, len)?,
            Request::Truncate { folder, path, len } => {
                require(len.cast_signed() >= 0, Errno::INVAL)?;
                let id = self.named(folder, data, path)?;
                require(!self.store.is_folder(id), Errno::ISDIR)?;
                self.store.resize(id, len)?;
            }
            Request::Enter { folder, path } => {
                let id = self.named(folder, data, path)?;
                require(self.store.is_folder(id), Errno::NOTDIR)?;
                self.store.hold(id);
                self.store.release(std::mem::replace(&mut self.session.current, id));
            }
            _ => return Err(Errno::OPNOTSUPP.into()),
        }
        Ok(())
    }

    fn set_times(&mut self, id: Id, given: [[u64; 2]; 2]) -> Result<()> {
        let mut times = self.store.node(id).times;
        for (time, given) in times.iter_mut().zip(given) {
            match given[1] {
                UTIME_OMIT => {}
                UTIME_NOW => *time = self.store.now(),
                0..NANOS_PER_SECOND => *time = given,
                _ => return Err(Errno::INVAL.into()),
            }
        }
        self.store.edit(id).times[..2].copy_from_slice(&times[..2]);
        Ok(())
    }

    fn folder(&self, folder: u64) -> Result<Id> {
        if folder == CURRENT_FOLDER {
            Ok(self.session.current)
        } else {
            Ok(self.opening(folder)?.node)
        }
    }

    /// Follows the path of `len` bytes that starts `data`.
    fn place<'d>(&self, folder: u64, data: &'d [u8], len: u64) -> Result<Place<'d>> {
        self.store.place(self.folder(folder)?, text(data, len)?)
    }

    /// The node at that path. An empty one names `folder` itself.
    fn named(&self, folder: u64, data: &[u8], len: u64) -> Result<Id> {
        if len == 0 {
            self.folder(folder)
        } else {
            self.store.existing(self.place(folder, data, len)?)
        }
    }
}

fn text(data: &[u8], len: u64) -> Result<&[u8]> {
    let len = usize::try_from(len).ok().filter(|&len| len < MAX_PATH);
    len.and_then(|len| data.get(..len)).ok_or(Errno::NAMETOOLONG.into())
}
