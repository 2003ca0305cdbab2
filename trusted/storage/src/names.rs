//! Paths, and the calls that change what they lead to, with Linux's errors. There are no links.

use ringfort_requests::{Errno, MAX_PATH};

use crate::node::{Id, Kind, MAX_NAME, PERMISSIONS, TOP, is_name};
use crate::store::Store;
use crate::{Result, World, require};

const RENAME_NOREPLACE: u64 = 1;

/// A path, followed up to its last name.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    folder: Id,
    /// Empty for `/`. It may be `.` or `..`.
    name: &'a [u8],
    /// Whether a slash follows, which only a folder allows.
    pub has_slash: bool,
}

impl<W: World> Store<W> {
    pub fn is_folder(&self, id: Id) -> bool {
        self.node(id).kind == Kind::Folder
    }

    pub fn place<'a>(&self, from: Id, path: &'a [u8]) -> Result<Place<'a>> {
        require(!path.is_empty(), Errno::NOENT)?;
        require(!path.contains(&0), Errno::INVAL)?;
        let folder = if path.starts_with(b"/") { TOP } else { from };
        let mut place = Place { folder, name: b"", has_slash: true };
        require(self.is_folder(folder), Errno::NOTDIR)?;
        for name in path.split(|&byte| byte == b'/').filter(|name| !name.is_empty()) {
            (place.folder, place.name) = (self.existing(place)?, name);
        }
        Ok(Place { has_slash: path.ends_with(b"/"), ..place })
    }

    /// What has the name, of whatever kind.
    pub fn find(&self, Place { folder, name, .. }: Place) -> Result<Option<Id>> {
        require(name.len() <= MAX_NAME, Errno::NAMETOOLONG)?;
        Ok(match name {
            b"" | b"." => Some(folder),
            b".." => self.node(folder).parent(),
            _ => self.lookup(folder, name),
        })
    }

    pub fn existing(&self, place: Place) -> Result<Id> {
        let id = self.find(place)?.ok_or(Errno::NOENT)?;
        require(!place.has_slash || self.is_folder(id), Errno::NOTDIR).map(|()| id)
    }

    pub fn create(&mut self, place: Place, kind: Kind, mode: u64) -> Result<Id> {
        require(self.find(place)?.is_none(), Errno::EXIST)?;
        require(self.node(place.folder).link.is_some(), Errno::NOENT)?;
        let id = self.add(kind, mode & PERMISSIONS)?;
        self.link(id, (place.folder, place.name.into()));
        Ok(id)
    }

    pub fn remove_file(&mut self, place: Place) -> Result<()> {
        let id = self.existing(place)?;
        require(!self.is_folder(id), Errno::ISDIR).map(|()| self.unlink(id))
    }

    pub fn remove_folder(&mut self, place: Place) -> Result<()> {
        match place.name {
            b"" => Err(Errno::BUSY.into()),
            b"." => Err(Errno::INVAL.into()),
            b".." => Err(Errno::NOTEMPTY.into()),
            _ => {
                let id = self.existing(Place { has_slash: true, ..place })?;
                self.require_empty(id).map(|()| self.unlink(id))
            }
        }
    }

    pub fn rename(&mut self, from: Place, to: Place, flags: u64) -> Result<()> {
        require(flags & !RENAME_NOREPLACE == 0, Errno::INVAL)?;
        require(is_name(from.name) && is_name(to.name), Errno::BUSY)?;
        let (id, replaced) = (self.find(from)?.ok_or(Errno::NOENT)?, self.find(to)?);
        require(self.node(to.folder).link.is_some(), Errno::NOENT)?;
        require(replaced.is_none() || flags == 0, Errno::EXIST)?;
        let is_folder = self.is_folder(id);
        require(is_folder || !(from.has_slash || to.has_slash), Errno::NOTDIR)?;
        require(self.ancestry(to.folder).all(|above| above != id), Errno::INVAL)?;
        if let Some(replaced) = replaced {
            if replaced == id {
                return Ok(());
            }
            require(self.ancestry(from.folder).all(|above| above != replaced), Errno::NOTEMPTY)?;
            let mismatch = if is_folder { Errno::NOTDIR } else { Errno::ISDIR };
            require(self.is_folder(replaced) == is_folder, mismatch)?;
            self.require_empty(replaced)?;
        }
        self.link(id, (to.folder, to.name.into()));
        Ok(())
    }

    /// The absolute path of a folder.
    pub fn path(&self, folder: Id) -> Result<Vec<u8>> {
        let mut path = Vec::new();
        for id in self.ancestry(folder) {
            let (_, name) = self.node(id).link.as_ref().ok_or(Errno::NOENT)?;
            path = [b"/", &name[..], &path].concat();
            require(path.len() < MAX_PATH, Errno::NAMETOOLONG)?;
        }
        Ok(if path.is_empty() { b"/".into() } else { path })
    }

    /// A node and the folders above it, short of the top.
    fn ancestry(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(id), |&id| self.node(id).parent()).take_while(|&id| id != TOP)
    }

    fn require_empty(&self, id: Id) -> Result<()> {
        require(self.children(id, TOP).next().is_none(), Errno::NOTEMPTY)
    }
}
