//! A table with clock replacement, as `ringfort-mmt` has for roots and a driver has for pages.

use crate::Map;

#[derive(Clone, Copy, Default)]
struct Slot {
    key: Option<u64>,
    used: bool,
}

pub struct Clock {
    slots: Vec<Slot>,
    places: Map<u64, usize>,
    /// Slots whose keys were removed.
    vacant: Vec<usize>,
    hand: usize,
}

impl Clock {
    pub fn new(slots: usize) -> Self {
        let slots = vec![Slot::default(); slots];
        Self { slots, places: Map::default(), vacant: Vec::new(), hand: 0 }
    }

    /// The key's slot, which is marked as used.
    pub fn find(&mut self, key: u64) -> Option<usize> {
        let place = *self.places.get(&key)?;
        self.slots[place].used = true;
        Some(place)
    }

    /// Adds a key that is absent. Returns its slot, and the key that had to leave.
    pub fn insert(&mut self, key: u64) -> (usize, Option<u64>) {
        let place = self.vacant.pop().unwrap_or_else(|| self.victim());
        let old =
            std::mem::replace(&mut self.slots[place], Slot { key: Some(key), used: true }).key;
        if let Some(old) = old {
            self.places.remove(&old);
        }
        self.places.insert(key, place);
        (place, old)
    }

    pub fn remove(&mut self, key: u64) {
        if let Some(place) = self.places.remove(&key) {
            self.slots[place] = Slot::default();
            self.vacant.push(place);
        }
    }

    fn victim(&mut self) -> usize {
        loop {
            self.hand = (self.hand + 1) % self.slots.len();
            if !std::mem::take(&mut self.slots[self.hand].used) {
                return self.hand;
            }
        }
    }
}
