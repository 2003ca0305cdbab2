//! One program's nodes and their contents.
//!
//! The volume is sparse, so nothing is allocated: the table is at its start, and each node has a
//! fixed range further on. The table is kept in memory, and written when a commit is due. Bytes of
//! a range beyond its node's size may be anything. So a failure to discard them does no harm, and
//! a full disk never leaves a change half made.

use std::collections::{BTreeMap, BTreeSet};

use ringfort_requests::Errno;
use ringfort_requests::storage::Refusal;
use ringfort_vault::BLOCK;

use crate::locks::Locks;
use crate::node::{ASSETS, Id, Kind, Link, Node, RECORD, TOP};
use crate::volume::Volume;
use crate::{Result, World, part, require};

/// The most that one file can hold.
pub const LARGEST_FILE: u64 = 1 << 30;
/// The most folders, files and assets in one store.
pub const MAX_NODES: usize = 7680;

/// From one range to the next. The excess gives neighbours different places in the vault's caches.
const STRIDE: u64 = LARGEST_FILE + (64 << 20) + (512 << 10);
const RECORDS: usize = BLOCK / RECORD;

const _: () = assert!(start(MAX_NODES) <= ringfort_vault::LARGEST_FILE && MAX_NODES < ASSETS);

const fn start(id: Id) -> u64 {
    (id as u64 + 1) * STRIDE
}

pub struct Store<W: World> {
    pub volume: Volume<W>,
    pub locks: Locks,
    nodes: Vec<Option<Node>>,
    names: BTreeMap<Link, Id>,
    /// The blocks of the table that the volume has yet to get.
    changed: BTreeSet<usize>,
    /// Dropped nodes that still have their room. It is given back only with some other change, or
    /// closing a temporary file would outdate the root that a program has just saved.
    dropped: Vec<Id>,
}

impl<W: World> Store<W> {
    pub fn open(volume: Volume<W>) -> Result<Self> {
        let (locks, names, changed, dropped) = Default::default();
        let mut store = Self { volume, locks, nodes: Vec::new(), names, changed, dropped };
        if store.volume.is_published() {
            store.load()?;
        } else {
            for (name, mode) in [("", 0o755), ("tmp", 0o1777)] {
                let id = store.add(Kind::Folder, mode)?;
                store.link(id, (TOP, name.into()));
            }
            store.commit()?;
        }
        Ok(store)
    }

    /// Reads the table, which ends at the first hole.
    fn load(&mut self) -> Result<()> {
        let mut block = [0; BLOCK];
        for offset in (0..(MAX_NODES * RECORD) as u64).step_by(BLOCK) {
            if self.volume.is_hole(offset)? {
                break;
            }
            self.volume.read(offset, &mut block)?;
            for record in block.as_chunks().0 {
                self.nodes.push(Node::decode(record).map_err(|_| Refusal::Altered)?);
            }
        }
        let is_folder =
            |id: Id| matches!(self.nodes.get(id), Some(Some(it)) if it.kind == Kind::Folder);
        require(is_folder(TOP), Refusal::Altered)?;
        for (id, node) in self.nodes.iter().enumerate() {
            let Some(Node { link: Some(link @ (parent, name)), .. }) = node else { continue };
            // A ring of folders would pass, but no path leads into one.
            let is_placed = if id == TOP {
                *parent == TOP && name.is_empty()
            } else {
                (*parent == ASSETS || is_folder(*parent)) && !name.is_empty()
            };
            require(is_placed && self.names.insert(link.clone(), id).is_none(), Refusal::Altered)?;
        }
        Ok(())
    }

