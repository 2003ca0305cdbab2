//! Mappings. That of a file of ours is a store pointer, so only instrumented code can have one.

use core::ffi::{c_int, c_void};
use core::ops::Range;

use ringfort_abi::pointer::{self, SPAN};

use super::super::areas::{READ, View, WRITE};
use super::super::descriptors::Handle;
use super::super::shelf::Shelf;
use super::super::{VOLUMES, Volume};
use super::{INVALID, answer, done, unsigned};
use crate::hosted::file::{Error, Result};
use crate::memory::PAGE;

type Address = *mut c_void;

interpose! {
    fn mmap(at: Address, size: usize, access: c_int, flags: c_int, descriptor: c_int, offset: i64) -> Address {
        mapped(descriptor, flags).map(|_| Err(Error(libc::ENODEV)))
    }
}

fn mapped(descriptor: c_int, flags: c_int) -> Option<Handle> {
    Handle::of(descriptor).filter(|_| flags & libc::MAP_ANONYMOUS == 0)
}

/// The volume and the pages of some bytes, unless they are in no mapping of ours.
fn pages(start: Address, size: usize) -> Option<(&'static Volume, Result<Range<usize>>)> {
    let (number, offset) = pointer::split(start as usize)?;
    let is_valid = offset.is_multiple_of(PAGE) && (size as u64) < SPAN;
    let pages = offset / PAGE..offset / PAGE + size.div_ceil(PAGE);
    Some((VOLUMES[number].get()?, is_valid.then_some(pages).ok_or(INVALID)))
}

fn marks(access: c_int) -> Result<u8> {
    match access {
        libc::PROT_NONE => Ok(0),
        libc::PROT_READ => Ok(READ),
        _ if access & !(libc::PROT_READ | libc::PROT_WRITE) == 0 => Ok(READ | WRITE),
        _ => Err(Error(libc::EACCES)),
    }
}

fn count(size: usize) -> Result<usize> {
    match size {
        0 => Err(INVALID),
        _ if size as u64 >= SPAN => Err(Error(libc::ENOMEM)),
        _ => Ok(size.div_ceil(PAGE)),
    }
}

fn map(handle: Handle, size: usize, access: c_int, flags: c_int, offset: i64) -> Result<Address> {
    let (pages, access, offset) = (count(size)?, marks(access)?, unsigned(offset)?);
    let is_fixed = flags & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) != 0;
    if is_fixed || flags & libc::MAP_TYPE == 0 || !offset.is_multiple_of(PAGE as u64) {
        return Err(INVALID);
    }
    let is_shared = flags & libc::MAP_SHARED != 0;
    let start = handle.with(|shelf, index| {
        let description = &shelf.descriptions[index];
        let allowed = if is_shared && !description.writes() { READ } else { READ | WRITE };
        if !description.reads() || access & !allowed != 0 {
            return Err(Error(libc::EACCES));
        }
        let (file, first) = (description.file, offset / PAGE as u64);
        shelf.map(View { file, first, pages, is_shared, access, allowed })
    })?;
    Ok(handle.volume.address(start) as _)
}

fn unmap(volume: &Volume, pages: Range<usize>) -> Result<()> {
    volume.forget(pages.clone());
    volume.with(|shelf| shelf.unmap(pages))
}

fn remap(volume: &Volume, old: Range<usize>, size: usize, flags: c_int) -> Result<Address> {
    let pages = count(size)?;
    let start = if old.is_empty() || flags & !libc::MREMAP_MAYMOVE != 0 {
        return Err(INVALID);
    } else if pages <= old.len() {
        unmap(volume, old.start + pages..old.end).map(|()| old.start)?
    } else if flags == 0 {
        return Err(Error(libc::ENOMEM));
    } else {
        volume.forget(old.clone());
        volume.with(|shelf| shelf.grow(old, pages))?
    };
    Ok(volume.address(start) as _)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_mmap(
    at: Address,
    size: usize,
    access: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: i64,
) -> Address {
    match mapped(descriptor, flags) {
        Some(handle) => answer(map(handle, size, access, flags, offset)),
        // SAFETY: the caller's promise. The kernel refuses to map at a store pointer.
        None => unsafe { libc::mmap(at, size, access, flags, descriptor, offset) },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_mremap(
    at: Address,
    size: usize,
    new_size: usize,
    flags: c_int,
    to: Address,
) -> Address {
    match pages(at, size) {
        Some((volume, old)) => answer(old.and_then(|old| remap(volume, old, new_size, flags))),
        // SAFETY: the caller's promise, as in the functions below.
        None => unsafe { libc::mremap(at, size, new_size, flags, to) },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_munmap(at: Address, size: usize) -> c_int {
    match pages(at, size) {
        Some((volume, pages)) => {
            answer(done(count(size).and(pages).and_then(|it| unmap(volume, it))))
        }
        // SAFETY: see `__ringfort_mremap`.
        None => unsafe { libc::munmap(at, size) },
    }
}

/// Calls `work` once the thread has dropped its translations of the pages.
fn change(
    (volume, pages): (&Volume, Result<Range<usize>>),
    work: impl FnOnce(&mut Shelf, Range<usize>) -> Result<()>,
) -> c_int {
    answer(done(pages.and_then(|pages| {
        volume.forget(pages.clone());
        volume.with(|shelf| shelf.check_mapped(&pages).and_then(|()| work(shelf, pages)))
    })))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_msync(at: Address, size: usize, flags: c_int) -> c_int {
    match pages(at, size) {
        Some(ours) => {
            change(ours, |shelf, pages| shelf.save_pages(pages, flags & libc::MS_SYNC != 0))
        }
        // SAFETY: see `__ringfort_mremap`.
        None => unsafe { libc::msync(at, size, flags) },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_mprotect(at: Address, size: usize, access: c_int) -> c_int {
    match pages(at, size) {
        Some(ours) => change(ours, |shelf, pages| shelf.protect(pages, marks(access)?)),
        // SAFETY: see `__ringfort_mremap`.
        None => unsafe { libc::mprotect(at, size, access) },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_madvise(at: Address, size: usize, advice: c_int) -> c_int {
    match pages(at, size) {
        Some(ours) if advice == libc::MADV_DONTNEED => change(ours, Shelf::discard),
        Some(_) => 0,
        // SAFETY: see `__ringfort_mremap`.
        None => unsafe { libc::madvise(at, size, advice) },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_posix_madvise(at: Address, size: usize, advice: c_int) -> c_int {
    // SAFETY: see `__ringfort_mremap`.
    if pages(at, size).is_some() { 0 } else { unsafe { libc::posix_madvise(at, size, advice) } }
}
