//! Fills and empties a thread's TLB, and keeps pinned all that the thread may still use.
//!
//! The pin of a granule is in one of two places. Usually it is an entry of the TLB. When that entry
//! must go while a slot *names* the granule, the pin is *parked* until a later miss finds that no
//! slot does. While a signal handler runs, the TLB and the interrupted code's parked pins are
//! frozen, and the handler parks all that it translates.

use ringfort_abi::pointer::{self, MAX_STORES};
use ringfort_abi::{HELD_SLOTS, TLB_ENTRIES};

use crate::budget::Account;
use crate::memory::{List, Zeros};
use crate::runtime::Space;
use crate::stop::stop;
use crate::store::{Access, Cache, Pin, Store};
use crate::system;
use crate::thread::{Geometry, NAMED_SLOTS, State, Thread};

/// How often a thread gives way to others that might return slack, before it gives up.
const PATIENCE: usize = if cfg!(test) { 1 } else { 1 << 22 };

/// Where an address leads.
pub enum Place {
    Plain,
    /// To this address in a frame.
    Frame(usize),
    Direct,
    /// Beyond all that was allocated.
    Wild,
}

pub struct Pins {
    accounts: [Account; MAX_STORES],
    ages: Ages,
    parked: Parked,
    /// The parked pins of the code that each running signal handler interrupted.
    frozen: List<Parked>,
}

impl Pins {
    pub fn new() -> Self {
        Self {
            accounts: [Account::default(); _],
            ages: Ages(Zeros::new()),
            parked: Parked::default(),
            frozen: List::new(),
        }
    }
}

/// There is room for a pin for each slot, and for a signal handler's latest translation.
#[derive(Clone, Copy, Default)]
struct Parked {
    count: usize,
    pins: [Pin; HELD_SLOTS + NAMED_SLOTS + 1],
}

impl Parked {
    fn push(&mut self, pin: Pin) {
        self.pins[self.count] = pin;
        self.count += 1;
    }

    /// Takes out the first pin that is wanted.
    #[inline]
    fn take(&mut self, wanted: impl FnMut(&Pin) -> bool) -> Option<Pin> {
        let index = self.pins[..self.count].iter().position(wanted)?;
        self.count -= 1;
        self.pins.swap(index, self.count);
        Some(self.pins[self.count])
    }
}

/// For each store, a ring of its TLB entries in the order of their filling. The ring's head has the
/// index `TLB_ENTRIES + store`.
struct Ages(Zeros<[u16; 2], { TLB_ENTRIES + MAX_STORES }>);

const OLDER: usize = 0;
const NEWER: usize = 1;

impl Ages {
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "both have just served as indices")]
    fn link(&mut self, older: usize, newer: usize) {
        self.0[older][NEWER] = newer as u16;
        self.0[newer][OLDER] = older as u16;
    }

    fn open(&mut self, store: usize) {
        self.link(TLB_ENTRIES + store, TLB_ENTRIES + store);
    }

    #[inline]
    fn push(&mut self, store: usize, entry: usize) {
        let head = TLB_ENTRIES + store % MAX_STORES;
        self.link(self.0[head][OLDER].into(), entry);
        self.link(entry, head);
    }

    #[inline]
    fn remove(&mut self, entry: usize) {
        let [older, newer] = self.0[entry];
        self.link(older.into(), newer.into());
    }

    #[inline]
    fn after(&self, index: usize) -> Option<usize> {
        Some(self.0[index][NEWER].into()).filter(|&entry| entry < TLB_ENTRIES)
    }

    #[inline]
    fn oldest(&self, store: usize) -> Option<usize> {
        self.after(TLB_ENTRIES + store % MAX_STORES)
    }
}

impl Thread {
    /// What generated code does inline: the place of `size` bytes, if one entry covers them.
    #[inline]
    pub fn lookup(&self, by: Geometry, address: usize, size: usize, write: bool) -> Option<usize> {
        let entry = by.entry(address);
        let bases = if write { &self.writable } else { &self.readable };
        let within = address.wrapping_sub(bases[entry].get());
        (within < by.granule && size <= by.granule - within)
            .then(|| address.wrapping_add(self.distance[entry].get()))
    }

    /// Translates any address, and fills the TLB. A frame is good to the end of the granule.
    #[inline]
    pub fn translate(&'static self, address: usize, write: bool) -> Place {
        let runtime = self.runtime();
        let hit = || self.lookup(runtime.geometry, address, 0, write);
        match runtime.space(address) {
            Space::Plain if hit().is_some() => Place::Plain,
            Space::Plain => {
                self.fill_plain(address);
                Place::Plain
            }
            Space::Store(store) => match &store.access {
                Access::Cached(cache) => hit()
                    .or_else(|| self.fill(store, cache, address, write))
                    .map_or(Place::Wild, Place::Frame),
                Access::Direct(_) => Place::Direct,
            },
            Space::Nowhere => Place::Wild,
        }
    }

    #[inline(never)]
    fn fill_plain(&'static self, address: usize) {
        if !self.is_inside() {
            self.enter(|state| state.miss_plain(address));
        }
    }

