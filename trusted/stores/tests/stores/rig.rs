//! A safe way to call a store.

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::sync::{Arc, Mutex};
use std::{panic, slice};

use ringfort_abi::store::{self as abi, Layout, NO_BLOCK, Operations, THREAD_BYTES};
use ringfort_stores as _;

pub use crate::host::stop_of;
use crate::host::{HOST, STACKED, WORLD, World};

pub const PAGE: usize = 4096;
pub const MIB: usize = 1 << 20;

unsafe extern "C" {
    safe static ringfort_store_paged: Operations;
    safe static ringfort_store_oram: Operations;
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// The settings of an `oram`. Without them, the store is `paged`.
    pub oram: Option<&'static CStr>,
    pub stacked: bool,
    pub page_size: usize,
    pub frames: usize,
    pub reserved: usize,
    pub prefetch: u32,
    pub cipher: u32,
    pub backing_size: usize,
    /// With zero, every page has its counter in the tree.
    pub table_size: usize,
    /// Every key is the same.
    pub bad_random: bool,
}

pub const SETUP: Setup = Setup {
    oram: None,
    stacked: false,
    page_size: PAGE,
    frames: 64,
    reserved: 0,
    prefetch: 0,
    cipher: abi::CIPHER_AEGIS,
    backing_size: 1 << 40,
    table_size: 4 * MIB,
    bad_random: false,
};

/// Sizes of the flat table: for every page of a test, for none, and for the first few.
pub const TABLES: [usize; 3] = [SETUP.table_size, 0, 8 * 11];

impl Setup {
    fn operations(&self) -> &'static Operations {
        if self.oram.is_some() { &ringfort_store_oram } else { &ringfort_store_paged }
    }
}

#[repr(align(64))]
struct Area([u8; THREAD_BYTES]);

/// One thread's use of a store.
pub struct Store {
    world: Arc<World>,
    this: usize,
    area: Box<Area>,
}

/// A pinned page.
pub struct Pin {
    page: usize,
    pub frame: usize,
    write: bool,
}

/// Calls a member of the table, with `self` first.
macro_rules! call {
    ($store:ident.$member:ident($($argument:expr),*)) => {{
        let member = $store.world.setup.operations().$member.unwrap();
        // SAFETY: the arguments are as `store.h` asks.
        unsafe { member($store.this as *mut c_void, $($argument),*) }
    }};
}

impl Store {
    pub fn open(setup: Setup) -> Self {
        let world =
            Arc::new(World { setup, trusted: Mutex::default(), untrusted: Mutex::default() });
        WORLD.set(Some(world.clone()));
        let params = abi::Params {
            host: if setup.stacked { &STACKED } else { &HOST },
            name: c"tested".as_ptr(),
            settings: setup.oram.unwrap_or_default().as_ptr(),
            page_size: setup.page_size,
            cache_size: setup.frames * setup.page_size,
            reserved: setup.reserved as u64,
            prefetch: setup.prefetch,
            cipher: setup.cipher,
            table_size: setup.table_size,
        };
        // SAFETY: the parameters are as `store.h` asks.
        let this = unsafe { setup.operations().open.unwrap()(&params) } as usize;
        assert_ne!(this, 0);
        Self { world, this, area: Box::new(Area([0; _])) }
    }

    /// The same store, for the calling thread.
    pub fn join(&self) -> Self {
        WORLD.set(Some(self.world.clone()));
        Self { world: self.world.clone(), this: self.this, area: Box::new(Area([0; _])) }
    }

    fn area(&mut self) -> *mut c_void {
        self.area.0.as_mut_ptr().cast()
    }

    pub fn layout(&self) -> Layout {
        let mut layout = Layout::default();
        call!(self.layout(&mut layout));
        layout
    }

    pub fn try_alloc(&mut self, size: usize, align: usize, zeroed: bool) -> Option<usize> {
        let block = call!(self.alloc(self.area(), size, align, zeroed));
        (block != NO_BLOCK).then_some(block as usize)
    }

    pub fn alloc(&mut self, size: usize) -> usize {
        self.try_alloc(size, 16, false).unwrap()
    }

    pub fn free(&mut self, block: usize) {
        call!(self.free(self.area(), block as u64));
    }

    pub fn alloc_size(&self, block: usize) -> usize {
        call!(self.alloc_size(block as u64))
    }

    pub fn resize(&self, block: usize, size: usize) -> bool {
        call!(self.resize(block as u64, size))
    }

    pub fn exit(mut self) {
        call!(self.thread_exit(self.area()));
    }

    pub fn pin(&mut self, page: usize, write: bool) -> Option<Pin> {
        let frame = call!(self.pin(self.area(), page as u64, write)) as usize;
        (frame != 0).then_some(Pin { page, frame, write })
    }

    #[expect(clippy::needless_pass_by_value, reason = "the pin ends")]
    pub fn unpin(&self, pin: Pin) {
        call!(self.unpin(pin.page as u64, pin.frame as *mut u8, pin.write));
    }

    /// Brings a page in, and returns its frame's address.
    pub fn touch(&mut self, page: usize) -> usize {
        let pin = self.pin(page, false).unwrap();
        let frame = pin.frame;
        self.unpin(pin);
        frame
    }

    pub fn flush(&self, offset: usize, size: usize) {
        call!(self.flush(offset as u64, size as u64));
    }

