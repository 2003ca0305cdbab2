//! A store's file on the host: a label that says which key opens it, and then an encrypted file.
//!
//! Nothing is ever written under a key that older software could derive. Before the first change
//! after an upgrade, the contents are copied under the current key, and the copy takes the name.

use std::ops::Range;

use ringfort_requests::Errno;
use ringfort_requests::storage::{Failure, Refusal};
use ringfort_vault::{BLOCK, Cipher, Disk, Error, Fault, Key, Root, WORKSPACE};

use crate::keys::{Keys, Sealing, StoreName, Versions, derive};
use crate::{Result, World, require};

const MAGIC: [u8; 8] = *b"RFORTSTO";
const FORMAT: u16 = 1;
/// The part of the label that is not zeros. The key is derived from it, which authenticates it.
const HEAD: usize = 12;
const LABEL: u64 = BLOCK as u64;

type Vault<W> = ringfort_vault::Vault<Labelled<<W as World>::File>, Vec<u8>>;

/// A sparse array of bytes, which changes from one commit to the next at once.
pub struct Volume<W: World> {
    world: W,
    name: StoreName,
    vault: Vault<W>,
    /// Those of the vault's key.
    versions: Versions,
    current: Sealing,
    /// Whether the vault has its name yet.
    is_published: bool,
    /// Once the host has been caught, nothing more is read or written.
    refusal: Option<Refusal>,
}

/// The versions in a store's label, if it has a sound one.
pub fn versions(world: &impl World, name: StoreName) -> Option<Versions> {
    read_label(&mut world.open(&file_name(name)).ok()??).ok()
}

impl<W: World> Volume<W> {
    /// Opens the store and writes nothing, or begins one if there is none and no root is pinned.
    pub fn open(world: W, name: StoreName, keys: &Keys, root: Option<Root>) -> Result<Self> {
        let Keys { stored, current } = *keys;
        let (vault, versions, is_published) = if let Some(mut file) =
            world.open(&file_name(name))?
        {
            let versions = read_label(&mut file)?;
            let fits = |key: &Sealing| key.versions == versions && current.versions.reach(versions);
            let sealing = [current, stored].into_iter().find(fits).ok_or(Refusal::Newer)?;
            let vault = Vault::<W>::open(Labelled(file), workspace(), &key(&sealing), root);
            (vault.map_err(failure)?, versions, true)
        } else {
            require(root.is_none(), Refusal::RolledBack)?;
            (draft(&world, name, &current)?, current.versions, false)
        };
        Ok(Self { world, name, vault, versions, current, is_published, refusal: None })
    }

    pub const fn world(&self) -> &W {
        &self.world
    }

    pub const fn is_published(&self) -> bool {
        self.is_published
    }

    /// Whether a caller has the key that this was opened with.
    pub fn admits(&self, keys: &Keys) -> bool {
        self.current.is_same(&keys.current)
    }

    /// That of the latest commit.
    pub fn root(&self) -> Root {
        self.vault.root()
    }

    pub fn has_changes(&self) -> bool {
        self.vault.has_changes()
    }

