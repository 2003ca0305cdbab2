//! The state that all harts share, and how it starts.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};

use ringfort_attest::MonitorKeys;
use ringfort_base::PAGE_SIZE;
use ringfort_calls::{Figure, VERSION};

use crate::guard::Lockdown;
use crate::owners::Owners;
use crate::pool::Pool;
use crate::{Board, BootError, Frame, Owner, Platform};

/// The monitor of one machine.
pub struct Monitor<'a> {
    pub(crate) board: Board<'a>,
    pub(crate) owners: Owners<'a>,
    pub(crate) pool: Pool,
    pub(crate) lockdown: Lockdown,
    pub(crate) keys: MonitorKeys,
    pub(crate) serial: AtomicU32,
    pub(crate) enclaves: AtomicU64,
}

impl<'a> Monitor<'a> {
    /// Takes charge of a machine on which the host has not run yet. `metadata` has a word for each
    /// page of RAM, and lies in the monitor's own memory.
    ///
    /// RAM survives a reset, and no record of which pages were secure can be trusted to. So every
    /// page is wiped that is neither the monitor's nor freshly loaded.
    ///
    /// # Errors
    /// If the board cannot be guarded.
    pub fn boot<P: Platform>(
        platform: &P,
        board: Board<'a>,
        metadata: &'a [AtomicU64],
        keys: MonitorKeys,
    ) -> Result<Self, BootError> {
        if P::GUARDED && board.hypervisor {
            return Err(BootError::Hypervisor);
        }
        board.check()?;
        // An enclave's id has 32 bits for its record's page.
        let pages = u32::try_from(metadata.len()).map(u64::from);
        if pages != Ok((board.ram.end - board.ram.start) / PAGE_SIZE) {
            return Err(BootError::Metadata);
        }
        let owners = Owners { first: Frame::containing(board.ram.start), words: metadata };
        for frame in (owners.first.0..board.ram.end / PAGE_SIZE).map(Frame) {
            let address = frame.address();
            let owner = if board.monitor.contains(&address) {
                Owner::Monitor
            } else if board.area().contains(&address) {
                Owner::TableArea
            } else {
                Owner::Host { uses: 0 }
            };
            let loaded = board.loaded.iter().any(|range| range.contains(&address));
            if owner == Owner::TableArea || P::GUARDED && owner != Owner::Monitor && !loaded {
                platform.wipe(frame);
            }
            owners.set(frame, owner);
        }
        Ok(Self {
            board,
            owners,
            pool: Pool::default(),
            lockdown: Lockdown::default(),
            keys,
            serial: AtomicU32::new(1),
            enclaves: AtomicU64::new(0),
        })
    }

    /// The owner of a page at this moment, or `None` outside RAM.
    pub fn owner(&self, frame: Frame) -> Option<Owner> {
        self.owners.get(frame)
    }

    /// What the host's `Query` gives.
    pub fn figure(&self, figure: Figure) -> u64 {
        let (own, area) = (&self.board.monitor, self.board.area());
        match figure {
            Figure::Version => VERSION,
            Figure::FixedBytes => (own.end - own.start) + (area.end - area.start),
            Figure::SecurePages => self.pool.donated(),
            Figure::FreePages => self.pool.free(),
            Figure::Enclaves => self.enclaves.load(Relaxed),
        }
    }
}
