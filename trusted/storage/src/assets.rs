//! The assets of the PSA Certified Secure Storage API. `psa/storage_common.h` turns each error
//! number into the status that the specification gives.
//!
//! An asset is a node that no path reaches. A new value goes to a new node, which then takes the
//! old one's name, so a failure leaves one or the other.

use ringfort_requests::Errno;

use crate::node::{ASSETS, Id, Kind};
use crate::store::Store;
use crate::{Data, Result, World, part, put_words, require};

const WRITE_ONCE: u64 = 1;
/// That, and the two that waive a protection. They are remembered, and waive nothing.
const FLAGS: u64 = 7;

/// Protected storage and internal trusted storage.
const SPACES: u64 = 2;

/// An asset's space, and then its identifier.
#[derive(Clone, Copy)]
pub struct Asset([u8; 9]);

impl Asset {
    pub fn new(space: u64, uid: u64) -> Result<Self> {
        require(space < SPACES && uid != 0, Errno::INVAL)?;
        let mut name = [space.to_le_bytes()[0]; _];
        name[1..].copy_from_slice(&uid.to_le_bytes());
        Ok(Self(name))
    }
}

impl<W: World> Store<W> {
    pub fn set_asset(&mut self, asset: Asset, flags: u64, value: &mut [u8]) -> Result {
        require(flags & !FLAGS == 0, Errno::OPNOTSUPP)?;
        if self.asset(asset).is_ok() {
            self.changeable(asset)?;
        }
        self.replace(asset, flags, value.len() as u64, value)
    }

    pub fn create_asset(&mut self, asset: Asset, flags: u64, capacity: u64) -> Result {
        require(flags & !(FLAGS - WRITE_ONCE) == 0, Errno::OPNOTSUPP)?;
        require(self.asset(asset).is_err(), Errno::EXIST)?;
        require(capacity <= size_of::<Data>() as u64, Errno::NOSPC)?;
        self.replace(asset, flags, capacity, &mut [])
    }

    /// Overwrites or extends the value, and leaves no gap.
    pub fn patch_asset(&mut self, asset: Asset, offset: u64, patch: &[u8]) -> Result {
        let id = self.changeable(asset)?;
        let (node, end) = (self.node(id).clone(), offset.saturating_add(patch.len() as u64));
        require(offset <= node.size && end <= node.capacity, Errno::INVAL)?;
        if patch.is_empty() {
            return Ok(0);
        }
        let mut value: Data = [0; _];
        self.read(id, 0, &mut value)?;
        let patched = part(&mut value, end)?;
        let start = patched.len() - patch.len();
        patched[start..].copy_from_slice(patch);
        self.replace(asset, node.mode, node.capacity, part(&mut value, end.max(node.size))?)
    }

    pub fn get_asset(&mut self, asset: Asset, offset: u64, to: &mut [u8]) -> Result {
        let id = self.asset(asset)?;
        require(offset <= self.node(id).size, Errno::INVAL)?;
        self.read(id, offset, to)
    }

    /// Gives a `struct psa_storage_info_t`.
    pub fn describe_asset(&self, asset: Asset, to: &mut [u8]) -> Result {
        let node = self.node(self.asset(asset)?);
        Ok(put_words(to, &[node.capacity, node.size, node.mode]))
    }

    pub fn remove_asset(&mut self, asset: Asset) -> Result {
        self.unlink(self.changeable(asset)?);
        self.commit().map(|()| 0)
    }

    fn asset(&self, asset: Asset) -> Result<Id> {
        self.lookup(ASSETS, &asset.0).ok_or(Errno::NOENT.into())
    }

    fn changeable(&self, asset: Asset) -> Result<Id> {
        let id = self.asset(asset)?;
        require(self.node(id).mode & WRITE_ONCE == 0, Errno::PERM).map(|()| id)
    }

    fn replace(&mut self, asset: Asset, flags: u64, capacity: u64, value: &mut [u8]) -> Result {
        let (id, len) = (self.add(Kind::Asset, flags)?, value.len() as u64);
        self.edit(id).capacity = capacity;
        let written =
            self.write(id, 0, value).and_then(|count| require(count == len, Errno::NOSPC));
        written.inspect_err(|_| self.unlink(id))?;
        self.link(id, (ASSETS, asset.0.into()));
        self.commit().map(|()| 0)
    }
}
