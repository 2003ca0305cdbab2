//! Serves one store's backing memory from another store.

use core::ptr;

use ringfort_abi::pointer::{self, MAX_STORES};
use ringfort_abi::store::{Below, Host, NO_BLOCK, THREAD_BYTES};

use crate::host::HOST;
use crate::lock::{Lock, Once};
use crate::memory::{PAGE, Region};
use crate::stop::stop;
use crate::store::{Access, Locals, Store, offset};

/// By the number of the lower store.
static LOWER: [Once<Lower>; MAX_STORES] = [const { Once::new() }; _];
static HOSTS: [Once<Host>; MAX_STORES] = [const { Once::new() }; _];

/// The table comes first, so that its address is that of the whole.
#[repr(C)]
struct Lower {
    table: Below,
    store: Store,
    /// The store sees all callers as one thread. The upper store holds them off during a fork.
    locals: Lock<Region>,
}

/// The host of the store that is stacked on this one.
pub fn over(store: &Store) -> &'static Host {
    let lower = LOWER[store.number].call_once(|| Lower {
        table: Below { alloc, read, write },
        store: store.alias(),
        locals: Lock::new(Region::needed(THREAD_BYTES)),
    });
    _ = ptr::from_ref(lower).expose_provenance();
    HOSTS[store.number].call_once(|| Host { untrusted_alloc, below: Some(&lower.table), ..HOST })
}

extern "C" fn untrusted_alloc(_: usize) -> *mut u8 {
    stop!("a stacked store asked for untrusted memory, and must use the store below it")
}

impl Lower {
    /// # Safety
    /// The table is one that [`over`] made.
    unsafe fn with<R>(table: &Below, work: impl FnOnce(&Store, Locals) -> R) -> R {
        // SAFETY: the caller's promise.
        let lower = unsafe { &*ptr::with_exposed_provenance::<Self>(ptr::from_ref(table).addr()) };
        let locals = lower.locals.lock();
        work(&lower.store, Locals(locals.address() as _))
    }
}

unsafe extern "C" fn alloc(table: &Below, size: usize) -> u64 {
    // SAFETY: `store.h` has the caller pass its own table.
    let block = unsafe { Lower::with(table, |store, own| store.alloc(own, size, PAGE, false)) };
    block.map_or(NO_BLOCK, offset)
}

unsafe extern "C" fn read(table: &Below, offset: u64, to: *mut u8, size: usize) {
    // SAFETY: as in `alloc`, and the caller has that many bytes.
    unsafe { Lower::with(table, |store, own| transfer(store, own, offset, to, size, false)) }
}

unsafe extern "C" fn write(table: &Below, offset: u64, from: *const u8, size: usize) {
    // SAFETY: as in `read`.
    unsafe {
        Lower::with(table, |store, own| transfer(store, own, offset, from.cast_mut(), size, true));
    }
}

/// # Safety
/// `size` bytes at `plain` can be read if `write` is set, and written if not.
unsafe fn transfer(store: &Store, own: Locals, at: u64, plain: *mut u8, size: usize, write: bool) {
    let start = pointer::join(store.number, usize::try_from(at).unwrap_or(usize::MAX));
    let cache = match &store.access {
        // SAFETY: the caller's promise.
        Access::Direct(direct) if write => return unsafe { direct.write(start, plain as _, size) },
        // SAFETY: the caller's promise.
        Access::Direct(direct) => return unsafe { direct.read(start, plain as _, size) },
        Access::Cached(cache) => cache,
    };
    let mut done = 0;
    while done < size {
        let Some(pin) = cache.pin(own, start + done, write) else {
            stop!("the store over {store} used bytes that it never allocated")
        };
        let (frame, step) = (pin.frame as *mut u8, cache.room(start + done).min(size - done));
        // SAFETY: the caller's promise, and the page is pinned.
        unsafe {
            let (from, to) =
                if write { (plain.add(done), frame) } else { (frame, plain.add(done)) };
            ptr::copy_nonoverlapping(from, to, step);
        }
        cache.unpin(pin);
        done += step;
    }
}
