//! A host for a store to run on.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::io::Read;
use std::sync::{Arc, Mutex, mpsc};
use std::{ptr, slice, thread};

use ringfort_abi::store::{self as abi, Below, NO_BLOCK};

use crate::rig::{PAGE, Setup};

/// The host of one store. Its functions have no argument to find it by, so each thread names it.
pub struct World {
    pub setup: Setup,
    pub trusted: Mutex<Vec<(usize, usize)>>,
    pub untrusted: Mutex<Vec<(usize, usize)>>,
}

impl Drop for World {
    fn drop(&mut self) {
        for list in [&self.trusted, &self.untrusted] {
            for &(address, size) in list.lock().unwrap().iter() {
                // SAFETY: `map` made it, and the store is no longer used.
                unsafe { libc::munmap(address as *mut c_void, size) };
            }
        }
    }
}

thread_local! {
    pub static WORLD: RefCell<Option<Arc<World>>> = const { RefCell::new(None) };
    static STOPS: RefCell<Option<mpsc::Sender<String>>> = const { RefCell::new(None) };
}

fn world() -> Arc<World> {
    WORLD.with_borrow(|world| world.clone().unwrap())
}

fn map(list: &Mutex<Vec<(usize, usize)>>, size: usize, most: usize) -> *mut u8 {
    let mut list = list.lock().unwrap();
    if size > most - list.iter().map(|(_, size)| size).sum::<usize>() {
        return ptr::null_mut();
    }
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new mapping at no fixed address disturbs nothing.
    let memory = unsafe {
        libc::mmap(ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
    };
    assert_ne!(memory, libc::MAP_FAILED);
    list.push((memory as usize, size));
    memory.cast()
}

extern "C" fn trusted_alloc(size: usize) -> *mut u8 {
    map(&world().trusted, size, usize::MAX)
}

extern "C" fn trusted_free(_: *mut u8, _: usize) {}

extern "C" fn untrusted_alloc(size: usize) -> *mut u8 {
    assert!(size.is_multiple_of(PAGE));
    map(&world().untrusted, size, world().setup.backing_size)
}

unsafe extern "C" fn random(bytes: *mut u8, size: usize) {
    // SAFETY: the store passes a buffer of that size.
    let bytes = unsafe { slice::from_raw_parts_mut(bytes, size) };
    if world().setup.bad_random {
        bytes.fill(4);
    } else {
        File::open("/dev/urandom").unwrap().read_exact(bytes).unwrap();
    }
}

extern "C" fn pause() {
    thread::yield_now();
}

unsafe extern "C" fn stop(message: *const c_char) -> ! {
    // SAFETY: the store passes a C string.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    let Some(stops) = STOPS.take() else { panic!("the store stopped: {message}") };
    stops.send(message).unwrap();
    loop {
        thread::park();
    }
}

extern "C" fn expect_dense(_: *mut u8, _: usize) {}

pub static HOST: abi::Host = abi::Host {
    trusted_alloc,
    trusted_free,
    untrusted_alloc,
    random,
    pause,
    stop,
    expect_dense,
    below: None,
};

/// The offsets of the store beneath are addresses of untrusted memory.
extern "C" fn alloc_below(_: &Below, size: usize) -> u64 {
    Some(untrusted_alloc(size) as u64).filter(|&address| address != 0).unwrap_or(NO_BLOCK)
}

unsafe extern "C" fn read_below(_: &Below, offset: u64, to: *mut u8, size: usize) {
    // SAFETY: the store stays within what it was given, and passes a buffer of that size.
    unsafe { to.copy_from(offset as *const u8, size) };
}

unsafe extern "C" fn write_below(_: &Below, offset: u64, from: *const u8, size: usize) {
    // SAFETY: as in `read_below`.
    unsafe { from.copy_to(offset as *mut u8, size) };
}

pub static STACKED: abi::Host = abi::Host {
    below: Some(&Below { alloc: alloc_below, read: read_below, write: write_below }),
    ..HOST
};

/// The message with which a store stops the test, if it does. The test's thread then never wakes.
pub fn stop_of(test: impl FnOnce() + Send + 'static) -> Option<String> {
    let (stops, stopped) = mpsc::channel();
    let thread = thread::spawn(move || {
        STOPS.set(Some(stops));
        test();
    });
    let message = stopped.recv().ok();
    if message.is_none() {
        thread.join().unwrap();
    }
    message
}
