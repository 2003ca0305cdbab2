//! One thread's block, and the way into the runtime.
//!
//! Generated code and signal handlers read the block at any moment, so it is made of cells. The
//! rest of the thread's [`State`] is reached only through [`Thread::enter`], which defers signals
//! and so has it to itself.

use core::cell::{Cell, UnsafeCell};
use core::mem::{MaybeUninit, offset_of};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64, compiler_fence};

use ringfort_abi::store::THREAD_BYTES;
use ringfort_abi::{HELD_SLOTS, LARGEST_LOAD, PRIVATE_BYTES, TLB_ENTRIES, ThreadBlock};

use crate::debts::Debts;
use crate::extent::Extent;
use crate::heap::Scope;
use crate::memory::Region;
use crate::runtime::Runtime;
use crate::stop::stop;
use crate::store::{Locals, Store};
use crate::system::{self, Errno};
use crate::tlb::Pins;

pub const PIECE_SLOTS: usize = 2;
/// How many loans can ride on TLB entries, with no pin of their own.
pub const LOAN_SLOTS: usize = 4;
/// Where each use of [`Private::named`] starts. The pieces come first.
pub const FIRST_LOAN_SLOT: usize = PIECE_SLOTS;
pub const COPY_SLOT: usize = FIRST_LOAN_SLOT + LOAN_SLOTS;
pub const NAMED_SLOTS: usize = COPY_SLOT + 1;

/// In [`Private::depth`]: the [`State`] is in use.
const ENTERED: u32 = 1;
/// In [`Private::depth`]: one for each [`Thread::shielded`] in progress.
const SHIELD: u32 = 2;

/// How addresses map to TLB entries. With all zeros, every address misses in entry 0.
#[derive(Clone, Copy)]
pub struct Geometry {
    shift: u32,
    mask: u32,
    pub granule: usize,
}

impl Geometry {
    pub fn new(shift: u32) -> Self {
        Self { shift, mask: u32::MAX, granule: 1 << shift }
    }

    #[inline]
    pub fn entry(self, address: usize) -> usize {
        (address.wrapping_shr(self.shift) & self.mask as usize) % TLB_ENTRIES
    }

    /// The bytes of its granule that come before `address`.
    #[inline]
    pub fn within(self, address: usize) -> usize {
        address & self.granule.wrapping_sub(1)
    }

    /// The first address of its granule.
    #[inline]
    pub fn base(self, address: usize) -> usize {
        address & self.granule.wrapping_neg()
    }

    /// The bytes from `address` to the end of its granule.
    #[inline]
    pub fn room(self, address: usize) -> usize {
        self.granule.wrapping_sub(self.within(address))
    }
}

/// [`ThreadBlock`], with its types. All zeros is a thread that has not called the runtime yet.
#[repr(C, align(64))]
pub struct Thread {
    private: Private,
    padding: MaybeUninit<[u8; PRIVATE_BYTES - size_of::<Private>()]>,
    pub held: [Cell<usize>; HELD_SLOTS],
    pub readable: [Cell<usize>; TLB_ENTRIES],
    pub writable: [Cell<usize>; TLB_ENTRIES],
    pub distance: [Cell<usize>; TLB_ENTRIES],
}

const _: () = assert!(
    size_of::<Thread>() == size_of::<ThreadBlock>()
        && offset_of!(Thread, held) == offset_of!(ThreadBlock, held)
        && offset_of!(Thread, readable) == offset_of!(ThreadBlock, readable)
        && offset_of!(Thread, writable) == offset_of!(ThreadBlock, writable)
        && offset_of!(Thread, distance) == offset_of!(ThreadBlock, distance)
);

#[repr(C, align(64))]
pub struct Private {
    /// Where `__ringfort_load` puts what cannot be read in place.
    pub loaded: Cell<[u8; LARGEST_LOAD]>,
    /// For lookups that have not asked what the address is. It stays zero in a program with a
    /// direct store, whose addresses must not choose which cache line is read.
    pub unchecked: Cell<Geometry>,
    runtime: Cell<Option<&'static Runtime>>,
    /// The innermost open annotation.
    pub scope: Cell<Scope>,
    /// The number of debts.
    pub height: Cell<usize>,
    /// A bit for each signal that is blocked until the thread leaves the runtime.
    pub deferred: AtomicU64,
    depth: AtomicU32,
    /// Whether `state` holds one.
    attached: Cell<bool>,
    /// Whether the thread has begun to exit.
    pub exiting: Cell<bool>,
    /// The runtime's own slots that work as `held` does.
    pub named: [Cell<usize>; NAMED_SLOTS],
    /// For reading and for writing: the last run of entries whose frames were found in order.
    pub extents: [Cell<Extent>; 2],
    state: UnsafeCell<MaybeUninit<State>>,
}

impl core::ops::Deref for Thread {
    type Target = Private;

    #[inline]
    fn deref(&self) -> &Private {
        &self.private
    }
}

