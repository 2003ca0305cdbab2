//! Says what kind of block an address is in, without a lock and without a header on the block.
//!
//! It is a tree of three levels, since an enclave commits a table whether or not it is used. Nodes
//! are never freed. They take a five-hundredth of the addresses that the heap has used.

use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

use ringfort_base::{PageRange, Pages};

use super::class::Class;
use crate::pages;
use crate::runtime::{self, NO_MEMORY, Outcome};
use crate::units::{self, PAGE, bytes, start};

const FANOUT: usize = 4096;
/// The low byte of a word is a class plus one, or this.
const LARGE: u8 = u8::MAX;

type Leaf = [AtomicUsize; FANOUT];
type Branch = [AtomicPtr<Leaf>; FANOUT];

/// Enough for addresses of 47 bits.
static ROOT: [AtomicPtr<Branch>; 2048] = [const { AtomicPtr::new(ptr::null_mut()) }; 2048];

#[derive(Clone, Copy)]
pub enum Kind {
    /// Not a block of this heap.
    Foreign,
    /// With the address of its slab's header, if the class has slabs.
    Small(Class, usize),
    /// The first page of a block of this length.
    Large(Pages),
}

#[inline]
pub fn get(address: usize) -> Kind {
    let word = entry(address / PAGE).map_or(0, |entry| entry.load(Relaxed));
    match word.to_le_bytes()[0] {
        0 => Kind::Foreign,
        LARGE => Kind::Large(units::pages(word >> 8)),
        tag => Kind::Small(Class(tag - 1), word >> 8),
    }
}

/// Makes room to [`set`] the pages of `range`.
pub fn reserve(range: PageRange) -> Outcome<()> {
    numbers(range).try_for_each(|page| {
        let branch = grow(ROOT.get(page / FANOUT / FANOUT).ok_or(NO_MEMORY)?)?;
        grow(&branch[page / FANOUT % FANOUT]).map(drop)
    })
}

pub fn set(range: PageRange, kind: Kind) {
    let word = match kind {
        Kind::Foreign => 0,
        Kind::Small(class, slab) => slab << 8 | (class.index() + 1),
        Kind::Large(len) => bytes(len) << 8 | usize::from(LARGE),
    };
    numbers(range).filter_map(entry).for_each(|entry| entry.store(word, Relaxed));
}

fn numbers(range: PageRange) -> impl Iterator<Item = usize> {
    (start(range) / PAGE..).take(bytes(range.len()) / PAGE)
}

#[inline]
fn entry(page: usize) -> Option<&'static AtomicUsize> {
    let branch = child(ROOT.get(page / FANOUT / FANOUT)?)?;
    Some(&child(&branch[page / FANOUT % FANOUT])?[page % FANOUT])
}

#[inline]
fn child<T>(link: &AtomicPtr<T>) -> Option<&'static T> {
    // SAFETY: a link is null or points to a node, which is never freed and starts as zeroes.
    unsafe { link.load(Acquire).as_ref() }
}

fn grow<T>(link: &AtomicPtr<T>) -> Outcome<&'static T> {
    if child(link).is_none() {
        let node = pages::retrying(|| runtime::map(units::pages(size_of::<T>())))?;
        if link.compare_exchange(ptr::null_mut(), start(node) as *mut T, AcqRel, Acquire).is_err() {
            // SAFETY: another thread's node came first, so nobody has seen this one.
            _ = unsafe { runtime::unmap(node) };
        }
    }
    child(link).ok_or(NO_MEMORY)
}
