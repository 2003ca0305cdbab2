//! The tree engine, the walker check and the cache's locks, as the monitor drives them.
//!
//! A platform without them says so by a constant, and then none of this is compiled into its image.

use ringfort_attest::Protections;
use ringfort_calls::{Error, SHARED};

use crate::buffer::whole_page;
use crate::{Frame, Hart, Platform, World};

/// With [`Hardware`], machine mode's accesses are protected unless their address has this bit.
pub const PLAIN: u64 = 1 << 63;

/// The three blocks of `hw/rtl`, and the eviction that a core must add to them, from one hart.
///
/// The monitor makes only requests that are in order, so the engine refuses one only if it has
/// caught tampering or used up its stamps. The method must then stop the machine, as must a
/// protected access that fails. The walker must read the table area, and an enclave's tables, with
/// protection.
pub trait Hardware {
    /// Starts an empty forest, with its root tree from `meta_zone` on.
    fn initialise(&self, meta_zone: Frame);

    /// Starts the subtree of this number, with its nodes and tags from `room` on.
    fn allocate(&self, subtree: u64, room: Frame);

    /// Ends it.
    fn revoke(&self, subtree: u64);

    /// Makes a page read as zeros with protection, and leaves its plain contents.
    fn clear(&self, frame: Frame);

    /// Writes back and drops a page's lines, both plain and protected, from every cache.
    fn evict(&self, frame: Frame);

    /// Writes this hart's mode register, and the virtual address and the size of its hole.
    fn set_mode(&self, world: World, hole_start: u64, hole_size: u64);

    /// Has this hart's walker check `world` against the bounds of the table area, or not at all.
    fn set_walker(&self, world: World, tables: Option<[u64; 4]>);

    /// Reserves emptied ways of the cache for this hart, which has none. False if too few are free.
    fn lock(&self, ways: u64) -> bool;

    /// Empties this hart's ways, if it has any, and shares them again.
    fn unlock(&self);
}

/// What to add to an address of the host's memory.
#[inline]
pub fn plain(platform: &impl Platform) -> u64 {
    platform.hardware().map_or(0, |_| PLAIN)
}

/// What reports claim. The walker knows only Sv39, so it does not check a nested host.
pub fn protections(platform: &impl Platform) -> Protections {
    let mut present = platform.hardware().map_or(Protections::empty(), |_| Protections::all());
    present.set(Protections::WALKER_CHECK, platform.hardware().is_some() && !platform.is_nested());
    present
}

impl<P: Platform> Hart<'_, P> {
    /// Sets this hart's registers for `world`, and leaves the host no locked way. An enclave's hole
    /// has only the host's pages. The host's is where it reads the table area, which is protected.
    /// A flush must follow, since a TLB keeps what the walker once allowed.
    #[inline]
    pub(crate) fn configure(&self, world: World) {
        let Some(hardware) = self.platform.hardware() else { return };
        let tables = self.monitor.board.tables;
        if world == World::Enclave {
            hardware.set_mode(world, SHARED.start, SHARED.end - SHARED.start);
        } else {
            let (start, size) = self.view.map_or((0, 0), |start| (start, tables[3] - tables[0]));
            hardware.set_mode(world, start, size);
            hardware.unlock();
        }
        hardware.set_walker(world, self.satp.map(|_| tables));
    }

    /// Wherever the hole is, the host reaches only its own pages and the table area through it.
    pub(crate) fn view(&mut self, address: u64) -> Result<(), Error> {
        self.platform.hardware().ok_or(Error::Absent)?;
        self.view = Some(whole_page(address)?.address());
        self.configure(World::Host);
        self.platform.flush();
        Ok(())
    }
}
