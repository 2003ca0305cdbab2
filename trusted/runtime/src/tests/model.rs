//! Random programs, played as generated code would play them. After every step, each translation
//! that a thread may still use must be pinned, and every byte must be as in plain memory.

use std::boxed::Box;
use std::collections::HashMap;
use std::vec::Vec;
use std::{format, mem, ptr, slice, vec};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ringfort_abi::HELD_SLOTS;
use ringfort_abi::calls::Loan;
use ringfort_abi::pointer::{join, split};
use ringfort_abi::store::FORK_CHILD;

use super::{DIRECT, GRANULE, LARGE, SMALL, WAY, World};
use crate::thread::{PIECE_SLOTS, State, Thread};

const THREADS: usize = 2;
/// Exactly two reserves, and room for both threads' handlers and loans.
const FRAMES: usize = 56;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// A slot of `held`, or beyond those a piece slot.
    Hold {
        slot: usize,
        address: usize,
        write: bool,
    },
    Copy {
        to: usize,
        from: usize,
        size: usize,
    },
    Set {
        to: usize,
        byte: u8,
        size: usize,
    },
    Plain {
        entry: usize,
    },
    Sweep {
        store: usize,
    },
    Lend {
        address: usize,
        size: usize,
        loan: Loan,
    },
    Scratch {
        size: usize,
    },
    Local,
    Signal,
    Unwind {
        debts: usize,
    },
    GiveBack,
    Flush {
        address: usize,
    },
    Exit,
    Fork,
}

fn cached() -> impl Strategy<Value = usize> {
    let offset = (0..3_usize, 0..12 * GRANULE).prop_map(|(way, within)| way * WAY + within);
    (prop_oneof![3 => Just(SMALL), 1 => Just(LARGE)], offset)
        .prop_map(|(store, at)| join(store, at))
}

fn address() -> impl Strategy<Value = usize> {
    prop_oneof![5 => cached(), 1 => (0..4 * GRANULE).prop_map(|at| join(DIRECT, at))]
}

fn step() -> impl Strategy<Value = Step> {
    let size = || prop_oneof![0..16_usize, 0..5 * GRANULE];
    let loan = prop_oneof![Just(Loan::Read), Just(Loan::Write), Just(Loan::Shared)];
    prop_oneof![
        12 => (0..HELD_SLOTS + PIECE_SLOTS, cached(), any::<bool>())
            .prop_map(|(slot, address, write)| Step::Hold { slot, address, write }),
        6 => (address(), address(), size()).prop_map(|(to, from, size)| Step::Copy { to, from, size }),
        6 => (address(), any::<u8>(), size()).prop_map(|(to, byte, size)| Step::Set { to, byte, size }),
        2 => (0..12_usize).prop_map(|entry| Step::Plain { entry }),
        1 => (SMALL..=LARGE).prop_map(|store| Step::Sweep { store }),
        6 => (address(), size(), loan).prop_map(|(address, size, loan)| Step::Lend { address, size, loan }),
        1 => (0..100_000_usize).prop_map(|size| Step::Scratch { size }),
        2 => (1..6_usize).prop_map(|debts| Step::Unwind { debts }),
        1 => cached().prop_map(|address| Step::Flush { address }),
        2 => prop::sample::select(&[Step::Local, Step::Signal, Step::GiveBack, Step::Exit, Step::Fork][..]),
    ]
}

#[derive(Clone, Copy)]
struct Translation {
    address: usize,
    place: usize,
    write: bool,
}

type Slots = [Option<Translation>; HELD_SLOTS + PIECE_SLOTS];

enum Owed {
    InPlace(Translation),
    /// What the interrupted code has: its slots, and the entries that it may just have checked.
    Handler(Box<Slots>, Vec<Translation>),
    Other,
}

#[derive(Default)]
struct Player {
    slots: Slots,
    /// Each with the mark from before it.
    debts: Vec<(usize, Owed)>,
}

struct Game {
    world: World,
    players: [Player; THREADS],
    memory: HashMap<usize, u8>,
}

/// The entries that generated code could use, among those that the steps can fill.
fn entries(thread: &Thread) -> Vec<Translation> {
    let entry = |entry: usize| {
        let address = thread.readable[entry].get();
        let place = address.wrapping_add(thread.distance[entry].get());
        assert!(split(address).is_some() || address == place);
        split(address).map(|_| Translation {
            address,
            place,
            write: thread.writable[entry].get() == address,
        })
    };
    (0..64).filter_map(entry).collect()
}

impl Game {
    fn bytes(&self, address: usize, size: usize) -> Vec<u8> {
        (address..address + size).map(|at| self.memory.get(&at).copied().unwrap_or(0)).collect()
    }

    fn check(&self) {
        for (player, thread) in self.players.iter().zip(&self.world.threads) {
            let mut usable = entries(thread);
            usable.extend(player.slots.iter().flatten());
            for (_, owed) in &player.debts {
                match owed {
                    Owed::InPlace(loan) => usable.push(*loan),
                    Owed::Handler(slots, entries) => {
                        usable.extend(slots.iter().flatten().chain(entries));
                    }
                    Owed::Other => {}
                }
            }
            for Translation { address, place, write } in usable {
                let (store, offset) = split(address).unwrap();
                assert!(self.world.mock(store).has_pinned(offset, place, write), "{address:#x}");
                // SAFETY: it is pinned.
                assert_eq!(unsafe { *(place as *const u8) }, self.bytes(address, 1)[0]);
            }
        }
    }

