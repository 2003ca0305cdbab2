//! A store that gives nothing the benefit of the doubt. The moment a page loses its last pin, it
//! leaves its frame, and what was written without a write pin is lost.

use core::ffi::c_void;
use std::boxed::Box;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::vec::Vec;
use std::{ptr, slice, vec};

use ringfort_abi::store::{FORK_CHILD, Layout, Operations, Params, VERSION};

pub const POISON: u8 = 0xdd;
/// All that counts as allocated.
pub const SIZE: usize = 1 << 23;

#[derive(Default)]
pub struct Mock {
    page_size: usize,
    frames: usize,
    storage: HashMap<usize, u8>,
    resident: HashMap<u64, Resident>,
    /// Kept, so that a stale translation finds poison rather than another page.
    retired: Vec<Box<[u8]>>,
    pub pins: usize,
    pub blocks: Vec<u64>,
    pub direct_calls: usize,
    pub broken_rules: Vec<&'static str>,
}

struct Resident {
    frame: Box<[u8]>,
    /// For reading, and for writing.
    pins: [usize; 2],
}

impl Mock {
    /// Whether the byte at `offset` is pinned at `place`.
    pub fn has_pinned(&self, offset: usize, place: usize, write: bool) -> bool {
        self.resident.get(&((offset / self.page_size) as u64)).is_some_and(|page| {
            page.frame.as_ptr() as usize + offset % self.page_size == place
                && page.pins[1] + if write { 0 } else { page.pins[0] } > 0
        })
    }

    fn offsets(&self, page: u64) -> core::ops::RangeFrom<usize> {
        usize::try_from(page).unwrap() * self.page_size..
    }
}

pub fn mock(this: *mut c_void) -> MutexGuard<'static, Mock> {
    // SAFETY: `open` leaked it.
    unsafe { &*this.cast::<Mutex<Mock>>() }.lock().unwrap()
}

std::thread_local! {
    pub static OPENED: core::cell::Cell<*mut c_void> = const { core::cell::Cell::new(ptr::null_mut()) };
}

extern "C" fn open(params: &Params) -> *mut c_void {
    let (page_size, frames) = (params.page_size, params.cache_size / params.page_size);
    OPENED.set(
        Box::into_raw(Box::new(Mutex::new(Mock { page_size, frames, ..Mock::default() }))).cast(),
    );
    OPENED.get()
}

extern "C" fn layout(this: *mut c_void, layout: &mut Layout) {
    let mock = mock(this);
    (layout.page_size, layout.frames) = (mock.page_size, mock.frames);
}

extern "C" fn alloc(this: *mut c_void, _: *mut c_void, _: usize, _: usize, _: bool) -> u64 {
    let blocks = &mut mock(this).blocks;
    let block = blocks.iter().max().map_or(0, |last| last + 16);
    blocks.push(block);
    block
}

extern "C" fn free(this: *mut c_void, _: *mut c_void, block: u64) {
    let mut mock = mock(this);
    match mock.blocks.iter().position(|&live| live == block) {
        Some(index) => _ = mock.blocks.remove(index),
        None => mock.broken_rules.push("freed twice"),
    }
}

extern "C" fn alloc_size(_: *mut c_void, _: u64) -> usize {
    16
}

extern "C" fn pin(this: *mut c_void, _: *mut c_void, page: u64, write: bool) -> *mut u8 {
    let mock = &mut *mock(this);
    if mock.offsets(page).start >= SIZE {
        return ptr::null_mut();
    }
    if !mock.resident.contains_key(&page) {
        let stored = |offset| mock.storage.get(&offset).copied().unwrap_or(0);
        let frame = mock.offsets(page).take(mock.page_size).map(stored).collect();
        mock.resident.insert(page, Resident { frame, pins: [0; 2] });
    }
    if mock.resident.len() > mock.frames {
        mock.broken_rules.push("more pages pinned than frames");
    }
    mock.pins += 1;
    let resident = mock.resident.get_mut(&page).unwrap();
    resident.pins[usize::from(write)] += 1;
    resident.frame.as_mut_ptr()
}

extern "C" fn unpin(this: *mut c_void, page: u64, frame: *mut u8, write: bool) {
    let mock = &mut *mock(this);
    let offsets = mock.offsets(page);
    let resident = mock.resident.get_mut(&page);
    let pinned = |r: &&mut Resident| r.pins[usize::from(write)] > 0 && r.frame.as_ptr() == frame;
    let Some(resident) = resident.filter(pinned) else {
        return mock.broken_rules.push("an unpin without its pin");
    };
    mock.pins -= 1;
    resident.pins[usize::from(write)] -= 1;
    if write {
        mock.storage.extend(offsets.zip(resident.frame.iter().copied()));
    }
    if resident.pins == [0; 2] {
        let mut frame = mock.resident.remove(&page).unwrap().frame;
        frame.fill(POISON);
        mock.retired.push(frame);
    }
}

extern "C" fn flush(_: *mut c_void, _: u64, _: u64) {}

extern "C" fn fork(this: *mut c_void, phase: u32) {
    let mock = &mut *mock(this);
    if phase == FORK_CHILD {
        mock.pins = 0;
        mock.resident.values_mut().for_each(|page| page.pins = [0; 2]);
    }
}

unsafe extern "C" fn read(this: *mut c_void, offset: u64, to: *mut u8, size: usize) {
    let mock = &mut *mock(this);
    mock.direct_calls += 1;
    let mut bytes = vec![0; size];
    for (byte, offset) in bytes.iter_mut().zip(usize::try_from(offset).unwrap()..) {
        *byte = mock.storage.get(&offset).copied().unwrap_or(0);
    }
    // SAFETY: the runtime has room there.
    unsafe { to.copy_from(bytes.as_ptr(), size) };
}

unsafe extern "C" fn write(this: *mut c_void, offset: u64, from: *const u8, size: usize) {
    let mock = &mut *mock(this);
    mock.direct_calls += 1;
    // SAFETY: the runtime has that many bytes there.
    let bytes = unsafe { slice::from_raw_parts(from, size) };
    mock.storage.extend((usize::try_from(offset).unwrap()..).zip(bytes.iter().copied()));
}

/// It serves as either kind of store.
pub static OPERATIONS: Operations = Operations {
    version: VERSION,
    open: Some(open),
    close: None,
    layout: Some(layout),
    alloc: Some(alloc),
    free: Some(free),
    alloc_size: Some(alloc_size),
    resize: None,
    thread_exit: None,
    read: Some(read),
    write: Some(write),
    pin: Some(pin),
    unpin: Some(unpin),
    flush: Some(flush),
    fork: Some(fork),
    counters: None,
};
