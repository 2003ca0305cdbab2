//! What an enclave does to its own mappings. Each call checks its whole range before it acts.
//!
//! A change gives the number of pages that the pool is short of, which is zero if it was made.

use ringfort_calls::{Error, PRIVATE};
use ringfort_mmu::Perm;

use super::space::{Span, permissions};
use super::{Enclave, Field};
use crate::Platform;
use crate::pool::Purse;
use crate::sv39::Entry;

impl<P: Platform> Enclave<'_, P> {
    pub(super) fn map(&self, address: u64, pages: u64, perm: u64) -> Result<u64, Error> {
        let (span, perm) = (Span::new(address, pages, &PRIVATE)?, permissions(perm)?);
        let (needed, copies) = (span.pages + self.tables_for(span)?, self.borrowed_tables(span));
        let mut purse = match self.reserve(needed, copies) {
            Err(Error::NoMemory) => return Ok(self.shortfall(needed + copies)),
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

    pub(super) fn unmap(&self, address: u64, pages: u64) -> Result<u64, Error> {
        self.rewrite(Span::new(address, pages, &PRIVATE)?, unpinned, |_| Entry(0))
    }

    pub(super) fn protect(&self, address: u64, pages: u64, perm: u64) -> Result<u64, Error> {
        let (perm, span) = (permissions(perm)?, Span::new(address, pages, &PRIVATE)?);
        self.rewrite(span, unpinned, |leaf| Entry::user(leaf.frame(), perm))
    }

    /// A private address has no page but the enclave's or its template's, so only `perm` can differ.
    pub(super) fn verify(&self, address: u64, pages: u64, perm: u64) -> Result<(), Error> {
        let (perm, span) = (permissions(perm)?, Span::new(address, pages, &PRIVATE)?);
        span.addresses().try_for_each(|address| exactly(perm, self.leaf(address)?.1))
    }

    pub(super) fn pin(&self, address: u64, pages: u64, perm: u64) -> Result<u64, Error> {
        let (perm, span) = (permissions(perm)?, Span::new(address, pages, &PRIVATE)?);
        self.rewrite(span, |leaf| exactly(perm, leaf), Entry::pinned)
    }

    /// Changes each leaf of `span`, if all are mapped and pass `check`. A leaf that stays as it was
    /// leaves its tables shared.
    fn rewrite(
        &self,
        span: Span,
        check: impl Fn(Entry) -> Result<(), Error>,
        change: impl Fn(Entry) -> Entry,
    ) -> Result<u64, Error> {
        let needs_copy = |new: Entry| {
            (new.perm().contains(Perm::WRITE) || new.is_pinned()) && !self.owns(new.frame())
        };
        let (mut copies, mut changes) = (0, false);
        for address in span.addresses() {
            let (_, old) = self.leaf(address)?;
            check(old)?;
            copies += u64::from(needs_copy(change(old)));
            changes |= change(old) != old;
        }
        if !changes {
            return Ok(0);
        }
        copies += self.borrowed_tables(span);
        let Ok(mut purse) = Purse::reserve(self.monitor, copies) else {
            return Ok(self.shortfall(copies));
        };
        for address in span.addresses() {
            let (_, old) = self.leaf(address)?;
            let mut new = change(old);
            if needs_copy(new) {
                new = new.with_frame(self.duplicate(&mut purse, old.frame()));
            }
            if new != old {
                self.attach(&mut purse, address, new);
            }
            if new.is_empty() {
                self.set(Field::Pages, self.get(Field::Pages) - 1);
                if self.owns(old.frame()) {
                    purse.put(self.platform, old.frame());
                }
            }
        }
        self.platform.flush();
        Ok(0)
    }

    pub(super) fn shortfall(&self, needed: u64) -> u64 {
        needed.saturating_sub(self.monitor.pool.free()).max(1)
    }
}

fn unpinned(leaf: Entry) -> Result<(), Error> {
    if leaf.is_pinned() { Err(Error::Pinned) } else { Ok(()) }
}

fn exactly(perm: Perm, leaf: Entry) -> Result<(), Error> {
    if leaf.perm() == perm { Ok(()) } else { Err(Error::Mismatch) }
}
