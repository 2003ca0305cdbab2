//! An open file, and the order of writes and syncs that makes a crash harmless.

use core::ops::{DerefMut, Range};

use crate::cipher::Sealer;
use crate::contents::{CONTENTS_MEMORY, Contents};
use crate::header::{Commit, Header, SALT_AT, SLOTS_AT, STATE_AT, state};
use crate::tree::{NODE_MEMORY, Tree, offset_of};
use crate::{BLOCK, Cipher, Disk, Error, Fault, Key, Result, Root};

/// The sizes of the two pieces of trusted memory that a [`Vault`] works in.
pub const WORKSPACE: [usize; 2] = [NODE_MEMORY, CONTENTS_MEMORY];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Reading,
    /// The disk says [`state::WRITING`], and the free blocks are known.
    Writing,
    /// As that, with something to commit.
    Changed,
    /// It is not known what the disk has.
    Poisoned,
}

/// An encrypted file. No other may use its disk while this one writes. A copy of it, such as `fork`
/// makes, must not write or commit at all: it would repeat this one's nonces.
///
/// Changes last from the next [`Vault::commit`] on. After a [`Fault::is_tampering`] it must not be
/// used again.
pub struct Vault<D, M> {
    contents: Contents<D, M>,
    header: Header,
    stage: Stage,
}

impl<D: Disk, M: DerefMut<Target = [u8]>> Vault<D, M> {
    /// Opens a file, and writes nothing. If a root is given, the file must have it.
    ///
    /// # Errors
    /// The disk's, or what is wrong with the header.
    pub fn open(mut disk: D, mut memory: [M; 2], key: &Key, root: Option<Root>) -> Result<Self, D> {
        let (length, block) = (disk.length().map_err(Error::Disk)?, &mut memory[1][..BLOCK]);
        block.fill(0);
        let present = usize::try_from(length).map_or(BLOCK, |length| length.min(BLOCK));
        if !disk.read(0, &mut block[..present]).map_err(Error::Disk)? {
            return Err(Fault::Cut.into());
        }
        match Header::read(block, length, key) {
            Ok((header, sealer)) if root.is_none_or(|root| root == header.root()) => {
                Ok(Self::new(disk, memory, header, sealer, Stage::Reading))
            }
            Ok(_) => Err(Fault::WrongRoot.into()),
            Err(Fault::Empty) if root.is_some() => Err(Fault::WrongRoot.into()),
            Err(fault) => Err(fault.into()),
        }
    }

    /// Makes an empty file, on a disk that [`Self::open`] would find [`Fault::Empty`].
    ///
    /// # Errors
    /// The disk's.
    pub fn create(mut disk: D, mut memory: [M; 2], key: &Key, cipher: Cipher) -> Result<Self, D> {
        let (mut salt, block) = ([0; SALT_AT.end - SALT_AT.start], &mut memory[1][..BLOCK]);
        disk.random(&mut salt);
        let (header, sealer) = Header::create(block, key, cipher, &salt, nonce(&mut disk));
        disk.write(0, block).map_err(Error::Disk)?;
        let mut vault = Self::new(disk, memory, header, sealer, Stage::Writing);
        vault.sync()?;
        vault.set_state(state::WRITING)?;
        Ok(vault)
    }

    fn new(disk: D, [nodes, runs]: [M; 2], header: Header, sealer: Sealer, stage: Stage) -> Self {
        let Commit { size, blocks, top, .. } = header.commit;
        let tree = Tree::new(disk, sealer, nodes, top, size, blocks);
        Self { contents: Contents::new(tree, size, runs), header, stage }
    }

    /// The disk.
    pub fn disk(&mut self) -> &mut D {
        &mut self.contents.tree.disk
    }

    /// The size of the contents.
    pub fn size(&self) -> u64 {
        self.contents.size
    }

    /// The root of the latest commit.
    pub fn root(&self) -> Root {
        self.header.root()
    }

    /// Its cipher.
    pub fn cipher(&self) -> Cipher {
        self.contents.tree.sealer.cipher()
    }

    /// Whether its last writer closed it.
    pub fn was_closed(&self) -> bool {
        self.header.closed
    }

    /// Whether the next commit will have a new root.
    pub fn has_changes(&self) -> bool {
        self.stage == Stage::Changed
    }

    /// As `pread`.
    ///
    /// # Errors
    /// The disk's, or tampering. Then `to` may hold anything.
    pub fn read(&mut self, offset: u64, to: &mut [u8]) -> Result<usize, D> {
        self.check_health()?;
        self.contents.read(offset, to)
    }

    /// As `SEEK_DATA`: the first offset from `offset` on that is in no hole, or else the size.
    ///
    /// # Errors
    /// As for [`Self::read`].
    pub fn next_data(&mut self, offset: u64) -> Result<u64, D> {
        self.check_health()?;
        let (size, mut offset) = (self.size(), offset);
        while offset < size {
            match self.contents.tree.end_of_hole(offset / BLOCK as u64)? {
                Some(end) => offset = end * BLOCK as u64,
                None => break,
            }
        }
        Ok(offset.min(size))
    }