    #[inline(never)]
    fn fill(&'static self, in_: &Store, cache: &Cache, at: usize, write: bool) -> Option<usize> {
        self.enter(|state| state.miss(in_, cache, at, write))
    }

    #[inline]
    fn names(&self, geometry: Geometry, granule: usize) -> bool {
        let names = |slot: &core::cell::Cell<usize>| geometry.base(slot.get()) == granule;
        self.held.iter().any(names) || self.named.iter().any(names)
    }

    /// The pin of an entry, unless it is empty or plain.
    #[inline]
    fn pin_at(&self, entry: usize) -> Option<Pin> {
        let granule = self.readable[entry].get();
        pointer::split(granule)?;
        let write = self.writable[entry].get() == granule;
        Some(Pin { granule, frame: granule.wrapping_add(self.distance[entry].get()), write })
    }

    #[inline]
    fn set_entry(&self, geometry: Geometry, entry: usize, pin: Pin) {
        // In entry 0, zero would send a write through a null pointer to this frame.
        let never = if entry == 0 && pin.granule != 0 { geometry.granule } else { 0 };
        self.readable[entry].set(pin.granule);
        self.writable[entry].set(if pin.write { pin.granule } else { never });
        self.distance[entry].set(pin.frame.wrapping_sub(pin.granule));
    }
}

impl State {
    #[inline]
    pub fn is_frozen(&self) -> bool {
        !self.pins.frozen.is_empty()
    }

    #[inline]
    fn account(&mut self, store: &Store) -> &mut Account {
        &mut self.pins.accounts[store.number % MAX_STORES]
    }

    /// The store that a pin is in.
    #[inline]
    fn owner(&self, pin: Pin) -> (&'static Store, &'static Cache) {
        let store = self.runtime.store((pin.granule >> pointer::STORE_SHIFT) % MAX_STORES);
        (store, store.cache().expect("only cached stores have pins"))
    }

    fn miss_plain(&mut self, address: usize) {
        if !self.is_frozen() {
            let geometry = self.runtime.geometry;
            let (entry, granule) = (geometry.entry(address), geometry.base(address));
            self.sweep();
            self.vacate(entry);
            self.thread.set_entry(geometry, entry, Pin { granule, frame: granule, write: true });
        }
    }

    #[inline]
    fn miss(&mut self, store: &Store, cache: &Cache, address: usize, write: bool) -> Option<usize> {
        let geometry = self.runtime.geometry;
        let (entry, granule) = (geometry.entry(address), geometry.base(address));
        let frozen = self.is_frozen();
        let mut found = self.pins.parked.take(|pin| pin.granule == granule);
        self.sweep();
        if !frozen && self.thread.readable[entry].get() == granule {
            found = self.remove(entry);
        } else if !frozen {
            self.vacate(entry);
        }

        let pin = match found {
            Some(pin) if write && !pin.write => self.upgrade(store, cache, pin).unwrap_or(pin),
            Some(pin) => pin,
            None => self.pin(store, cache, granule, write)?,
        };
        if frozen {
            self.pins.parked.push(pin);
        } else {
            self.thread.set_entry(geometry, entry, pin);
            self.pins.ages.push(store.number, entry);
        }
        (pin.write || !write).then(|| pin.frame.wrapping_add(geometry.within(address)))
    }

    /// The page stays pinned throughout, and so stays in its frame. `None` if it is read-only.
    fn upgrade(&self, store: &Store, cache: &Cache, pin: Pin) -> Option<Pin> {
        self.pin_again(store, cache, Pin { write: true, ..pin }).inspect(|_| cache.unpin(pin))
    }

    fn pin_again(&self, store: &Store, cache: &Cache, pin: Pin) -> Option<Pin> {
        let again = cache.pin(self.locals(store), pin.granule, pin.write)?;
        if again.frame != pin.frame {
            stop!("{store} moved a page that was in use");
        }
        Some(again)
    }

    /// A new pin, within the budget. `None` for a granule that was never allocated.
    #[inline]
    pub fn pin(
        &mut self,
        store: &Store,
        cache: &Cache,
        granule: usize,
        write: bool,
    ) -> Option<Pin> {
        if !cache.budget.is_fair(self.account(store).pooled()) {
            self.shrink(store, cache, cache.budget.share());
        }
        if self.account(store).unused == 0 {
            self.make_room(store, cache);
        }
        let pin = cache.pin(self.locals(store), granule, write)?;
        self.account(store).unused -= 1;
        Some(pin)
    }

    #[inline]
    pub fn unpin(&mut self, pin: Pin) {
        let (store, cache) = self.owner(pin);
        cache.unpin(pin);
        self.account(store).unused += 1;
    }

    fn make_room(&mut self, store: &Store, cache: &Cache) {
        if !self.account(store).is_open() {
            let account = cache.budget.open();
            *self.account(store) =
                account.unwrap_or_else(|| stop!("{}", cache.too_small(store.name)));
            self.pins.ages.open(store.number);
        } else if !cache.budget.grow(self.account(store)) {
            while self.account(store).unused == 0 {
                if !self.drop_oldest(store) {
                    self.overdraw(store, cache);
                }
            }
        }
    }

