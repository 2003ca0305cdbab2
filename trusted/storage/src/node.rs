//! A folder, file or asset, and its record in a store's table.

use ringfort_requests::Status;
use ringfort_requests::layout::DATA_LEN;
use ringfort_vault::BLOCK;

use crate::{LARGEST_FILE, put_words};

/// A node's place in the table.
pub type Id = usize;

/// The top folder. It is its own parent, and its name is empty.
pub const TOP: Id = 0;
/// The parent of every asset. It is no node, so no path leads there.
pub const ASSETS: Id = 0xffff;

pub const RECORD: usize = 512;
pub const MAX_NAME: usize = 255;
const NAME_AT: usize = RECORD - MAX_NAME - 1;
const WORDS: usize = 11;

pub const PERMISSIONS: u64 = 0o7777;
pub const NANOS_PER_SECOND: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Folder = 1,
    File = 2,
    Asset = 3,
}

/// A folder, and a name in it.
pub type Link = (Id, Vec<u8>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub kind: Kind,
    /// A node that has none lasts only while it is held, and is not stored.
    pub link: Option<Link>,
    /// The permissions, or an asset's flags.
    pub mode: u64,
    pub size: u64,
    /// The most that an asset may hold.
    pub capacity: u64,
    /// As in a [`Status`].
    pub times: [[u64; 2]; 3],
    /// The open files and current folders that are this.
    pub holds: usize,
}

/// The record of no writer of ours.
pub struct Malformed;

impl Kind {
    /// The type, as `d_type` has it.
    pub const fn code(self) -> u8 {
        if matches!(self, Self::Folder) { 4 } else { 8 }
    }
}

impl Node {
    pub const fn new(kind: Kind, mode: u64, now: [u64; 2]) -> Self {
        Self { kind, link: None, mode, size: 0, capacity: 0, times: [now; 3], holds: 0 }
    }

    pub fn parent(&self) -> Option<Id> {
        self.link.as_ref().map(|link| link.0)
    }

    /// Fills in a record of zeros.
    pub fn encode(&self, record: &mut [u8; RECORD]) {
        let Some((parent, name)) = &self.link else { return };
        let head = [self.kind as u64, *parent as u64, self.mode, self.size, self.capacity];
        put_words(record, &[&head[..], self.times.as_flattened()].concat());
        record[NAME_AT] = name.len().try_into().expect("a name is at most MAX_NAME");
        record[NAME_AT + 1..][..name.len()].copy_from_slice(name);
    }

    /// Gives nothing for a free record.
    pub fn decode(record: &[u8; RECORD]) -> Result<Option<Self>, Malformed> {
        let words: [u64; WORDS] =
            std::array::from_fn(|index| u64::from_le_bytes(record.as_chunks().0[index]));
        let [kind, parent, mode, size, capacity, times @ ..] = words;
        let name = &record[NAME_AT + 1..][..usize::from(record[NAME_AT])];
        let parent = Id::try_from(parent).map_err(|_| Malformed)?;
        let (kind, is_sound) = match kind {
            0 => return if *record == [0; RECORD] { Ok(None) } else { Err(Malformed) },
            1 => (Kind::Folder, size == 0 && (is_name(name) || name.is_empty())),
            2 => (Kind::File, size <= LARGEST_FILE && is_name(name)),
            3 => (Kind::Asset, size <= capacity && capacity <= DATA_LEN as u64),
            _ => return Err(Malformed),
        };
        let times = std::array::from_fn(|index| times.as_chunks().0[index]);
        let link = Some((parent, name.to_vec()));
        let node = Self { kind, link, mode, size, capacity, times, holds: 0 };
        let mut again = [0; _];
        node.encode(&mut again);
        let is_sound = is_sound
            && (kind == Kind::Asset) == (parent == ASSETS)
            && mode <= PERMISSIONS
            && times.iter().all(|&[_, nanos]| nanos < NANOS_PER_SECOND);
        if is_sound && again == *record { Ok(Some(node)) } else { Err(Malformed) }
    }

    pub fn status(&self, id: Id) -> Status {
        Status {
            inode: inode(id),
            mode: u32::from(self.kind.code()) << 12 | (self.mode & 0o7777) as u32,
            // For a folder, one means that its subfolders are not counted.
            links: self.link.is_some().into(),
            size: self.size,
            block_size: 3 * BLOCK as u64,
            blocks: self.size.div_ceil(512),
            times: self.times,
            ..Status::default()
        }
    }
}

pub const fn inode(id: Id) -> u64 {
    id as u64 + 2
}

/// Whether a node of a folder can be called so.
pub fn is_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && !name.iter().any(|byte| matches!(byte, 0 | b'/'))
}