    /// As `pwrite`.
    ///
    /// # Errors
    /// As for [`Self::read`], and then nothing was written.
    pub fn write(&mut self, offset: u64, from: &[u8]) -> Result<usize, D> {
        self.begin()?;
        self.contents.write(offset, from).inspect_err(|error| self.heed(error))
    }

    /// As `ftruncate`.
    ///
    /// # Errors
    /// As for [`Self::read`].
    pub fn resize(&mut self, size: u64) -> Result<(), D> {
        if size == self.size() {
            return Ok(());
        }
        self.begin()?;
        if size > self.size() {
            return self.contents.grow(size).inspect_err(|error| self.heed(error));
        }
        self.contents.clear_tail(size)?;
        self.contents.cut(size).inspect_err(|_| self.stage = Stage::Poisoned)
    }

    /// As `FALLOC_FL_PUNCH_HOLE`: the bytes become zeros, and the size stays.
    ///
    /// # Errors
    /// As for [`Self::read`], and then any of them may be zeros.
    pub fn discard(&mut self, bytes: Range<u64>) -> Result<(), D> {
        let bytes = bytes.start..bytes.end.min(self.size());
        if bytes.is_empty() {
            return Ok(());
        }
        self.begin()?;
        self.contents.discard(bytes).inspect_err(|error| self.heed(error))
    }

    /// Makes every change so far survive a crash, all at once.
    ///
    /// # Errors
    /// As for [`Self::read`]. The file then has this commit or the one before.
    pub fn commit(&mut self) -> Result<(), D> {
        self.check_health()?;
        if self.stage != Stage::Changed {
            return Ok(());
        }
        self.contents.tree.flush()?;
        self.sync()?;

        let Contents { tree, size, .. } = &mut self.contents;
        let (sequence, blocks) =
            (self.header.commit.sequence + 1, tree.space.needed(&mut tree.disk));
        let commit = Commit { sequence, size: *size, blocks, top: tree.top };
        let (slot, other) = (commit.seal(&mut tree.sealer), 1 - self.header.newest);
        self.write_header(SLOTS_AT[other], &slot)?;
        self.sync()?;

        self.header = Header { closed: false, commit, slot, newest: other };
        let tree = &mut self.contents.tree;
        tree.space.commit(&mut tree.disk);
        self.stage = Stage::Writing;
        Ok(())
    }

    /// Commits, and leaves the file so that any change to its header or length is caught. It may
    /// be used again.
    ///
    /// # Errors
    /// As for [`Self::commit`].
    pub fn close(&mut self) -> Result<(), D> {
        self.commit()?;
        if self.stage == Stage::Writing {
            let Header { slot, newest, commit, .. } = self.header;
            self.write_header(SLOTS_AT[1 - newest], &slot)?;
            self.disk().truncate(offset_of(commit.blocks)).map_err(Error::Disk)?;
            self.sync()?;
            self.write_header(STATE_AT, &[state::CLOSED])?;
            (self.stage, self.header.closed) = (Stage::Reading, true);
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<(), D> {
        self.check_health()?;
        if self.stage == Stage::Reading {
            let tree = &mut self.contents.tree;
            tree.sealer.nonce = nonce(&mut tree.disk);
            tree.space.forget_all(&mut tree.disk);
            tree.walk(&mut |tree, _, entry| Ok(tree.space.keep(&mut tree.disk, entry.place)?))?;
            // This also syncs a commit that a killed writer left in the system's cache. The blocks
            // that it freed are about to be used.
            self.set_state(state::WRITING)?;
        }
        self.stage = Stage::Changed;
        Ok(())
    }

    fn set_state(&mut self, state: u8) -> Result<(), D> {
        self.write_header(STATE_AT, &[state])?;
        self.sync()
    }

    fn write_header(&mut self, offset: usize, bytes: &[u8]) -> Result<(), D> {
        let written = self.disk().write(offset as u64, bytes);
        written.map_err(Error::Disk).inspect_err(|_| self.stage = Stage::Poisoned)
    }

    /// After a failed sync Linux may drop the pages, and report the next sync a success.
    fn sync(&mut self) -> Result<(), D> {
        self.disk().sync().map_err(Error::Disk).inspect_err(|_| self.stage = Stage::Poisoned)
    }

    fn heed(&mut self, error: &Error<D::Error>) {
        if matches!(error, Error::File(Fault::Poisoned)) {
            self.stage = Stage::Poisoned;
        }
    }

    fn check_health(&self) -> Result<(), D> {
        if self.stage == Stage::Poisoned { Err(Fault::Poisoned.into()) } else { Ok(()) }
    }
}

fn nonce(disk: &mut impl Disk) -> u128 {
    let mut bytes = [0; 16];
    disk.random(&mut bytes);
    u128::from_le_bytes(bytes)
}
