//! What all threads share: the open stores, and the rules that lead to them.

use ringfort_abi::HeapRule;
use ringfort_abi::pointer::{self, MAX_STORES};

use crate::stop::stop;
use crate::store::Store;
use crate::thread::Geometry;
use crate::twins::Twins;

pub struct Runtime {
    /// By number.
    pub stores: [Option<Store>; MAX_STORES],
    pub geometry: Geometry,
    pub heap: &'static [HeapRule],
    pub twins: Twins,
}

/// What an address points into.
pub enum Space<'a> {
    Plain,
    Store(&'a Store),
    /// It has the tag, but the program has no store of that number.
    Nowhere,
}

impl Runtime {
    pub fn stores(&self) -> impl DoubleEndedIterator<Item = &Store> {
        self.stores.iter().flatten()
    }

    #[inline]
    pub fn space(&self, address: usize) -> Space<'_> {
        match pointer::split(address) {
            None => Space::Plain,
            Some((number, _)) => self.stores[number].as_ref().map_or(Space::Nowhere, Space::Store),
        }
    }

    /// The store of an address that the program uses, or `None` if it is plain.
    #[inline]
    pub fn store_of(&self, address: usize) -> Option<&Store> {
        match self.space(address) {
            Space::Plain => None,
            Space::Store(store) => Some(store),
            Space::Nowhere => self.wild(address),
        }
    }

    /// The store of a number that the pass gave.
    #[inline]
    pub fn store(&self, number: usize) -> &Store {
        self.stores[number].as_ref().expect("the plan lists every store that the pass names")
    }

    /// The store that the heap rules give to an allocation of this size.
    #[inline]
    pub fn rule(&self, size: usize) -> Option<&Store> {
        let rule = self.heap.iter().find(|rule| rule.least <= size && size <= rule.most)?;
        Some(self.store(rule.store))
    }

    #[cold]
    pub fn wild(&self, address: usize) -> ! {
        match self.space(address) {
            Space::Store(store) if store.has_files => stop!(
                "the address {address:#x} in {store} is not mapped for this access, or is beyond \
                 the end of its file"
            ),
            Space::Store(store) => {
                stop!("the address {address:#x} is beyond all that was allocated in {store}")
            }
            _ => stop!("the address {address:#x} is in none of the program's stores"),
        }
    }
}