    /// Whether it differs from its latest commit.
    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty() || self.volume.has_changes()
    }

    /// Makes every change so far survive a crash, all at once.
    pub fn commit(&mut self) -> Result<()> {
        if self.has_changes() {
            self.sweep();
        }
        while let Some(&index) = self.changed.first() {
            let mut block = [0; BLOCK];
            for (node, record) in self.nodes[index * RECORDS..].iter().zip(block.as_chunks_mut().0)
            {
                if let Some(node) = node {
                    node.encode(record);
                }
            }
            self.volume.write((index * BLOCK) as u64, &block)?;
            self.changed.remove(&index);
        }
        self.volume.commit()
    }

    pub fn now(&self) -> [u64; 2] {
        self.volume.world().now()
    }

    /// A node that is linked or held.
    pub fn node(&self, id: Id) -> &Node {
        self.nodes[id].as_ref().expect("it is linked or held")
    }

    fn node_mut(&mut self, id: Id) -> &mut Node {
        self.nodes[id].as_mut().expect("it is linked or held")
    }

    /// The same, for a change that is to be stored.
    pub fn edit(&mut self, id: Id) -> &mut Node {
        let now = self.now();
        self.changed.insert(id / RECORDS);
        let node = self.node_mut(id);
        node.times[2] = now;
        node
    }

    /// As [`Self::edit`], for a change of the contents.
    fn modify(&mut self, id: Id) -> &mut Node {
        let node = self.edit(id);
        node.times[1] = node.times[2];
        node
    }

    pub fn lookup(&self, folder: Id, name: &[u8]) -> Option<Id> {
        self.names.get(&(folder, name.to_vec())).copied()
    }

    /// The nodes of a folder from `first` on, with their names. Changes do not reorder them.
    pub fn children(&self, folder: Id, first: Id) -> impl Iterator<Item = (Id, &[u8])> {
        self.nodes.iter().enumerate().skip(first.max(TOP + 1)).filter_map(move |(id, node)| {
            let (parent, name) = node.as_ref()?.link.as_ref()?;
            (*parent == folder).then_some((id, &name[..]))
        })
    }

    /// Makes an empty node, which must then be linked or dropped.
    pub fn add(&mut self, kind: Kind, mode: u64) -> Result<Id> {
        let id = self.nodes.iter().position(Option::is_none).unwrap_or(self.nodes.len());
        require(id < MAX_NODES, Errno::NOSPC)?;
        self.sweep();
        if id == self.nodes.len() {
            self.nodes.push(None);
        }
        self.nodes[id] = Some(Node::new(kind, mode, self.now()));
        self.changed.insert(id / RECORDS);
        Ok(id)
    }

    /// Moves a node to a name, and unlinks any other that has it.
    pub fn link(&mut self, id: Id, link: Link) {
        if let Some(&replaced) = self.names.get(&link) {
            self.unlink(replaced);
        }
        self.detach(id);
        self.note_entry(link.0);
        self.names.insert(link.clone(), id);
        self.edit(id).link = Some(link);
    }

    /// Takes away a node's name, and drops it unless it is held.
    pub fn unlink(&mut self, id: Id) {
        self.detach(id);
        self.collect(id);
    }

    fn detach(&mut self, id: Id) {
        if let Some(link) = self.edit(id).link.take() {
            self.names.remove(&link);
            self.note_entry(link.0);
        }
    }

    fn note_entry(&mut self, parent: Id) {
        if parent != ASSETS {
            self.modify(parent);
        }
    }

    pub fn hold(&mut self, id: Id) {
        self.node_mut(id).holds += 1;
    }

    pub fn release(&mut self, id: Id) {
        self.node_mut(id).holds -= 1;
        self.collect(id);
    }

    fn collect(&mut self, id: Id) {
        if self.nodes[id].take_if(|node| node.link.is_none() && node.holds == 0).is_some() {
            self.dropped.push(id);
        }
        if self.has_changes() {
            self.sweep();
        }
    }

    fn sweep(&mut self) {
        while let Some(id) = self.dropped.pop() {
            self.trim(id, 0);
        }
    }

    /// Gives back the room beyond `size`, if it can. The volume remembers any tampering.
    fn trim(&mut self, id: Id, size: u64) {
        let _ = self.volume.discard(start(id) + size.next_multiple_of(BLOCK as u64)..start(id + 1));
    }

    /// As `pread`.
    pub fn read(&mut self, id: Id, offset: u64, to: &mut [u8]) -> Result {
        let count = self.node(id).size.saturating_sub(offset).min(to.len() as u64);
        if count > 0 {
            self.volume.read(start(id) + offset, part(to, count)?)?;
        }
        Ok(count)
    }

    /// As `pwrite`.
    pub fn write(&mut self, id: Id, offset: u64, from: &mut [u8]) -> Result {
        if from.is_empty() {
            return Ok(0);
        }
        require(offset < LARGEST_FILE, Errno::FBIG)?;
        let size = self.node(id).size;
        if offset > size {
            self.volume.discard(start(id) + size..start(id) + offset)?;
        }
        let from = part(from, (LARGEST_FILE - offset).min(from.len() as u64))?;
        let count = self.volume.write(start(id) + offset, from)? as u64;
        self.modify(id).size = size.max(offset + count);
        Ok(count)
    }

    /// As `ftruncate`.
    pub fn resize(&mut self, id: Id, size: u64) -> Result<()> {
        require(size <= LARGEST_FILE, Errno::FBIG)?;
        let old = self.node(id).size;
        if size > old {
            self.volume.discard(start(id) + old..start(id) + size)?;
        } else {
            self.trim(id, size);
        }
        self.modify(id).size = size;
        Ok(())
    }
}
