//! Open files. The caller's runtime chooses their numbers.

use std::cell::Cell;
use std::rc::Rc;

use ringfort_requests::{CURRENT_OFFSET, Entry, Errno, MAX_FILES};

use super::Visit;
use crate::locks::Holder;
use crate::names::Place;
use crate::node::{Id, Kind, inode};
use crate::{Result, World, require};

const O_ACCMODE: u64 = 3;
const O_CREAT: u64 = 0o100;
const O_EXCL: u64 = 0o200;
const O_TRUNC: u64 = 0o1000;
const O_APPEND: u64 = 0o2000;
const O_NONBLOCK: u64 = 0o4000;
/// `O_SYNC` has this bit too.
const O_DSYNC: u64 = 0o1_0000;
const O_LARGEFILE: u64 = 0o10_0000;
const O_DIRECTORY: u64 = 0o20_0000;
const O_SYNC: u64 = 0o401_0000;
const O_PATH: u64 = 0o1000_0000;
const O_TMPFILE: u64 = 0o2000_0000;
/// What `F_SETFL` changes, and all that `F_GETFL` gives.
const CHANGEABLE: u64 = O_APPEND | O_NONBLOCK;
const KEPT: u64 = O_ACCMODE | CHANGEABLE | O_SYNC | O_DIRECTORY | O_PATH;

const SEEK_SET: u64 = 0;
const SEEK_CUR: u64 = 1;
const SEEK_END: u64 = 2;
const SEEK_DATA: u64 = 3;
const SEEK_HOLE: u64 = 4;

/// A folder's offsets are these two, and then each node's number above them.
const DOTS: usize = 2;

/// What a descriptor and its copies share.
pub struct Opening {
    pub node: Id,
    pub flags: Cell<u64>,
    /// Its name as a holder of locks.
    pub holder: Holder,
    offset: Cell<u64>,
}

impl Opening {
    pub fn may_read(&self) -> bool {
        matches!(self.flags.get() & (O_ACCMODE | O_PATH), 0 | 2)
    }

    pub fn may_write(&self) -> bool {
        matches!(self.flags.get() & (O_ACCMODE | O_PATH), 1 | 2)
    }
}