    #[cold]
    fn overdraw(&mut self, store: &Store, cache: &Cache) {
        for _ in 0..PATIENCE {
            if cache.budget.overdraw(self.account(store)) {
                return;
            }
            system::pause();
        }
        stop!("the cache of {store} is too small for its signal handlers and loans: raise cache=");
    }

    /// Gives back to the pool all but `keep` pins, as far as they can be dropped.
    #[cold]
    fn shrink(&mut self, store: &Store, cache: &Cache, keep: usize) {
        let excess = self.account(store).pooled().saturating_sub(keep);
        while self.account(store).unused < excess && self.drop_oldest(store) {}
        cache.budget.repay(self.account(store), keep);
    }

    #[inline]
    fn drop_oldest(&mut self, store: &Store) -> bool {
        let may = !self.is_frozen() && self.account(store).is_open();
        let oldest = self.pins.ages.oldest(store.number).filter(|_| may);
        oldest.map(|entry| self.vacate(entry)).is_some()
    }

    /// Empties an entry that has a pin, and hands the pin over.
    #[inline]
    fn remove(&mut self, entry: usize) -> Option<Pin> {
        let pin = self.thread.pin_at(entry)?;
        self.thread.set_entry(self.runtime.geometry, entry, Pin::default());
        self.thread.forget_extents();
        self.pins.ages.remove(entry);
        Some(pin)
    }

    /// Empties an entry that has a pin, and ends or parks the pin.
    #[inline]
    fn vacate(&mut self, entry: usize) {
        match self.remove(entry) {
            Some(pin) if self.thread.names(self.runtime.geometry, pin.granule) => self.park(pin),
            Some(pin) => self.unpin(pin),
            None => {}
        }
    }

    #[cold]
    fn park(&mut self, pin: Pin) {
        self.sweep();
        self.pins.parked.push(pin);
    }

    /// Ends the parked pins that no slot names any more.
    #[inline]
    pub fn sweep(&mut self) {
        let (thread, geometry) = (self.thread, self.runtime.geometry);
        while let Some(pin) = self.pins.parked.take(|pin| !thread.names(geometry, pin.granule)) {
            self.unpin(pin);
        }
    }

    fn caches(&self) -> impl Iterator<Item = (&'static Store, &'static Cache)> + use<> {
        self.runtime.stores().filter_map(|store| Some((store, store.cache()?)))
    }

    /// Gives back what the thread took from the slack, as far as it can.
    pub fn repay(&mut self) {
        for (store, cache) in self.caches() {
            cache.budget.repay(self.account(store), usize::MAX);
        }
    }

    /// Keeps only the reserves, since other threads are about to need the pools more.
    pub fn give_back(&mut self) {
        for (store, cache) in self.caches() {
            self.shrink(store, cache, 0);
        }
    }

    /// Drops the entries for some bytes, so that their store sees that nobody is writing them.
    pub fn forget(&mut self, address: usize, size: usize) {
        if self.is_frozen() {
            return;
        }
        let geometry = self.runtime.geometry;
        let range = geometry.base(address)..address.saturating_add(size);
        for granule in range.clone().step_by(geometry.granule).take(TLB_ENTRIES) {
            let entry = geometry.entry(granule);
            if range.contains(&self.thread.readable[entry].get()) {
                self.vacate(entry);
            }
        }
    }

    /// Ends every pin and closes every account. The thread has no debts.
    pub fn release_all(&mut self) {
        self.thread.held.iter().chain(&self.thread.named).for_each(|slot| slot.set(0));
        self.sweep();
        for (store, cache) in self.caches() {
            while self.drop_oldest(store) {}
            cache.budget.close(core::mem::take(self.account(store)));
        }
    }

    /// Leaves every present pin alone until [`Self::thaw`].
    #[cfg(feature = "hosted")]
    pub fn freeze(&mut self) {
        self.pins.frozen.push(core::mem::take(&mut self.pins.parked));
    }

    pub fn thaw(&mut self) {
        while let Some(pin) = self.pins.parked.take(|_| true) {
            self.unpin(pin);
        }
        self.pins.parked = self.pins.frozen.pop().expect("each thaw follows a freeze");
        self.repay();
    }

    /// In a forked child, whose stores have forgotten every pin: makes this thread's again.
    #[cfg(feature = "hosted")]
    pub fn repin(&self) {
        let again = |pin| {
            let (store, cache) = self.owner(pin);
            if self.pin_again(store, cache, pin).is_none() {
                stop!("{store} lost a page that was in use");
            }
        };
        for (store, cache) in self.caches() {
            let account = &self.pins.accounts[store.number];
            cache.budget.keep_only(account);
            let oldest = self.pins.ages.oldest(store.number).filter(|_| account.is_open());
            let entries = core::iter::successors(oldest, |&entry| self.pins.ages.after(entry));
            entries.filter_map(|entry| self.thread.pin_at(entry)).for_each(again);
        }
        for parked in self.pins.frozen.iter().chain([&self.pins.parked]) {
            parked.pins[..parked.count].iter().copied().for_each(again);
        }
        self.debts.pins().for_each(again);
    }
}
