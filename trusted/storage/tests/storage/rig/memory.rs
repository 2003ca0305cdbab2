//! A host whose folder is in memory.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ringfort_requests::Errno;
use ringfort_storage::{Caller, StoreName, World};
use ringfort_vault::{Disk, Root};

pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
pub struct State {
    pub dead: BTreeSet<Caller>,
    /// The changes that fail for want of room, counted from the next. Such a write is half done.
    pub failing: Range<isize>,
    /// If it is kept, what a crash after each change could leave: all, or only what was synced.
    pub crashes: Option<Vec<Files>>,
    pub closed: Vec<(StoreName, Root)>,
    names: BTreeMap<String, usize>,
    /// What each file holds, and what it held when it was last synced.
    inodes: Vec<[Vec<u8>; 2]>,
}

#[derive(Clone, Default)]
pub struct Memory(Rc<RefCell<State>>);

pub struct File {
    host: Memory,
    inode: usize,
    notes: Vec<u8>,
}

impl State {
    fn view(&self, which: usize) -> Files {
        let file =
            |(name, &inode): (&String, &usize)| (name.clone(), self.inodes[inode][which].clone());
        self.names.iter().map(file).collect()
    }
}

impl Memory {
    pub fn holding(files: Files) -> Self {
        let host = Self::default();
        host.replace(files);
        host
    }

    pub fn state(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }

    pub fn files(&self) -> Files {
        self.state().view(0)
    }

    /// Changes the folder behind the server's back, the files that are open included.
    pub fn replace(&self, files: Files) {
        let State { names, inodes, .. } = &mut *self.state();
        names.retain(|name, _| files.contains_key(name));
        for (name, bytes) in files {
            inodes.push(Default::default());
            let inode = *names.entry(name).or_insert(inodes.len() - 1);
            inodes[inode] = [bytes.clone(), bytes];
        }
    }

    /// `act` is told whether it is to fail.
    fn change(&self, act: impl FnOnce(&mut State, bool)) -> Result<(), Errno> {
        let state = &mut *self.state();
        let fails = state.failing.contains(&0);
        state.failing = state.failing.start - 1..state.failing.end - 1;
        act(state, fails);
        if let Some(mut crashes) = state.crashes.take() {
            crashes.extend([state.view(0), state.view(1)]);
            state.crashes = Some(crashes);
        }
        if fails { Err(Errno::NOSPC) } else { Ok(()) }
    }

    fn change_whole(&self, act: impl FnOnce(&mut State)) -> Result<(), Errno> {
        self.change(|state, fails| {
            if !fails {
                act(state);
            }
        })
    }
}

impl World for Memory {
    type File = File;

    fn open(&self, name: &str) -> Result<Option<File>, Errno> {
        let inode = self.state().names.get(name).copied();
        Ok(inode.map(|inode| File { host: self.clone(), inode, notes: Vec::new() }))
    }

    fn create(&self, name: &str) -> Result<File, Errno> {
        self.change_whole(|state| {
            state.names.insert(name.into(), state.inodes.len());
            state.inodes.push(Default::default());
        })?;
        Ok(self.open(name)?.unwrap())
    }

    fn rename(&self, from: &str, to: &str) -> Result<(), Errno> {
        self.change_whole(|state| {
            let inode = state.names.remove(from).unwrap();
            state.names.insert(to.into(), inode);
        })
    }

    fn now(&self) -> [u64; 2] {
        [1_800_000_000, 5]
    }

    fn is_alive(&self, caller: Caller) -> bool {
        !self.state().dead.contains(&caller)
    }

    fn closed(&self, name: StoreName, root: Root) {
        self.state().closed.push((name, root));
    }
}

impl Disk for File {
    type Error = Errno;

    fn length(&mut self) -> Result<u64, Errno> {
        Ok(self.host.state().inodes[self.inode][0].len() as u64)
    }

    fn read(&mut self, offset: u64, to: &mut [u8]) -> Result<bool, Errno> {
        let state = self.host.state();
        let found = state.inodes[self.inode][0].get(offset as usize..offset as usize + to.len());
        Ok(found.map(|bytes| to.copy_from_slice(bytes)).is_some())
    }

    fn write(&mut self, offset: u64, from: &[u8]) -> Result<(), Errno> {
        self.host.change(|state, fails| {
            let from = if fails { &from[..from.len() / 2] } else { from };
            let bytes = &mut state.inodes[self.inode][0];
            bytes.resize(bytes.len().max(offset as usize + from.len()), 0);
            bytes[offset as usize..][..from.len()].copy_from_slice(from);
        })
    }

    fn truncate(&mut self, length: u64) -> Result<(), Errno> {
        self.host.change_whole(|state| state.inodes[self.inode][0].truncate(length as usize))
    }

    fn sync(&mut self) -> Result<(), Errno> {
        self.host.change_whole(|state| {
            let [now, synced] = &mut state.inodes[self.inode];
            synced.clone_from(now);
        })
    }

    /// Distinct, which is all that these tests need.
    fn random(&mut self, bytes: &mut [u8]) {
        static DRAWS: AtomicU64 = AtomicU64::new(1);
        bytes[4..12].copy_from_slice(&DRAWS.fetch_add(1, Relaxed).to_le_bytes());
    }

    fn notes(&mut self, size: usize) -> &mut [u8] {
        self.notes.resize(self.notes.len().max(size), 0);
        &mut self.notes
    }
}