impl<W: World> Visit<'_, W> {
    pub(super) fn opening(&self, file: u64) -> Result<Rc<Opening>> {
        self.session.files.get(&file).cloned().ok_or(Errno::BADF.into())
    }

    fn require_closed(&self, file: u64) -> Result<()> {
        require(file < MAX_FILES as u64 && !self.session.files.contains_key(&file), Errno::BADF)
    }

    pub(super) fn open(&mut self, place: Place, flags: u64, mode: u64, file: u64) -> Result {
        self.require_closed(file)?;
        let flags = if flags & O_PATH == 0 { flags } else { flags & (O_PATH | O_DIRECTORY) };
        let has = |flag: u64| flags & flag != 0;
        require(!has(O_TMPFILE), Errno::OPNOTSUPP)?;
        require(!(has(O_CREAT) && has(O_DIRECTORY)), Errno::INVAL)?;
        require(!(has(O_CREAT) && place.has_slash), Errno::ISDIR)?;
        let node = if has(O_CREAT) && (has(O_EXCL) || self.store.find(place)?.is_none()) {
            self.store.create(place, Kind::File, mode)?
        } else {
            self.store.existing(place)?
        };
        if self.store.is_folder(node) {
            require(!has(O_ACCMODE | O_CREAT | O_TRUNC), Errno::ISDIR)?;
        } else {
            require(!has(O_DIRECTORY), Errno::NOTDIR)?;
            if has(O_TRUNC) {
                self.store.resize(node, 0)?;
            }
        }
        self.store.hold(node);
        self.session.openings += 1;
        let holder = Holder { caller: self.session.caller, opening: Some(self.session.openings) };
        let flags = Cell::new(flags & KEPT | O_LARGEFILE);
        let opening = Opening { node, flags, holder, offset: Cell::new(0) };
        self.session.files.insert(file, Rc::new(opening));
        Ok(0)
    }

    /// The descriptor is closed even if the commit fails.
    pub(super) fn close(&mut self, file: u64) -> Result {
        let opening = self.session.files.remove(&file).ok_or(Errno::BADF)?;
        let commits = opening.may_write() && self.store.node(opening.node).link.is_some();
        self.let_go(opening);
        if commits { self.store.commit().map(|()| 0) } else { Ok(0) }
    }

    pub(super) fn let_go(&mut self, opening: Rc<Opening>) {
        self.store.locks.give_all(opening.node, Holder { opening: None, ..opening.holder });
        if let Some(Opening { node, holder, .. }) = Rc::into_inner(opening) {
            self.store.locks.give_all(node, holder);
            self.store.release(node);
        }
    }

    pub(super) fn duplicate(&mut self, file: u64, to: u64) -> Result {
        self.require_closed(to)?;
        self.session.files.insert(to, self.opening(file)?);
        Ok(0)
    }

    pub(super) fn set_flags(&self, file: u64, flags: u64) -> Result {
        self.opening(file)?.flags.update(|old| old & !CHANGEABLE | flags & CHANGEABLE);
        Ok(0)
    }

    pub(super) fn read(&mut self, file: u64, offset: u64, to: &mut [u8]) -> Result {
        let opening = self.opening(file)?;
        require(opening.may_read(), Errno::BADF)?;
        require(!self.store.is_folder(opening.node), Errno::ISDIR)?;
        if offset != CURRENT_OFFSET {
            return self.store.read(opening.node, offset, to);
        }
        let count = self.store.read(opening.node, opening.offset.get(), to)?;
        opening.offset.update(|offset| offset + count);
        Ok(count)
    }

    pub(super) fn write(&mut self, file: u64, offset: u64, from: &mut [u8]) -> Result {
        let opening = self.opening(file)?;
        require(opening.may_write(), Errno::BADF)?;
        let at = match offset {
            _ if opening.flags.get() & O_APPEND != 0 => self.store.node(opening.node).size,
            CURRENT_OFFSET => opening.offset.get(),
            _ => offset,
        };
        let count = self.store.write(opening.node, at, from)?;
        if offset == CURRENT_OFFSET && count > 0 {
            opening.offset.set(at + count);
        }
        if opening.flags.get() & O_DSYNC != 0 {
            self.store.commit()?;
        }
        Ok(count)
    }

    pub(super) fn truncate(&mut self, file: u64, len: u64) -> Result<()> {
        let opening = self.opening(file)?;
        require(opening.may_write() && len.cast_signed() >= 0, Errno::INVAL)?;
        self.store.resize(opening.node, len)
    }

    /// Where `offset` is, counted from the start, the present offset or the end.
    pub(super) fn position(&self, opening: &Opening, offset: u64, whence: u64) -> Result {
        let from = match whence {
            SEEK_SET => 0,
            SEEK_CUR => opening.offset.get(),
            SEEK_END => self.store.node(opening.node).size,
            _ => return Err(Errno::INVAL.into()),
        };
        let position = from.checked_add_signed(offset.cast_signed());
        position.filter(|position| position.cast_signed() >= 0).ok_or(Errno::INVAL.into())
    }

    /// Holes count as data, as Linux allows.
    pub(super) fn seek(&self, file: u64, offset: u64, whence: u64) -> Result {
        let opening = self.opening(file)?;
        let size = self.store.node(opening.node).size;
        let position = match whence {
            SEEK_DATA | SEEK_HOLE if offset >= size => return Err(Errno::NXIO.into()),
            SEEK_DATA => offset,
            SEEK_HOLE => size,
            _ => self.position(&opening, offset, whence)?,
        };
        opening.offset.set(position);
        Ok(position)
    }

    pub(super) fn list(&self, file: u64, to: &mut [u8]) -> Result {
        let opening = self.opening(file)?;
        let (folder, store) = (opening.node, &*self.store);
        require(opening.may_read(), Errno::BADF)?;
        require(store.is_folder(folder), Errno::NOTDIR)?;
        let parent = store.node(folder).parent().ok_or(Errno::NOENT)?;
        let first = usize::try_from(opening.offset.get()).unwrap_or(usize::MAX);
        let dots = [(0, folder, &b"."[..]), (1, parent, &b".."[..])].into_iter().skip(first);
        let children = store.children(folder, first.saturating_sub(DOTS));
        let mut done = 0;
        for (offset, id, name) in dots.chain(children.map(|(id, name)| (DOTS + id, id, name))) {
            let (next, kind) = (offset as u64 + 1, store.node(id).kind.code());
            let entry = Entry { inode: inode(id), next, kind, name };
            if entry.write(&mut to[done..]).is_none() {
                require(done > 0, Errno::INVAL)?;
                break;
            }
            done += entry.record_len();
            opening.offset.set(next);
        }
        Ok(done as u64)
    }
}
