//! The TLB, the budget and the debts, over mock stores.

mod mock;
mod model;

use core::ffi::c_void;
use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::boxed::Box;
use std::sync::MutexGuard;
use std::vec::Vec;

use ringfort_abi::calls::Loan;
use ringfort_abi::pointer::{MAX_STORES, join};
use ringfort_abi::store::Params;
use ringfort_abi::{TLB_ENTRIES, ThreadBlock};

use self::mock::Mock;
use crate::budget::RESERVE;
use crate::runtime::Runtime;
use crate::store::{Description, Store};
use crate::thread::{Geometry, LOAN_SLOTS, State, Thread};
use crate::tlb::Place;
use crate::twins::Twins;

const GRANULE: usize = 64;
/// Addresses this far apart compete for an entry.
const WAY: usize = GRANULE * TLB_ENTRIES;
/// The stores. The second has pages of four granules.
const SMALL: usize = 0;
const LARGE: usize = 1;
const DIRECT: usize = 2;

struct World {
    runtime: &'static Runtime,
    mocks: Vec<*mut c_void>,
    threads: Vec<&'static Thread>,
}

impl World {
    fn new(frames: usize, threads: usize) -> Self {
        let (mut stores, mut mocks) = ([const { None }; MAX_STORES], Vec::new());
        for (number, page_size) in [(SMALL, GRANULE), (LARGE, 4 * GRANULE), (DIRECT, GRANULE)] {
            let description = Description {
                number,
                name: c"mock",
                operations: &mock::OPERATIONS,
                direct: number == DIRECT,
                annotated: false,
                has_files: false,
                cache_option: frames * 4096,
            };
            let params = Params {
                host: &crate::host::HOST,
                name: c"mock".as_ptr(),
                settings: c"".as_ptr(),
                page_size,
                cache_size: frames * page_size,
                reserved: 0,
                prefetch: 0,
                cipher: 0,
                table_size: 0,
            };
            stores[number] = Some(Store::open(&description, &params));
            mocks.push(mock::OPENED.get());
        }
        let geometry = Geometry::new(GRANULE.ilog2());
        let runtime =
            &*Box::leak(Box::new(Runtime { stores, geometry, heap: &[], twins: Twins::new() }));
        let thread = |_| {
            // SAFETY: the block is new and zeros, and one real thread plays all the parts in turn.
            let thread =
                unsafe { Thread::from_block(alloc_zeroed(Layout::new::<ThreadBlock>()).cast()) };
            thread.inspect(|thread| thread.bind(runtime)).unwrap()
        };
        Self { runtime, mocks, threads: (0..threads).map(thread).collect() }
    }

    fn mock(&self, store: usize) -> MutexGuard<'static, Mock> {
        mock::mock(self.mocks[store])
    }

    fn assert_nothing_leaks(&self) {
        // SAFETY: the test is over.
        self.threads.iter().for_each(|thread| unsafe { thread.detach() });
        for store in self.runtime.stores() {
            let mock = self.mock(store.number);
            assert_eq!((mock.pins, mock.blocks.len(), &mock.broken_rules[..]), (0, 0, &[][..]));
            assert!(store.cache().is_none_or(|cache| cache.budget.is_untouched()));
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        for store in self.runtime.stores() {
            *self.mock(store.number) = Mock::default();
        }
        for &thread in &self.threads {
            // SAFETY: `new` allocated it thus.
            unsafe {
                dealloc(
                    core::ptr::from_ref(thread).cast_mut().cast(),
                    Layout::new::<ThreadBlock>(),
                );
            };
        }
    }
}

fn touch(thread: &'static Thread, granules: core::ops::Range<usize>) {
    granules.for_each(|granule| _ = thread.piece(join(SMALL, granule * GRANULE), false));
}

fn is_in_tlb(thread: &Thread, granule: usize) -> bool {
    thread.lookup(thread.runtime().geometry, join(SMALL, granule * GRANULE), 1, false).is_some()
}

#[test]
fn a_thread_at_its_quota_drops_its_oldest_entry() {
    let world = World::new(256, 1);
    touch(world.threads[0], 0..200);
    let quota = world.mock(SMALL).pins;
    assert_eq!(quota, 80);
    assert!(
        (0..200).all(|granule| is_in_tlb(world.threads[0], granule) == (granule >= 200 - quota))
    );
}

