//! Reads and writes. Each tries the TLB in a few instructions, and leaves the rest to a function
//! of the same signature, so that it needs no stack frame.

use core::ptr;

use ringfort_abi::{LARGEST_LOAD, pointer};

use crate::thread::PIECE_SLOTS;
use crate::tlb::Place;
use crate::{start, system};

#[inline]
fn hit(address: usize, size: usize, write: bool) -> Option<usize> {
    let thread = system::known_thread()?;
    let geometry = thread.unchecked.get();
    // With a direct store in the program, nothing may be decided by the low bits yet.
    if geometry.granule == 0 { None } else { thread.lookup(geometry, address, size, write) }
}

/// As `hit`, but plain bytes need no entry, and may span pages.
#[inline]
fn at_hand(address: usize, size: usize, write: bool) -> Option<usize> {
    if pointer::split(address).is_none() { Some(address) } else { hit(address, size, write) }
}

#[unsafe(no_mangle)]
pub extern "C" fn __ringfort_span(address: usize, size: usize, write: bool) -> usize {
    hit(address, size, write).unwrap_or_else(|| span(address, size, write))
}

#[inline(never)]
extern "C" fn span(address: usize, size: usize, write: bool) -> usize {
    let Some(thread) = start::thread() else { return address };
    match thread.translate(address, write) {
        Place::Plain => address,
        Place::Frame(place) if size <= thread.runtime().geometry.room(address) => place,
        _ => 0,
    }
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_extent(address: usize, size: usize, write: bool) -> usize {
    if pointer::split(address).is_none() {
        return address;
    }
    let longer = || system::known_thread()?.extent(address, size, write);
    hit(address, size, write).or_else(longer).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_fetch(
    address: usize,
    before: usize,
    size: usize,
    slot: usize,
    read: bool,
) -> usize {
    start::thread().and_then(|thread| thread.fetch(address, before, size, slot, read)).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_commit(address: usize, before: usize, size: usize, place: usize) {
    if let Some(thread) = start::thread() {
        // SAFETY: the caller's promise.
        unsafe { thread.commit(address, before, size, place) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_load(address: usize, size: usize) -> usize {
    hit(address, size, false).unwrap_or_else(|| load(address, size))
}

#[inline(never)]
extern "C" fn load(address: usize, size: usize) -> usize {
    let Some(thread) = start::thread() else { return address };
    let (place, room) = thread.piece(address, false);
    if size <= room {
        return place;
    }
    assert!(size <= LARGEST_LOAD);
    let copy = thread.loaded.as_ptr() as usize;
    // SAFETY: the source is in a store, which checks it, and the copy has room.
    unsafe { thread.copy(copy, address, size) };
    copy
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_store(address: usize, size: usize, value: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        match hit(address, size, true) {
            Some(place) => put(place, size, value),
            None => store(address, size, value),
        }
    }
}

#[inline(never)]
unsafe extern "C" fn store(address: usize, size: usize, value: u64) {
    // SAFETY: the caller's promise, and the value has at least `size` bytes.
    unsafe {
        let Some(thread) = start::thread() else { return put(address, size, value) };
        match thread.piece(address, true) {
            (place, room) if size <= room => put(place, size, value),
            _ => thread.copy(address, value.to_le_bytes().as_ptr() as usize, size.min(8)),
        }
    }
}

#[inline]
#[expect(clippy::cast_possible_truncation, reason = "the low bytes are wanted")]
unsafe fn put(place: usize, size: usize, value: u64) {
    // SAFETY: the caller has room for `size` bytes there.
    unsafe {
        match size {
            8 => ptr::write_unaligned(place as _, value),
            4 => ptr::write_unaligned(place as _, value as u32),
            2 => ptr::write_unaligned(place as _, value as u16),
            1 => ptr::write(place as _, value as u8),
            _ => put_odd(place, size, value),
        }
    }
}

#[cold]
unsafe extern "C" fn put_odd(place: usize, size: usize, value: u64) {
    // SAFETY: the caller has room for `size` bytes there.
    unsafe { ptr::copy_nonoverlapping(value.to_le_bytes().as_ptr(), place as _, size.min(8)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn __ringfort_memmove(to: usize, from: usize, size: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        let Some(source) = at_hand(from, size, false) else { return memmove(to, from, size) };
        let Some(target) = at_hand(to, size, true) else { return memmove(to, from, size) };
        match size {
            8..=16 => move_ends::<u64>(target, source, size),
            17..=32 => move_ends::<u128>(target, source, size),
            4..8 => move_ends::<u32>(target, source, size),
            _ => return move_plain(target, source, size, to),
        }
    }
    to
}

/// Moves from one to two `T`s' worth of bytes, as two that may overlap.
#[inline]
unsafe fn move_ends<T>(target: usize, source: usize, size: usize) {
    let last = size.wrapping_sub(size_of::<T>());
    let at = |address: usize| address as *mut core::mem::MaybeUninit<T>;
    // SAFETY: the caller has `size` bytes at both.
    unsafe {
        let ends = (at(source).read_unaligned(), at(source.wrapping_add(last)).read_unaligned());
        at(target).write_unaligned(ends.0);
        at(target.wrapping_add(last)).write_unaligned(ends.1);
    }
}

#[inline(never)]
unsafe extern "C" fn move_plain(target: usize, source: usize, size: usize, result: usize) -> usize {
    // SAFETY: the caller has `size` bytes at both.
    unsafe { ptr::copy(source as *const u8, target as *mut u8, size) };
    core::hint::black_box(result)
}

#[inline(never)]
unsafe extern "C" fn memmove(to: usize, from: usize, size: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        match start::thread() {
            Some(thread) => thread.copy(to, from, size),
            None => ptr::copy(from as *const u8, to as *mut u8, size),
        }
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_memset(to: usize, byte: i32, size: usize) -> usize {
    let [byte, ..] = byte.to_le_bytes();
    // SAFETY: the caller's promise.
    unsafe {
        match hit(to, size, true) {
            Some(place) => ptr::write_bytes(place as *mut u8, byte, size),
            None => memset(to, byte, size),
        }
    }
    to
}

#[inline(never)]
unsafe extern "C" fn memset(to: usize, byte: u8, size: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match start::thread() {
            Some(thread) => thread.set(to, byte, size),
            None => ptr::write_bytes(to as *mut u8, byte, size),
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_piece(
    address: usize,
    write: bool,
    slot: usize,
    room: &mut usize,
) -> usize {
    if pointer::split(address).is_none() {
        *room = usize::MAX;
        return address;
    }
    if let (Some(thread), Some(place)) = (system::known_thread(), hit(address, 0, write)) {
        thread.named[slot % PIECE_SLOTS].set(address);
        *room = thread.unchecked.get().room(address);
        return place;
    }
    piece(address, write, slot, room)
}

#[inline(never)]
extern "C" fn piece(address: usize, write: bool, slot: usize, room: &mut usize) -> usize {
    let place;
    (place, *room) = start::thread().map_or((address, usize::MAX), |thread| {
        let found = thread.piece(address, write);
        // The address of a direct store stays out of the slots, which misses compare.
        thread.named[slot % PIECE_SLOTS].set(if found.0 == 0 { 0 } else { address });
        found
    });
    place
}
