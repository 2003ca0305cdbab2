//! Secure memory: scattered pages that the host has donated.
//!
//! A page is wiped on its way into the pool, whoever had it, so whoever takes it finds zeros. The
//! list runs through the owners' words, and its lock covers neither a wipe nor a shootdown.

use core::iter::{from_fn, successors};

use ringfort_calls::Error;
use spin::mutex::SpinMutex;

use crate::buffer::{Buffer, whole_page};
use crate::forest::conceal;
use crate::owners::Owners;
use crate::{Frame, Hardware, Hart, Monitor, Owner, Platform};

/// A stack of pages, linked through their owners' words.
#[derive(Default)]
pub struct Chain {
    /// The top and the bottom.
    ends: Option<(Frame, Frame)>,
    len: u64,
}

impl Chain {
    pub fn push(&mut self, owners: &Owners, frame: Frame) {
        let (next, bottom) = self.ends.unwrap_or((frame, frame));
        owners.set(frame, Owner::Free { next });
        *self = Self { ends: Some((frame, bottom)), len: self.len + 1 };
    }

    pub fn pop(&mut self, owners: &Owners, owner: Owner) -> Option<Frame> {
        let (top, bottom) = self.ends?;
        let next = below(owners, top).expect("a chain holds only free pages");
        owners.set(top, owner);
        *self = Self { ends: (top != bottom).then_some((next, bottom)), len: self.len - 1 };
        Some(top)
    }
}

fn below(owners: &Owners, frame: Frame) -> Option<Frame> {
    let Owner::Free { next } = owners.get(frame)? else { return None };
    Some(next)
}

#[derive(Default)]
pub struct Pool(SpinMutex<Stock>);

#[derive(Default)]
struct Stock {
    free: Chain,
    /// All secure pages, free or not, and those of rooms.
    donated: u64,
}

impl Pool {
    pub fn free(&self) -> u64 {
        self.0.lock().free.len
    }

    pub fn donated(&self) -> u64 {
        self.0.lock().donated
    }

    /// Takes a free page that is to go back to the host.
    fn withdraw(&self, owners: &Owners) -> Option<Frame> {
        let mut stock = self.0.lock();
        stock.free.pop(owners, Owner::Moving).inspect(|_| stock.donated -= 1)
    }

    /// Stops counting pages that have gone back to the host from outside the pool.
    pub fn forget(&self, count: u64) {
        self.0.lock().donated -= count;
    }
}

/// Wiped pages that one call holds. Those that it does not use go to the pool, in one step.
pub struct Purse<'a> {
    monitor: &'a Monitor<'a>,
    pages: Chain,
}

impl<'a> Purse<'a> {
    pub fn empty(monitor: &'a Monitor) -> Self {
        Self { monitor, pages: Chain::default() }
    }

    /// Takes `count` pages from the pool, or none.
    pub fn reserve(monitor: &'a Monitor, count: u64) -> Result<Self, Error> {
        let mut stock = monitor.pool.0.lock();
        if stock.free.len < count {
            return Err(Error::NoMemory);
        }
        let mut purse = Self::empty(monitor);
        for frame in (0..count).map_while(|_| stock.free.pop(&monitor.owners, Owner::Moving)) {
            purse.pages.push(&monitor.owners, frame);
        }
        Ok(purse)
    }

    pub fn spend(&mut self, owner: Owner) -> Frame {
        self.pages.pop(&self.monitor.owners, owner).expect("a call reserves what it spends")
    }

    /// Wipes and takes a page. No table or TLB may map it by the time the purse is dropped.
    pub fn put(&mut self, platform: &impl Platform, frame: Frame) {
        platform.wipe(frame);
        self.pages.push(&self.monitor.owners, frame);
    }
}

impl Drop for Purse<'_> {
    fn drop(&mut self) {
        let Some((top, bottom)) = self.pages.ends else { return };
        let free = &mut self.monitor.pool.0.lock().free;
        let (next, last) = free.ends.unwrap_or((bottom, bottom));
        self.monitor.owners.set(bottom, Owner::Free { next });
        *free = Chain { ends: Some((top, last)), len: free.len + self.pages.len };
    }
}

/// Takes the host's unused pages at `addresses`, all or none, and gives them last first. They still
/// have their contents, and no hart can reach them. With an `engine`, they are under its protection.
pub fn claim<P: Platform>(
    monitor: &Monitor,
    platform: &P,
    engine: Option<&dyn Hardware>,
    mut addresses: impl Iterator<Item = u64>,
) -> Result<impl Iterator<Item = Frame>, Error> {
    const UNUSED: Owner = Owner::Host { uses: 0 };
    let Monitor { board, owners, pool, lockdown, .. } = monitor;
    // The chain is the call's own copy of the list, which the host may be changing.
    let mut taken = Chain::default();
    let claimed = addresses.try_for_each(|address| {
        let frame = whole_page(address)?;
        owners.exchange(frame, UNUSED, Owner::Moving).map_err(|found| match found {
            Some(Owner::Host { .. }) => Error::StillMapped,
            _ => Error::NotHosts,
        })?;
        let covered = engine.map_or(Ok(()), |engine| monitor.cover(engine, frame));
        covered.inspect_err(|_| owners.set(frame, UNUSED))?;
        taken.push(owners, frame);
        Ok(())
    });
    let must_lock = P::GUARDED && !platform.is_nested();
    let claimed = claimed.and_then(|()| if must_lock { lockdown.lock() } else { Ok(()) });
    claimed.inspect_err(|_| {
        while let Some(frame) = taken.pop(owners, UNUSED) {
            engine.inspect(|&engine| monitor.uncover(engine, frame));
        }
    })?;
    if P::GUARDED {
        let frames = successors(taken.ends.map(|(top, _)| top), |&frame| below(owners, frame));
        let holes = if platform.is_nested() { taken.len } else { 0 };
        (0..holes).zip(frames).for_each(|(_, frame)| board.hide(platform, frame));
        // No table maps the pages now, but a TLB may.
        platform.shoot_down();
    }
    pool.0.lock().donated += taken.len;
    let frames = from_fn(move || taken.pop(owners, Owner::Moving));
    Ok(frames.inspect(move |&frame| _ = engine.inspect(|&engine| conceal(platform, engine, frame))))
}

impl<P: Platform> Hart<'_, P> {
    #[inline(never)]
    pub(crate) fn donate(&self, list: u64, count: u64) -> Result<(), Error> {
        let list = Buffer::list(self.monitor, &self.platform, list, count, 1)?;
        let addresses = (0..count).map(|at| list.get(at));
        let pages = claim(self.monitor, &self.platform, self.platform.hardware(), addresses)?;
        let mut purse = Purse::empty(self.monitor);
        pages.for_each(|frame| purse.put(&self.platform, frame));
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn reclaim(&self, list: u64, count: u64) -> Result<u64, Error> {
        let list = Buffer::list(self.monitor, &self.platform, list, count, 1)?;
        let mut returned = 0;
        for frame in (0..count).map_while(|_| self.monitor.pool.withdraw(&self.monitor.owners)) {
            list.set(returned, frame.address());
            self.monitor.surrender(&self.platform, frame);
            returned += 1;
        }
        if self.platform.is_nested() {
            self.platform.shoot_down();
        }
        Ok(returned)
    }
}
