//! File-backed stores: files that are kept in another form than the program sees.
//!
//! The program's calls of the C library come to `calls`. Those that concern a file of ours go to
//! the [`Shelf`] of its store, and the rest go on to the library.
//!
//! Descriptors write through to the file's `contents`. Mappings use a cache of `frames`, which
//! descriptors read and keep up to date, so the two always agree.

mod areas;
mod calls;
mod contents;
mod descriptors;
mod frames;
mod keys;
mod maps;
mod names;
mod shelf;
mod slots;

use core::ffi::CStr;
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::Relaxed;

use ringfort_abi::calls::__ringfort_thread;
use ringfort_abi::pointer::{self, MAX_STORES, STORE_SHIFT};
use ringfort_stores::{CachedStore, Counters, Fork, Layout, Params, Store, export_cached};

use self::contents::Keeping;
pub use self::keys::configure;
use self::names::Patterns;
use self::shelf::Shelf;
use crate::lock::{Lock, Once};
use crate::memory::PAGE;
use crate::start;
use crate::stop::refuse;
use crate::thread::Thread;

/// By the store's number.
static VOLUMES: [Once<Volume>; MAX_STORES] = [const { Once::new() }; _];
/// The process that the tables describe. A child of `vfork` shares them, and must leave them alone.
static OWNER: AtomicI32 = AtomicI32::new(0);

/// One file-backed store.
struct Volume {
    number: usize,
    patterns: Patterns,
    keeping: Keeping,
    shelf: Lock<Shelf>,
}

fn volumes() -> impl Iterator<Item = &'static Volume> {
    VOLUMES.iter().filter_map(Once::get)
}

fn thread() -> &'static Thread {
    start::thread().expect("a program with a volume has a store")
}

/// Whether it is the runtime or a store that calls, perhaps while they start.
fn is_inside() -> bool {
    // SAFETY: the pass defines the block as the ABI says.
    unsafe { Thread::from_block(__ringfort_thread()) }.is_some_and(Thread::is_inside)
}

fn is_owner() -> bool {
    OWNER.load(Relaxed) == super::process()
}

impl Volume {
    fn with<R>(&self, work: impl FnOnce(&mut Shelf) -> R) -> R {
        thread().enter(|_| work(&mut self.shelf.lock()))
    }

    fn address(&self, page: usize) -> usize {
        pointer::join(self.number, page * PAGE)
    }

    /// Drops the thread's translations of some pages, and so its right to write them unseen.
    fn forget(&self, pages: Range<usize>) {
        thread().enter(|state| state.forget(self.address(pages.start), pages.len() * PAGE));
    }

    fn forget_all(&self) {
        self.forget(0..(1 << STORE_SHIFT) / PAGE);
    }
}

/// In a forked child, once it has its pins again: leaves the files that are being written to the
/// parent.
pub fn disown() {
    for volume in volumes() {
        OWNER.store(super::process(), Relaxed);
        volume.forget_all();
        volume.with(Shelf::disown);
    }
}

/// What the runtime knows a volume by. Its pages are those of the mappings.
struct Mapped(&'static Volume);

export_cached!(file, Mapped);

impl Store for Mapped {
    type Thread = ();

    const CLOSES: bool = true;

    fn open(params: &Params) -> Option<Self> {
        // SAFETY: the plan's strings and tables are constants.
        let text = |text| unsafe { CStr::from_ptr(text) };
        let mut stores = start::planned().iter().enumerate();
        let (number, planned) = stores.find(|(_, it)| text(it.name).to_str() == Ok(params.name))?;
        // SAFETY: as above.
        let keeping =
            Keeping::new(unsafe { planned.format.as_ref() }, text(planned.settings), params);
        if !calls::find_library() {
            refuse!(
                "store `{}` needs a program that is linked with the shared C library",
                params.name
            );
        }
        descriptors::prepare(params.host)?;
        OWNER.store(super::process(), Relaxed);
        let shelf = Lock::new(Shelf::new(params.cache_size / PAGE)?);
        let patterns = Patterns::new(text(planned.files).to_bytes());
        Some(Self(VOLUMES[number].call_once(|| Volume { number, patterns, keeping, shelf })))
    }

    fn close(&self) {
        self.0.shelf.lock().exit();
    }

    fn alloc(&self, (): &mut (), _: usize, _: usize, _: bool) -> Option<usize> {
        None
    }

    fn free(&self, (): &mut (), _: usize) {
        crate::stop::stop!("a pointer into a mapped file was freed");
    }

    fn alloc_size(&self, _: usize) -> usize {
        0
    }

    fn fork(&self, phase: Fork) {
        if phase == Fork::Prepare {
            return core::mem::forget(self.0.shelf.lock());
        }
        // SAFETY: this thread took the lock when it prepared, and holds it until the last line.
        unsafe {
            match &mut *self.0.shelf.as_mut_ptr() {
                child if phase == Fork::Child => child.forget_pins(),
                parent if parent.is_bequeathed => parent.let_go(),
                _ => {}
            }
            self.0.shelf.force_unlock();
        }
    }

    fn counters(&self, report: &mut Counters) {
        self.0.shelf.lock().frames.counters(report);
    }
}

impl CachedStore for Mapped {
    fn layout(&self) -> Layout {
        self.0.shelf.lock().frames.layout()
    }

    fn pin(&self, (): &mut (), page: usize, write: bool) -> Option<NonNull<u8>> {
        NonNull::new(self.0.shelf.lock().pin(page, write)? as _)
    }

    fn unpin(&self, page: usize, frame: NonNull<u8>, write: bool) {
        self.0.shelf.lock().unpin(page, frame.addr().get(), write);
    }

    fn flush(&self, bytes: Range<usize>) {
        // What cannot be saved stays changed, and the next sync reports it.
        _ = self.0.shelf.lock().save_pages(bytes.start / PAGE..bytes.end.div_ceil(PAGE), false);
    }
}