    /// Fails if the host has been caught.
    pub fn check(&self) -> Result<()> {
        self.refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    /// Whether the block at `offset` takes no room.
    pub fn is_hole(&mut self, offset: u64) -> Result<bool> {
        self.attempt(|vault| Ok(offset >= vault.size() || vault.next_data(offset)? != offset))
    }

    /// What was never written is zeros.
    pub fn read(&mut self, offset: u64, to: &mut [u8]) -> Result<()> {
        self.attempt(|vault| vault.read(offset, to)).map(|count| to[count..].fill(0))
    }

    /// Gives a short count if the disk fills up.
    pub fn write(&mut self, offset: u64, from: &[u8]) -> Result<usize> {
        self.renew()?;
        self.attempt(|vault| vault.write(offset, from))
    }

    pub fn discard(&mut self, bytes: Range<u64>) -> Result<()> {
        self.renew()?;
        self.attempt(|vault| vault.discard(bytes))
    }

    pub fn commit(&mut self) -> Result<()> {
        self.attempt(Vault::<W>::commit)?;
        if !self.is_published {
            self.world.rename(&draft_name(self.name), &file_name(self.name))?;
            self.is_published = true;
        }
        Ok(())
    }

    /// Follows a commit, and gives the free room at the file's end back to the host.
    pub fn close(&mut self) -> Result<()> {
        self.attempt(Vault::<W>::close)
    }

    /// Moves to a copy under the current key, which the next commit publishes.
    fn renew(&mut self) -> Result<()> {
        if self.versions != self.current.versions {
            self.check()?;
            let mut copy = draft(&self.world, self.name, &self.current)?;
            let (mut offset, mut block) = (0, [0; BLOCK]);
            loop {
                offset = self.attempt(|vault| vault.next_data(offset))?;
                let count = self.attempt(|vault| vault.read(offset, &mut block))?;
                if count == 0 {
                    break;
                }
                offset += copy.write(offset, &block[..count]).map_err(failure)? as u64;
            }
            (self.vault, self.versions, self.is_published) = (copy, self.current.versions, false);
        }
        Ok(())
    }

    fn attempt<T>(
        &mut self,
        act: impl FnOnce(&mut Vault<W>) -> Result<T, Error<Errno>>,
    ) -> Result<T> {
        self.check()?;
        act(&mut self.vault).map_err(failure).inspect_err(|failure| {
            if let Failure::Refused(refusal) = *failure {
                self.refusal = Some(refusal);
            }
        })
    }
}

/// The name of a store's file.
pub fn file_name(name: StoreName) -> String {
    format!("{name}.store")
}

fn draft_name(name: StoreName) -> String {
    format!("{name}.draft")
}

fn workspace() -> [Vec<u8>; 2] {
    WORKSPACE.map(|size| vec![0; size])
}

/// An empty volume under the draft's name. Without AES in hardware, ring's takes constant time.
fn draft<W: World>(world: &W, name: StoreName, sealing: &Sealing) -> Result<Vault<W>> {
    let mut file = world.create(&draft_name(name))?;
    file.write(0, &label(sealing.versions))?;
    Vault::<W>::create(Labelled(file), workspace(), &key(sealing), Cipher::AesGcm).map_err(failure)
}

fn label(versions: Versions) -> [u8; BLOCK] {
    let mut label = [0; _];
    label[..HEAD].copy_from_slice(&[&MAGIC[..], &FORMAT.to_le_bytes(), &versions.0].concat());
    label
}

fn read_label(file: &mut impl Disk<Error = Errno>) -> Result<Versions> {
    let mut found = [0; BLOCK];
    require(file.read(0, &mut found)? && found.starts_with(&MAGIC), Refusal::Altered)?;
    require(u16::from_le_bytes([found[8], found[9]]) <= FORMAT, Refusal::Newer)?;
    let versions = Versions([found[10], found[11]]);
    require(found == label(versions), Refusal::Altered).map(|()| versions)
}

fn key(sealing: &Sealing) -> Key {
    let derived = derive(&sealing.secret, &label(sealing.versions)[..HEAD]);
    Key::new(&derived).expect("a key may have 32 bytes")
}

fn failure(error: Error<Errno>) -> Failure {
    match error {
        Error::Disk(errno) => errno.into(),
        Error::File(Fault::Poisoned) => Errno::IO.into(),
        Error::File(Fault::TooLarge) => Errno::NOSPC.into(),
        Error::File(Fault::WrongRoot) => Refusal::RolledBack.into(),
        Error::File(Fault::Newer(_) | Fault::UnknownCipher(_)) => Refusal::Newer.into(),
        // A file gets its name only when it is whole, and only its own program knows that name.
        Error::File(_) => Refusal::Altered.into(),
    }
}

/// All of a file but its label.
struct Labelled<D>(D);

impl<D: Disk> Disk for Labelled<D> {
    type Error = D::Error;

    fn length(&mut self) -> Result<u64, D::Error> {
        Ok(self.0.length()?.saturating_sub(LABEL))
    }

    fn read(&mut self, offset: u64, to: &mut [u8]) -> Result<bool, D::Error> {
        self.0.read(LABEL + offset, to)
    }

    fn write(&mut self, offset: u64, from: &[u8]) -> Result<(), D::Error> {
        self.0.write(LABEL + offset, from)
    }

    fn truncate(&mut self, length: u64) -> Result<(), D::Error> {
        self.0.truncate(LABEL + length)
    }

    fn sync(&mut self) -> Result<(), D::Error> {
        self.0.sync()
    }

    fn random(&mut self, bytes: &mut [u8]) {
        self.0.random(bytes);
    }

    fn notes(&mut self, size: usize) -> &mut [u8] {
        self.0.notes(size)
    }
}
