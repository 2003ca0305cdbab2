//! Turns the plan into a running program, and finds the calling thread.

use core::ffi::{CStr, c_char};
use core::sync::atomic::Ordering::Relaxed;

use ringfort_abi::PlannedStore;
use ringfort_abi::calls::{__ringfort_plan_v1 as PLAN, __ringfort_thread};
use ringfort_abi::pointer::{self, MAX_STORES};
use ringfort_abi::store::{CIPHER_AEGIS, Params};

use crate::host::{HOST, UNTRUSTED_LEFT};
use crate::lock::Once;
use crate::options::Options;
use crate::runtime::Runtime;
use crate::stop::{Text, refuse};
use crate::store::{Description, Store};
use crate::thread::{Geometry, Thread};
use crate::twins::Twins;
use crate::{stack, system};

const DEFAULT_CACHE: usize = 64 << 20;
const DEFAULT_PREFETCH: u32 = 8;
const DEFAULT_VERSIONS: usize = 4 << 20;

/// Complete when the stores are open.
static RUNTIME: Once<Runtime> = Once::new();
/// Complete when the global variables have their values too.
static STARTED: Once<()> = Once::new();

/// The calling thread, ready for use, or `None` in a program without stores.
#[inline]
pub fn thread() -> Option<&'static Thread> {
    system::known_thread().filter(|thread| thread.is_bound()).or_else(first_call)
}

#[cold]
fn first_call() -> Option<&'static Thread> {
    // SAFETY: the pass defines the block as the ABI says.
    let thread = unsafe { Thread::from_block(__ringfort_thread()) };
    let Some(thread) = thread else {
        STARTED.call_once(|| _ = configure());
        return None;
    };
    if !thread.is_bound() {
        thread.shielded(|| {
            // A store that calls the program while it opens is stopped here, or it would wait for
            // itself.
            thread.lock();
            let runtime = RUNTIME.call_once(|| open(&configure()));
            thread.unlock();
            thread.bind(runtime);
            STARTED.call_once(|| fill_globals(thread));
            system::learn_thread(thread);
        });
    }
    Some(thread)
}

/// Flushes and closes the stores that ask for it. They go on answering.
pub fn close(thread: &'static Thread) {
    for store in thread.runtime().stores().filter(|store| store.closes()) {
        flush(thread, pointer::join(store.number, 0), 1 << pointer::STORE_SHIFT);
        thread.enter(|_| store.close());
    }
}

/// Writes the changed pages among these bytes to the storage beneath, if they are cached.
pub fn flush(thread: &'static Thread, address: usize, size: usize) {
    if let Some(cache) = thread.runtime().store_of(address).and_then(Store::cache) {
        thread.enter(|state| {
            state.forget(address, size);
            cache.flush(address, size);
        });
    }
}

fn configure() -> Options<'static> {
    let parse = |text, source| {
        Options::parse(text, false).unwrap_or_else(|error| refuse!("{source}: {error}"))
    };
    // SAFETY: the plan's strings are constants.
    let mut options = parse(unsafe { text(PLAN.options) }.to_bytes(), "the options of the link");
    if PLAN.options_locked == 0 {
        options = options.or(&parse(system::environment(), "RINGFORT_OPTIONS"));
    }
    options = options.or(&system::defaults());
    UNTRUSTED_LEFT.store(options.backing_size.unwrap_or(usize::MAX), Relaxed);
    system::configure(&options, PLAN.store_count > 0);
    options
}

/// The program's stores, by number.
pub fn planned() -> &'static [PlannedStore] {
    // SAFETY: the plan's arrays are constants of these lengths.
    unsafe { array(PLAN.stores, PLAN.store_count) }
}

fn open(shared: &Options<'_>) -> Runtime {
    // SAFETY: as in `planned`.
    let (planned, heap) = (planned(), unsafe { array(PLAN.heap, PLAN.heap_count) });
    let takes_a_part =
        |store: &&PlannedStore| store.direct == 0 && own_options(store).cache.is_none();
    let parts = planned.iter().filter(takes_a_part).count().max(1);

    let mut stores = [const { None }; MAX_STORES];
    // A store may use the one below it while it opens.
    for (number, planned) in planned.iter().enumerate().rev() {
        let own = own_options(planned);
        let options = own.or(shared);
        let cache = options.cache.unwrap_or(DEFAULT_CACHE);
        let description = Description {
            number,
            // SAFETY: the plan's strings and tables are constants.
            name: unsafe { text(planned.name) },
            // SAFETY: as above.
            operations: unsafe { &*planned.operations },
            direct: planned.direct != 0,
            annotated: planned.annotated != 0,
            // SAFETY: as above.
            has_files: !unsafe { text(planned.files) }.is_empty(),
            cache_option: cache,
        };
        let params = Params {
            // Store zero, which stands for none, is the last to open.
            host: stores[planned.below].as_ref().map_or(&HOST, stack::over),
            name: planned.name,
            settings: planned.settings,
            page_size: planned.page_size,
            cache_size: own.cache.unwrap_or(cache / parts),
            reserved: planned.reserved as u64,
            prefetch: options.prefetch.unwrap_or(DEFAULT_PREFETCH),
            cipher: options.cipher.unwrap_or(CIPHER_AEGIS),
            table_size: options.versions.unwrap_or(DEFAULT_VERSIONS),
        };
        stores[number] = Some(Store::open(&description, &params));
    }
    let shift = u32::try_from(PLAN.granule_shift).expect("a granule fits in memory");
    Runtime { stores, geometry: Geometry::new(shift), heap, twins: Twins::new() }
}

fn own_options(store: &PlannedStore) -> Options<'static> {
    // SAFETY: the plan's strings are constants.
    let (name, options) = unsafe { (text(store.name), text(store.options)) };
    Options::parse(options.to_bytes(), true).unwrap_or_else(|error| {
        refuse!("the options of store `{}`: {error}", Text(name.to_bytes()))
    })
}

fn fill_globals(thread: &'static Thread) {
    // SAFETY: the plan lists variables that have these sizes, each with a value of the same size.
    unsafe {
        for global in array(PLAN.globals, PLAN.global_count) {
            thread.copy(global.address, global.value as usize, global.size);
        }
    }
}

unsafe fn text(text: *const c_char) -> &'static CStr {
    // SAFETY: the caller passes a constant C string.
    unsafe { CStr::from_ptr(text) }
}

unsafe fn array<T>(start: *const T, length: usize) -> &'static [T] {
    // SAFETY: the caller passes a constant array. An empty one may be null.
    if length == 0 { &[] } else { unsafe { core::slice::from_raw_parts(start, length) } }
}