#[test]
fn threads_end_with_equal_shares_and_one_that_waits_keeps_only_its_reserve() {
    let world = World::new(256, 2);
    let entries = |thread| (0..600).filter(|&granule| is_in_tlb(thread, granule)).count();
    for round in 0..3 {
        world.threads.iter().for_each(|thread| touch(thread, 200 * round..200 * (round + 1)));
    }
    assert_eq!([entries(world.threads[0]), entries(world.threads[1])], [RESERVE + 31; 2]);
    world.threads[0].enter(State::give_back);
    assert_eq!(entries(world.threads[0]), RESERVE);
    world.assert_nothing_leaks();
}

#[test]
#[should_panic = "too small for its threads: cache=1M serves 9, and cache=2M would serve 18"]
fn a_thread_too_many_is_told_what_cache_would_do() {
    let world = World::new(256, 10);
    world.threads.iter().for_each(|thread| touch(thread, 0..1));
}

#[test]
fn a_thread_that_has_left_frees_its_reserve_and_can_come_back() {
    let world = World::new(34, 2);
    for thread in [0, 1, 0].map(|index| world.threads[index]) {
        touch(thread, 0..50);
        // SAFETY: it uses no translation.
        unsafe { thread.detach() };
    }
    world.assert_nothing_leaks();
}

#[test]
fn a_read_entry_never_catches_a_write_through_null() {
    let world = World::new(64, 1);
    touch(world.threads[0], 0..1);
    assert_eq!(world.threads[0].lookup(world.runtime.geometry, 8, 8, true), None);
}

#[test]
#[should_panic = "is beyond all that was allocated in store `mock`"]
fn a_wild_address_can_be_asked_about_but_not_used() {
    let world = World::new(64, 1);
    for wild in [join(SMALL, mock::SIZE), join(9, 0)] {
        assert!(matches!(world.threads[0].translate(wild, true), Place::Wild));
    }
    world.threads[0].piece(join(SMALL, mock::SIZE), false);
}

#[test]
fn a_direct_store_gets_one_call_for_a_copy_and_never_chooses_an_entry() {
    let world = World::new(64, 1);
    let (thread, bytes) = (world.threads[0], [7_u8; 1000]);
    // SAFETY: both have that many bytes.
    unsafe { thread.copy(join(DIRECT, 5), bytes.as_ptr() as usize, bytes.len()) };
    assert_eq!(world.mock(DIRECT).direct_calls, 1);
    assert_eq!(thread.unchecked.get().entry(join(DIRECT, 5 * GRANULE)), 0);
    assert!(thread.readable.iter().all(|entry| entry.get() == 0));
}

#[test]
fn all_who_share_an_object_get_one_address_whatever_they_can_spare() {
    for address in [join(SMALL, 8), join(SMALL, GRANULE - 8), join(DIRECT, 8)] {
        let world = World::new(64, 2);
        let (rich, poor) = (world.threads[0], world.threads[1]);
        // SAFETY: the mocks have all these bytes, and no loan is used after its end.
        unsafe {
            (0..LOAN_SLOTS).for_each(|n| _ = poor.lend(join(SMALL, n * WAY), 1, Loan::Read));
            let shared = rich.lend(address, 40, Loan::Shared);
            assert_eq!(poor.lend(address, 40, Loan::Shared), shared);
            rich.unwind(0);
            (shared as *mut [u8; 40]).write([9; 40]);
            poor.unwind(0);
            assert_eq!((rich.lend(address, 40, Loan::Read) as *const [u8; 40]).read(), [9; 40]);
        }
        world.assert_nothing_leaks();
    }
}

#[test]
fn a_straggler_does_not_write_a_twin_over_the_next_use_of_its_memory() {
    let world = World::new(64, 2);
    let (straggler, owner, address) =
        (world.threads[0], world.threads[1], join(SMALL, GRANULE - 4));
    // SAFETY: the mock has these bytes, and no loan is used after its end.
    unsafe {
        (straggler.lend(address, 8, Loan::Shared) as *mut u64).write(1);
        owner.lend(address, 8, Loan::Shared);
        owner.unwind(0);
        owner.set(address, 0xff, 8);
        straggler.unwind(0);
        assert_eq!((owner.lend(address, 8, Loan::Read) as *const u64).read(), u64::MAX);
    }
}

#[test]
fn a_local_is_replaced_only_above_its_mark_and_deep_recursion_has_room() {
    let world = World::new(64, 1);
    let (thread, store) = (world.threads[0], world.runtime.store(SMALL));
    for depth in 0..2000 {
        // SAFETY: the blocks are not used.
        (0..2).for_each(|_| _ = unsafe { thread.local(store, (8, 8), 1, depth) });
    }
    assert_eq!((thread.height.get(), world.mock(SMALL).blocks.len()), (2000, 2000));
    world.assert_nothing_leaks();
}
