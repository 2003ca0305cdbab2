//! What an enclave does to its own mappings. Each call checks its whole range before it acts.

use ringfort_calls::{Error, PRIVATE};

use super::space::{Span, permissions};
use super::{Enclave, Field};
use crate::Platform;
use crate::pool::Purse;
use crate::sv39::Entry;

impl<P: Platform> Enclave<'_, P> {
    /// Gives the number of pages that the pool is short of, which is zero if it has mapped them.
    pub(super) fn map(&self, address: u64, pages: u64, perm: u64) -> Result<u64, Error> {
        let (span, perm) = (Span::new(address, pages, &PRIVATE)?, permissions(perm)?);
        let needed = span.pages + self.tables_for(span)?;
        let mut purse = match self.reserve(needed) {
            Err(Error::NoMemory) => {
                return Ok(needed.saturating_sub(self.monitor.pool.free()).max(1));
            }
            reserved => reserved?,
        };
        for address in span.addresses() {
            let leaf = Entry::user(purse.spend(self.owner()), perm);
            self.attach(&mut purse, address, leaf);
        }
        // A TLB may remember that an entry was invalid.
        self.platform.flush();
        Ok(0)
    }

    pub(super) fn unmap(&self, address: u64, pages: u64) -> Result<(), Error> {
        let span = self.checked(address, pages, unpinned)?;
        let mut purse = Purse::empty(self.monitor);
        self.rewrite(span, |leaf| {
            purse.put(self.platform, leaf.frame());
            Entry(0)
        })?;
        self.set(Field::Pages, self.get(Field::Pages) - span.pages);
        Ok(())
    }

    pub(super) fn protect(&self, address: u64, pages: u64, perm: u64) -> Result<(), Error> {
        let perm = permissions(perm)?;
        let span = self.checked(address, pages, unpinned)?;
        self.rewrite(span, |leaf| Entry::user(leaf.frame(), perm))
    }

    pub(super) fn verify(&self, address: u64, pages: u64, perm: u64) -> Result<Span, Error> {
        let perm = permissions(perm)?;
        self.checked(address, pages, |leaf| {
            let own = self.monitor.owners.get(leaf.frame()) == Some(self.owner());
            (own && leaf.perm() == perm).then_some(()).ok_or(Error::Mismatch)
        })
    }

    pub(super) fn pin(&self, address: u64, pages: u64, perm: u64) -> Result<(), Error> {
        self.rewrite(self.verify(address, pages, perm)?, Entry::pinned)
    }

    /// These pages, if each is mapped and passes `check`.
    fn checked(
        &self,
        address: u64,
        pages: u64,
        check: impl Fn(Entry) -> Result<(), Error>,
    ) -> Result<Span, Error> {
        let span = Span::new(address, pages, &PRIVATE)?;
        span.addresses().try_for_each(|address| check(self.leaf(address)?.1))?;
        Ok(span)
    }

    fn rewrite(&self, span: Span, mut change: impl FnMut(Entry) -> Entry) -> Result<(), Error> {
        for address in span.addresses() {
            let (slot, leaf) = self.leaf(address)?;
            self.platform.store(slot, change(leaf).0);
        }
        self.platform.flush();
        Ok(())
    }
}

fn unpinned(leaf: Entry) -> Result<(), Error> {
    if leaf.is_pinned() { Err(Error::Pinned) } else { Ok(()) }
}