    pub fn counter(&self, name: &str) -> usize {
        unsafe extern "C" fn note(all: *mut c_void, name: *const c_char, value: u64) {
            // SAFETY: the context is the map below, and the name is a C string.
            let (all, name) = unsafe { (&mut *all.cast::<HashMap<_, _>>(), CStr::from_ptr(name)) };
            all.insert(name.to_str().unwrap().to_owned(), value as usize);
        }
        let mut all = HashMap::<String, usize>::new();
        call!(self.counters(note, (&raw mut all).cast()));
        all[name]
    }

    pub fn read(&mut self, offset: usize, size: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        if self.world.setup.oram.is_some() {
            bytes.resize(size, 0xee);
            call!(self.read(offset as u64, bytes.as_mut_ptr(), size));
            return bytes;
        }
        self.pieces(offset, size, false, |pin, within, count| {
            bytes.extend(pin.read(within, count));
        });
        bytes
    }

    pub fn write(&mut self, offset: usize, mut bytes: &[u8]) {
        if self.world.setup.oram.is_some() {
            return call!(self.write(offset as u64, bytes.as_ptr(), bytes.len()));
        }
        self.pieces(offset, bytes.len(), true, |pin, within, count| {
            pin.write(within, bytes.split_off(..count).unwrap());
        });
    }

    fn pieces(
        &mut self,
        mut at: usize,
        size: usize,
        write: bool,
        mut each: impl FnMut(&Pin, usize, usize),
    ) {
        let (page_size, end) = (self.world.setup.page_size, at + size);
        while at < end {
            let count = (page_size - at % page_size).min(end - at);
            let pin = self.pin(at / page_size, write).unwrap();
            each(&pin, at % page_size, count);
            self.unpin(pin);
            at += count;
        }
    }

    /// Forks. The child runs `child`, and its result is returned; `None` if it failed.
    pub fn in_child(&mut self, child: impl FnOnce(&mut Self) -> Vec<u8>) -> Option<Vec<u8>> {
        let mut ends = [0; 2];
        // SAFETY: `pipe` fills the array with descriptors that nothing else owns.
        let [mut from, mut to] = unsafe {
            assert_eq!(libc::pipe(ends.as_mut_ptr()), 0);
            ends.map(|end| File::from_raw_fd(end))
        };
        call!(self.fork(abi::FORK_PREPARE));
        // SAFETY: the child uses only the store and `malloc`, which both prepare for a fork.
        let id = unsafe { libc::fork() };
        if id == 0 {
            // SAFETY: an alarm ends a child that hangs.
            unsafe { libc::alarm(100) };
            call!(self.fork(abi::FORK_CHILD));
            let result = panic::catch_unwind(panic::AssertUnwindSafe(|| child(self)));
            let failed = !result.is_ok_and(|bytes| to.write_all(&bytes).is_ok());
            // SAFETY: it only ends the process.
            unsafe { libc::_exit(failed.into()) }
        }
        call!(self.fork(abi::FORK_PARENT));
        drop(to);
        let (mut result, mut status) = (Vec::new(), -1);
        from.read_to_end(&mut result).unwrap();
        // SAFETY: the status is a local variable.
        unsafe { libc::waitpid(id, &raw mut status, 0) };
        (status == 0).then_some(result)
    }

    /// Each piece of untrusted memory, as the host sees it.
    pub fn backing(&mut self) -> Vec<&mut [u8]> {
        let pieces = self.world.untrusted.lock().unwrap();
        // SAFETY: the pieces are mapped, and tests that look at them have one thread.
        let view = |&(at, size)| unsafe { slice::from_raw_parts_mut(at as *mut u8, size) };
        pieces.iter().map(view).collect()
    }

    /// A copy of all the trusted memory that the store has.
    pub fn trusted(&self) -> Vec<u8> {
        let pieces = self.world.trusted.lock().unwrap();
        // SAFETY: the pieces are mapped, and tests that look at them have one thread.
        let view = |&(at, size)| unsafe { slice::from_raw_parts(at as *const u8, size) };
        pieces.iter().map(view).collect::<Vec<_>>().concat()
    }

    /// All that the host has given as trusted memory, touched or not.
    pub fn trusted_bytes(&self) -> usize {
        self.world.trusted.lock().unwrap().iter().map(|(_, size)| size.next_multiple_of(PAGE)).sum()
    }

    /// Makes any access to the backing memory fault.
    pub fn forbid_backing(&mut self) {
        for piece in self.backing() {
            // SAFETY: it changes only a mapping of our own.
            let status = unsafe { libc::mprotect(piece.as_mut_ptr().cast(), piece.len(), 0) };
            assert_eq!(status, 0);
        }
    }
}

impl Pin {
    pub fn read(&self, within: usize, count: usize) -> Vec<u8> {
        // SAFETY: tests stay within the frame, and within their own blocks.
        unsafe { slice::from_raw_parts((self.frame + within) as *const u8, count) }.to_vec()
    }

    pub fn write(&self, within: usize, bytes: &[u8]) {
        assert!(self.write);
        // SAFETY: as in `read`.
        unsafe { ((self.frame + within) as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
    }
}

/// A seeded source of numbers below a bound.
pub fn numbers(seed: u64) -> impl FnMut(usize) -> usize {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};
    let mut generator = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    move |bound| generator.next_u64() as usize % bound
}
