//! What the host does to an enclave: creating, loading, sharing pages with it, and destroying it.

use core::sync::atomic::Ordering::Relaxed;

use ringfort_attest::{Enclave as Identity, Header, Measurer, Role};
use ringfort_calls::{Error, MAX_BATCH, PRIVATE, Registers, SHARED, ZEROS};
use ringfort_mmu::{PAGE_SIZE, Perm};

use super::space::{Span, permissions};
use super::{Enclave, Field, INDEX_BITS, Lease, Stage, to_bytes};
use crate::buffer::{Buffer, whole_page};
use crate::owners::Pages;
use crate::pool::Purse;
use crate::sv39::{Entry, Level, WORD};
use crate::{Frame, Hart, Monitor, Owner, Platform};

/// The pages of an empty enclave: its record and its root table.
const EMPTY_PAGES: u64 = 2;

/// Where the runtime starts, and then the program.
pub type Entries = [u64; 2];

impl<P: Platform> Hart<'_, P> {
    pub(crate) fn create(&self, limit: u64) -> Result<u64, Error> {
        self.make(limit, Stage::Loading)
    }

    pub(crate) fn open(&self) -> Result<u64, Error> {
        self.make(EMPTY_PAGES, Stage::Port)
    }

    #[inline(never)]
    fn make(&self, limit: u64, stage: Stage) -> Result<u64, Error> {
        if limit < EMPTY_PAGES {
            return Err(Error::OverLimit);
        }
        let lease = Lease::create(self.monitor, &self.platform)?;
        let enclave = Enclave::new(&lease, &self.platform);
        enclave.set(Field::Pages, EMPTY_PAGES);
        enclave.set(Field::Limit, limit);
        for part in [Field::RuntimeMeasurer, Field::ProgramMeasurer] {
            enclave.set_bytes(part, &Measurer::new().to_bytes());
        }
        enclave.advance(stage);
        Ok(lease.id())
    }
}

impl<'a> Lease<'a> {
    /// Makes a record and a root table.
    pub(super) fn create(monitor: &'a Monitor, platform: &impl Platform) -> Result<Self, Error> {
        let mut purse = Purse::reserve(monitor, EMPTY_PAGES)?;
        let serial = monitor.serial.fetch_add(1, Relaxed);
        // Callers know a server by its id, so none may ever come round again.
        (serial <= u64::MAX >> INDEX_BITS).then_some(()).ok_or(Error::OverLimit)?;
        let record = purse.spend(Owner::Record { serial, busy: true });
        let lease = Self { monitor, record, serial };
        let enclave = Enclave::new(&lease, platform);
        enclave.set(Field::Root, purse.spend(enclave.owner()).0);
        enclave.set(Field::Id, lease.id());
        enclave.queue().link(&enclave.queue());
        monitor.enclaves.fetch_add(1, Relaxed);
        Ok(lease)
    }
}

