//! The state that all harts share, and how it starts.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ringfort_attest::MonitorKeys;
use ringfort_calls::{Figure, VERSION};
use ringfort_mmu::PAGE_SIZE;
use spin::mutex::SpinMutex;

use crate::enclave::INDEX_BITS;
use crate::forest::Forest;
use crate::guard::Lockdown;
use crate::hardware::protections;
use crate::owners::Owners;
use crate::pool::Pool;
use crate::{Board, BootError, Frame, Owner, Platform};

/// The monitor of one machine.
pub struct Monitor<'a> {
    pub(crate) board: Board<'a>,
    pub(crate) owners: Owners<'a>,
    pub(crate) pool: Pool,
    pub(crate) forest: Forest<'a>,
    pub(crate) lockdown: Lockdown,
    pub(crate) keys: MonitorKeys,
    /// The lock of calls between enclaves. Its holder takes no other.
    pub(crate) switchboard: SpinMutex<()>,
    pub(crate) serial: AtomicU64,
    pub(crate) enclaves: AtomicU64,
}

impl<'a> Monitor<'a> {
    /// Takes charge of a machine on which the host has not run yet. `metadata` has a word for each
    /// page of RAM, and lies in the monitor's own memory. With [`Hardware`](crate::Hardware), it
    /// has another for each subtree, and [`Board::plant`] must have come first.
    ///
    /// RAM survives a reset, so the caller must have wiped whatever an earlier boot left in it.
    ///
    /// # Errors
    /// If the board cannot be guarded.
    pub fn boot<P: Platform>(
        platform: &P,
        board: Board<'a>,
        metadata: &'a [AtomicU64],
        keys: MonitorKeys,
    ) -> Result<Self, BootError> {
        if P::GUARDED && board.hypervisor && !platform.is_nested() {
            return Err(BootError::Hypervisor);
        }
        board.check(platform.is_nested())?;
        let pages = (board.ram.end - board.ram.start) / PAGE_SIZE;
        let subtrees = platform.hardware().map_or(0, |_| board.subtrees().count());
        if pages + subtrees as u64 != metadata.len() as u64 || pages > 1 << INDEX_BITS {
            return Err(BootError::Metadata);
        }
        let (subtrees, metadata) = metadata.split_at(subtrees);
        let owners = Owners { first: Frame::containing(board.ram.start), words: metadata };
        let frames =
            |range: &Range<u64>| (range.start / PAGE_SIZE..range.end / PAGE_SIZE).map(Frame);
        frames(&board.ram).for_each(|frame| owners.set(frame, Owner::Host { uses: 0 }));
        board.monitor.iter().flat_map(frames).for_each(|frame| owners.set(frame, Owner::Monitor));
        for frame in frames(&board.area()) {
            owners.set(frame, Owner::TableArea);
            // Under an emulator, a page that is never written costs the real machine no memory.
            if !is_zero(platform, frame) {
                platform.wipe(frame);
            }
        }
        if platform.is_nested() {
            board.build_gstage(platform);
            let fixed = board.monitor.iter().flat_map(frames).chain(frames(&board.area()));
            fixed.filter(|_| P::GUARDED).for_each(|frame| board.hide(platform, frame));
        }
        Ok(Self {
            forest: Forest::new(&board, subtrees),
            board,
            owners,
            pool: Pool::default(),
            lockdown: Lockdown::default(),
            keys: keys.claiming(protections(platform)),
            switchboard: SpinMutex::new(()),
            serial: AtomicU64::new(1),
            enclaves: AtomicU64::new(0),
        })
    }

    /// The owner of a page at this moment, or `None` outside RAM.
    pub fn owner(&self, frame: Frame) -> Option<Owner> {
        self.owners.get(frame)
    }

    /// What the host's `Query` gives.
    pub fn figure(&self, figure: Figure) -> u64 {
        let Board { monitor: [code, metadata], tables, .. } = &self.board;
        match figure {
            Figure::Version => VERSION,
            Figure::FixedBytes => {
                [code, metadata, &self.board.area()].iter().map(|it| it.end - it.start).sum()
            }
            Figure::SecurePages => self.pool.donated(),
            Figure::FreePages => self.pool.free(),
            Figure::Enclaves => self.enclaves.load(Relaxed),
            Figure::LeafTables => tables[0],
            Figure::MiddleTables => tables[1],
            Figure::RootTables => tables[2],
            Figure::TablesEnd => tables[3],
        }
    }
}

fn is_zero(platform: &impl Platform, frame: Frame) -> bool {
    let mut words = [0; 16];
    (frame.address()..frame.address() + PAGE_SIZE).step_by(size_of_val(&words)).all(|address| {
        platform.load_all(address, &mut words);
        words.iter().fold(0, |bits, word| bits | word) == 0
    })
}