    /// Reads the bytes of a loan, and changes them if it may. A copy is given back at once, since
    /// other steps would not see it.
    unsafe fn lend(&mut self, who: usize, address: usize, size: usize, loan: Loan) {
        let thread = self.world.threads[who];
        let mark = thread.height.get();
        // SAFETY: the mocks have these bytes.
        let bytes =
            unsafe { slice::from_raw_parts_mut(thread.lend(address, size, loan) as *mut u8, size) };
        assert_eq!(bytes, self.bytes(address, size));
        let (place, write) = (bytes.as_ptr() as usize, loan != Loan::Read);
        if write {
            for byte in &mut *bytes {
                *byte = byte.wrapping_add(1);
            }
            self.memory.extend((address..).zip(bytes.iter().copied()));
        }
        let (store, offset) = split(address).unwrap();
        if self.players[who].debts.len() < 7
            && self.world.mock(store).has_pinned(offset, place, write)
        {
            self.players[who]
                .debts
                .push((mark, Owed::InPlace(Translation { address, place, write })));
        } else {
            // SAFETY: the loan is over.
            unsafe { thread.unwind(mark) };
        }
    }

    unsafe fn play(&mut self, who: usize, step: Step) {
        let (thread, player) = (self.world.threads[who], &mut self.players[who]);
        let mark = thread.height.get();
        // SAFETY: the mocks have all the bytes that the steps name, and `players` forgets whatever
        // a step ends.
        unsafe {
            match step {
                Step::Hold { slot, address, write } => {
                    thread.held.iter().chain(&thread.named).nth(slot).unwrap().set(address);
                    let place = thread.piece(address, write).0;
                    player.slots[slot] = Some(Translation { address, place, write });
                }
                Step::Copy { to, from, size } => {
                    thread.copy(to, from, size);
                    self.memory.extend((to..).zip(self.bytes(from, size)));
                }
                Step::Set { to, byte, size } => {
                    thread.set(to, byte, size);
                    self.memory.extend((to..).zip(vec![byte; size]));
                }
                Step::Plain { entry } => _ = thread.piece(WAY + entry * GRANULE, true),
                Step::Sweep { store } => {
                    (20..60).for_each(|granule| {
                        _ = thread.piece(join(store, granule * GRANULE), false);
                    });
                }
                Step::Lend { address, size, loan } => self.lend(who, address, size, loan),
                Step::Scratch { size } => {
                    let buffer = thread.scratch(size).unwrap();
                    assert_eq!(buffer % 64, 0);
                    ptr::write_bytes(buffer as *mut u8, 1, size);
                    player.debts.push((mark, Owed::Other));
                }
                Step::Local => {
                    thread.local(self.world.runtime.store(LARGE), (8, 8), 0, 0);
                    player.debts.push((mark, Owed::Other));
                }
                Step::Signal => {
                    let interrupted =
                        Owed::Handler(mem::take(&mut player.slots).into(), entries(thread));
                    player.debts.push((mark, interrupted));
                    thread.interrupt();
                }
                Step::Unwind { debts } => {
                    let kept = player.debts.len().saturating_sub(debts);
                    for (mark, owed) in player.debts.drain(kept..).rev() {
                        thread.unwind(mark);
                        if let Owed::Handler(slots, _) = owed {
                            player.slots = *slots;
                        }
                    }
                }
                Step::GiveBack => thread.enter(State::give_back),
                Step::Flush { address } => thread.enter(|state| state.forget(address, 3 * GRANULE)),
                Step::Exit => {
                    thread.detach();
                    *player = Player::default();
                }
                Step::Fork => {
                    // The others' pins would be forgotten, but their unsaved writes with them.
                    (0..THREADS)
                        .filter(|&other| other != who)
                        .for_each(|other| self.play(other, Step::Exit));
                    self.world.runtime.stores().for_each(|store| store.fork(FORK_CHILD));
                    thread.enter(|state| state.repin());
                }
            }
        }
    }

    /// Handlers that hold more than the slack are stopped, by design.
    fn may(&self, step: Step) -> bool {
        let in_handler =
            |player: &Player| player.debts.iter().any(|debt| matches!(debt.1, Owed::Handler(..)));
        match step {
            Step::Signal => !self.players.iter().any(in_handler),
            Step::Hold { slot, .. } => slot % 2 == 0 || !self.players.iter().any(in_handler),
            _ => true,
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_in_use_is_unpinned_and_nothing_leaks(
        frames in prop_oneof![Just(FRAMES), Just(256)],
        steps in prop::collection::vec((0..THREADS, step()), 0..200),
    ) {
        let world = World::new(frames, THREADS);
        let mut game = Game { world, players: Default::default(), memory: HashMap::new() };
        for (who, step) in steps {
            if game.may(step) {
                // SAFETY: the strategy keeps to the mocks' bytes.
                unsafe { game.play(who, step) };
                game.check();
            }
        }
        game.world.assert_nothing_leaks();
        for (&address, &byte) in &game.memory {
            let mut found = 0_u8;
            // SAFETY: both have a byte.
            unsafe { game.world.threads[0].copy(&raw mut found as usize, address, 1) };
            prop_assert_eq!(found, byte, "{}", format!("{address:#x}"));
        }
        game.world.assert_nothing_leaks();
    }
}