/// What a thread has while it uses the runtime.
pub struct State {
    pub thread: &'static Thread,
    pub runtime: &'static Runtime,
    pub pins: Pins,
    pub debts: Debts,
    /// A buffer for each held slot, through which loops use direct stores.
    pub fetched: Option<Region>,
    locals: Region,
    errno: Errno,
}

impl State {
    #[inline]
    pub fn locals(&self, store: &Store) -> Locals {
        Locals(self.locals.address().wrapping_add(store.number.wrapping_mul(THREAD_BYTES)) as _)
    }
}

impl Thread {
    /// # Safety
    /// `block` is null, or the calling thread's own and written only as the ABI says.
    #[inline]
    pub unsafe fn from_block(block: *mut ThreadBlock) -> Option<&'static Self> {
        // SAFETY: the layouts agree, zeros are a valid `Thread`, and it is not `Sync`, so the
        // reference cannot outlive its thread.
        unsafe { block.cast::<Self>().as_ref() }
    }

    #[inline]
    pub fn is_bound(&self) -> bool {
        self.runtime.get().is_some()
    }

    pub fn bind(&self, runtime: &'static Runtime) {
        self.shielded(|| {
            if runtime.stores().all(|store| store.cache().is_some()) {
                self.unchecked.set(runtime.geometry);
            }
            self.runtime.set(Some(runtime));
        });
    }

    #[inline]
    pub fn runtime(&self) -> &'static Runtime {
        self.runtime.get().expect("a thread is bound before it is used")
    }

    pub fn is_attached(&self) -> bool {
        self.attached.get()
    }

    /// Whether the thread is in the runtime or in a store.
    #[inline]
    pub fn is_inside(&self) -> bool {
        self.depth.load(Relaxed) != 0
    }

    /// Runs `work` with the thread's state, with signals deferred, and without changing `errno`.
    #[inline]
    pub fn enter<R>(&'static self, work: impl FnOnce(&mut State) -> R) -> R {
        self.lock();
        if !self.attached.get() {
            self.attach();
        }
        // SAFETY: it is attached, and until `unlock` every other attempt to enter is stopped.
        let state = unsafe { (*self.state.get()).assume_init_mut() };
        let errno = state.errno.get();
        let result = work(state);
        state.errno.set(errno);
        self.unlock();
        result
    }

    /// Runs `work`, which may enter, with signals deferred.
    pub fn shielded<R>(&self, work: impl FnOnce() -> R) -> R {
        self.shield();
        let result = work();
        self.unshield();
        result
    }

    pub fn shield(&self) {
        self.depth.store(self.depth.load(Relaxed) + SHIELD, Relaxed);
        compiler_fence(SeqCst);
    }

    pub fn unshield(&self) {
        self.rise(SHIELD);
    }

    /// Defers signals, and makes any entry before [`Self::unlock`] stop the program.
    #[inline]
    pub fn lock(&self) {
        let depth = self.depth.load(Relaxed);
        if depth & ENTERED != 0 {
            reentered();
        }
        self.depth.store(depth | ENTERED, Relaxed);
        compiler_fence(SeqCst);
    }

    #[inline]
    pub fn unlock(&self) {
        self.rise(ENTERED);
    }

    #[inline]
    fn rise(&self, by: u32) {
        compiler_fence(SeqCst);
        self.depth.store(self.depth.load(Relaxed).wrapping_sub(by), Relaxed);
        compiler_fence(SeqCst);
        if self.deferred.load(Relaxed) != 0 {
            self.take_signals();
        }
    }

    #[cold]
    fn take_signals(&self) {
        if !self.is_inside() {
            system::unblock_signals(self.deferred.swap(0, Relaxed));
        }
    }

    #[cold]
    fn attach(&'static self) {
        let runtime = self.runtime();
        let state = State {
            thread: self,
            runtime,
            pins: Pins::new(),
            debts: Debts::new(),
            fetched: None,
            locals: Region::needed(runtime.stores().count() * THREAD_BYTES),
            errno: Errno::of_this_thread(),
        };
        // SAFETY: the caller has locked the thread.
        unsafe { (*self.state.get()).write(state) };
        self.attached.set(true);
        system::watch_thread();
    }

    /// Settles every debt and gives back all that the thread has. Its next call starts afresh.
    ///
    /// # Safety
    /// The thread will not use a debt or a translation that it has now.
    pub unsafe fn detach(&'static self) {
        self.shielded(|| {
            if !self.attached.get() {
                return;
            }
            // SAFETY: the caller's promise.
            unsafe { self.unwind(0) };
            self.enter(|state| {
                state.release_all();
                state.runtime.stores().for_each(|store| store.thread_exit(state.locals(store)));
            });
            self.attached.set(false);
            // SAFETY: it was attached, and nothing has entered: `enter` has just succeeded.
            unsafe { (*self.state.get()).assume_init_drop() };
        });
    }
}

#[cold]
fn reentered() -> ! {
    stop!(
        "a store was used from inside the runtime: by a store's own code, by the handler of a \
         fault there, or by a signal or fork handler that uninstrumented code installed"
    )
}