impl<P: Platform> Enclave<'_, P> {
    pub fn add(&self, address: u64, source: u64, perm: u64, program: bool) -> Result<(), Error> {
        self.require(Stage::Loading)?;
        let (span, perm) = (Span::new(address, 1, &PRIVATE)?, permissions(perm)?);
        let source = (source != ZEROS).then(|| Buffer::page(self.monitor, self.platform, source));
        let source = source.transpose()?;
        let mut purse = self.reserve(1 + self.tables_for(span)?, 0)?;
        let frame = purse.spend(self.owner());
        let part = if program { Field::ProgramMeasurer } else { Field::RuntimeMeasurer };
        let mut measurer = self.measurer(part);
        match source {
            // One read of each word serves the copy and the hash, so the host cannot split them.
            Some(source) => {
                let contents = to_bytes(|index| {
                    let word = source.get(index);
                    self.platform.store(frame.address() + index * WORD, word);
                    word
                });
                measurer.page(address, perm, &contents);
            }
            None => measurer.zero_page(address, perm),
        }
        self.set_bytes(part, &measurer.to_bytes());
        self.attach(&mut purse, address, Entry::user(frame, perm));
        if perm.contains(Perm::WRITE) {
            self.mark_writable(address);
        }
        Ok(())
    }

    pub fn finish(&self, entries: Entries, header: u64) -> Result<(), Error> {
        self.conclude(&self.identify(entries, header)?, entries, Stage::Runnable);
        Ok(())
    }

    /// What has been loaded, if its runtime is the one that was signed.
    pub(super) fn identify(&self, entries: Entries, header: u64) -> Result<Identity, Error> {
        self.require(Stage::Loading)?;
        let header: [u8; Header::LEN] = self.hosts_bytes(header)?;
        let measurement = self.measurer(Field::RuntimeMeasurer).finish(entries[0]);
        let runtime = Header::verify(&header, Role::Runtime)
            .and_then(|header| header.identify(measurement))
            .map_err(|_| Error::BadSignature)?;
        let program = self.measurer(Field::ProgramMeasurer).finish(entries[1]);
        Ok(Identity { runtime, program, owner: None })
    }

    /// Ends the loading.
    pub(super) fn conclude(&self, identity: &Identity, entries: Entries, stage: Stage) {
        self.set_bytes(Field::Identity, &identity.to_bytes());
        let mut registers = Registers::default();
        [registers.0[Registers::PC], registers.0[Registers::A0]] = entries;
        self.store(Field::Registers, &registers.0);
        self.advance(stage);
    }

    pub(super) fn hosts_bytes<const N: usize>(&self, address: u64) -> Result<[u8; N], Error> {
        let words =
            Buffer::list(self.monitor, self.platform, address, 1, (N as u64).div_ceil(WORD))?;
        Ok(to_bytes(|index| words.get(index)))
    }

    /// The page stays the host's, and counts as used, so it cannot turn secure under the enclave.
    pub fn share(&self, address: u64, page: u64) -> Result<(), Error> {
        self.require(Stage::Runnable)?;
        let tables = self.tables_for(Span::new(address, 1, &SHARED)?)?;
        let frame = whole_page(page)?;
        let (owners, pages) = (&self.monitor.owners, Pages { first: frame, count: 1 });
        owners.hold(pages, false)?;
        let mut purse = self.reserve(tables, 0).inspect_err(|_| owners.release(pages))?;
        self.attach(&mut purse, address, Entry::user(frame, Perm::RW));
        Ok(())
    }

    /// Frees a batch of pages, since machine mode holds off interrupts. Gives 1 if more remain.
    pub fn destroy(&self) -> Result<u64, Error> {
        if self.get(Field::Copies) > 0 {
            return Err(Error::HasCopies);
        }
        self.hang_up();
        if let Some(slot) = self.slots().find(|slot| slot.held().is_ok()) {
            return self.release(&slot).map(|_| 1);
        }
        let (mut purse, mut budget) = (Purse::empty(self.monitor), MAX_BATCH);
        if !self.empty(self.root(), Level::Root, &mut purse, &mut budget) || !self.leave_template()
        {
            return Ok(1);
        }
        purse.put(self.platform, self.root());
        let switchboard = self.monitor.switchboard.lock();
        self.monitor.owners.set(self.record, Owner::Moving);
        drop(switchboard);
        purse.put(self.platform, self.record);
        self.monitor.enclaves.fetch_sub(1, Relaxed);
        Ok(0)
    }

    /// Frees what hangs from `table`, and says whether the budget was enough.
    fn empty(&self, table: Frame, level: Level, purse: &mut Purse, budget: &mut u64) -> bool {
        for slot in (0..PAGE_SIZE / WORD).map(|index| table.address() + index * WORD) {
            let entry = self.entry(slot);
            if entry.is_empty() {
                continue;
            }
            let (frame, own) = (entry.frame(), self.owns(entry.frame()));
            let bare = level
                .below()
                .filter(|_| own)
                .is_none_or(|below| self.empty(frame, below, purse, budget));
            if !bare || *budget == 0 {
                return false;
            }
            *budget -= 1;
            self.platform.store(slot, 0);
            if own {
                purse.put(self.platform, frame);
                self.set(Field::Pages, self.get(Field::Pages) - 1);
            } else if let Some(Owner::Host { .. }) = self.monitor.owners.get(frame) {
                self.monitor.owners.release(entry.target(Level::Leaf));
            }
        }
        true
    }

    fn measurer(&self, part: Field) -> Measurer {
        Measurer::from_bytes(self.get_bytes(part))
    }
}
