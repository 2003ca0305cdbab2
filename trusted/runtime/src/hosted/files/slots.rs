//! Values that keep their indices while others come and go.

use core::ops::{Index, IndexMut};

use crate::memory::List;

pub struct Slots<T>(List<Option<T>>);

impl<T> Slots<T> {
    pub const fn new() -> Self {
        Self(List::new())
    }

    pub fn add(&mut self, value: T) -> usize {
        let index = self.0.iter().position(Option::is_none).unwrap_or_else(|| {
            self.0.push(None);
            self.0.len() - 1
        });
        self.0[index] = Some(value);
        index
    }

    pub fn remove(&mut self, index: usize) -> T {
        self.0[index].take().expect("the slot is in use")
    }

    /// The first index from `start` on that is in use.
    pub fn next(&self, start: usize) -> Option<usize> {
        (start..self.0.len()).find(|&index| self.0[index].is_some())
    }

    pub fn position(&self, wanted: impl Fn(&T) -> bool) -> Option<usize> {
        self.0.iter().position(|slot| slot.as_ref().is_some_and(&wanted))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().flatten()
    }
}

impl<T> Index<usize> for Slots<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        self.0[index].as_ref().expect("the slot is in use")
    }
}

impl<T> IndexMut<usize> for Slots<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        self.0[index].as_mut().expect("the slot is in use")
    }
}
