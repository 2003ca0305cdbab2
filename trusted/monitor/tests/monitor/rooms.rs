//! Subtrees and their rooms, against a model that has only lists.

use std::collections::BTreeSet;

use ringfort_calls::{Error, Figure, HostCall, ROOM_PAGES, SUBTREE_PAGES};
use ringfort_hw_model::engine::{META_ZONE_BYTES, METADATA_BYTES, PROTECTED, SUBTREE_SPAN};
use ringfort_monitor::{META_ZONE_PAGES, PLAIN};

use crate::sequences::bytes;
use crate::sim::*;

/// One page of the monitor's subtree, and some of three others, on both sides of their bounds.
const PAGES: [u64; 6] = [
    SPARE + 8 * PAGE,
    FAR,
    FAR + SUBTREE_SPAN - PAGE,
    FAR + SUBTREE_SPAN,
    FAR + SUBTREE_SPAN + PAGE,
    FAR + 2 * SUBTREE_SPAN,
];

fn machine() -> Machine {
    Machine::new(16 * MIB).with_chip()
}

#[test]
fn the_monitors_sizes_are_the_engines() {
    assert_eq!(
        [ROOM_PAGES, META_ZONE_PAGES],
        [METADATA_BYTES, META_ZONE_BYTES].map(|it| it.div_ceil(PAGE))
    );
    assert_eq!((SUBTREE_PAGES * PAGE, PLAIN), (SUBTREE_SPAN, PROTECTED));
}

#[derive(Default)]
struct Model {
    rooms: BTreeSet<u64>,
    donated: BTreeSet<u64>,
    given: Vec<u64>,
}

impl Model {
    /// The rooms that the secure pages would need with `more`.
    fn needed(&self, more: &[u64]) -> usize {
        let pages = self.donated.iter().chain(&self.given).chain(more).filter(|&&page| page >= FAR);
        pages.map(|page| page / SUBTREE_SPAN).collect::<BTreeSet<_>>().len()
    }

    fn admits(&self, pages: &[u64]) -> Result<u64, Error> {
        for (index, page) in pages.iter().enumerate() {
            if self.donated.iter().chain(&self.given).chain(&pages[..index]).any(|it| it == page) {
                return Err(Error::NotHosts);
            } else if self.needed(&pages[..=index]) > self.rooms.len() {
                return Err(Error::NoRoom);
            }
        }
        Ok(0)
    }
}

/// Makes one call, and gives its answer after checking it against the model.
fn step(
    system: &mut System<true>,
    model: &mut Model,
    port: u64,
    choice: [u8; 4],
) -> Result<u64, Error> {
    let page = |&byte: &u8| PAGES[usize::from(byte) % PAGES.len()];
    let pages: Vec<_> = choice[2..].iter().take(usize::from(choice[1] % 2) + 1).map(page).collect();
    let (found, expected) = match choice[0] % 8 {
        0 => {
            let room = u64::from(choice[1] % 3);
            let is_new = model.rooms.insert(room_address(room));
            (system.lend(room), is_new.then_some(0).ok_or(Error::NotHosts))
        }
        1 => {
            let is_spare = model.rooms.len() > model.needed(&[]);
            let found =
                system.host(HostCall::Recall {}).map(|room| model.rooms.remove(&room).into());
            (found, is_spare.then_some(1).ok_or(Error::NoRoom))
        }
        2 | 3 => {
            let expected = model.admits(&pages);
            model.donated.extend(pages.iter().filter(|_| expected.is_ok()));
            (system.donate(&pages), expected)
        }
        4 => {
            let expected = model.admits(&pages[..1]);
            model.given.extend(expected.map(|_| pages[0]));
            system.machine.poke(if expected.is_ok() { pages[0] } else { LIST }, pages[0]);
            (system.give(port, 0, &pages[..1]), expected)
        }
        5 => {
            let Some(page) = model.given.pop() else { return Ok(0) };
            assert_eq!(
                (system.take(port, 0, 1), system.machine.get(page)),
                (Ok(vec![page]), Ok(page))
            );
            return Ok(0);
        }
        _ => {
            let found = system.host(HostCall::Reclaim { list: LIST, count: 1 });
            let expected = u64::from(!model.donated.is_empty());
            assert!(expected == 0 || model.donated.remove(&system.machine.peek(LIST)));
            (found, Ok(expected))
        }
    };
    assert_eq!(found, expected);
    found
}

#[test]
fn random_calls_agree_with_the_model_and_a_refusal_changes_nothing() {
    let mut refusals = Vec::new();
    for seed in 0..if std::env::var_os("RINGFORT_FULL_TESTS").is_some() { 20 } else { 1 } {
        simulate_on(&machine(), |system| {
            // The port keeps one page, so that its tables never take any from the pool.
            system.donate_from(SPARE, 4);
            let port = system.host(HostCall::Open {}).unwrap();
            system.give(port, 0, &[SPARE + 4 * PAGE]).unwrap();
            let mut model = Model::default();
            for &choice in bytes(seed).as_chunks().0.iter().take(800) {
                let state = |system: &System<true>| {
                    let owners = system.fingerprint().into_iter().map(|(owner, _)| owner);
                    (owners.collect::<Vec<_>>(), system.machine.chip().rooms.clone())
                };
                let before = state(system);
                if let Err(error) = step(system, &mut model, port, choice) {
                    assert!(state(system) == before, "{error:?} was given, yet it acted");
                    refusals.push(error);
                }
                system.audit();
                let pages = 5 + model.donated.len() + model.given.len();
                let lent = model.rooms.len() as u64 * ROOM_PAGES;
                assert_eq!(system.figure(Figure::SecurePages), pages as u64 + lent);
            }
        });
    }
    assert!(refusals.contains(&Error::NoRoom) && refusals.contains(&Error::NotHosts));
}

#[test]
fn a_batch_that_lacks_one_room_takes_no_page_and_keeps_their_contents() {
    simulate_on(&machine(), |system| {
        system.lend(0).unwrap();
        for page in PAGES {
            system.machine.poke(page, page);
        }
        system.write(LIST, PAGES);
        let before = system.fingerprint();
        assert_eq!(system.donate(&PAGES), Err(Error::NoRoom));
        assert!(system.fingerprint() == before);
        system.audit();
        assert_eq!(PAGES.map(|page| system.machine.get(page).unwrap()), PAGES);
        for room in [1, 2] {
            system.lend(room).unwrap();
        }
        system.donate(&PAGES).unwrap();
        assert_eq!(system.host(HostCall::Recall {}), Err(Error::NoRoom));
        system.audit();
    });
}

#[test]
fn a_room_is_whole_unmapped_pages_of_the_hosts_and_returns_wiped() {
    simulate_on(&machine(), |system| {
        let (last, end) = (HUGE + (ROOM_PAGES - 1) * PAGE, system.machine.zone().start);
        system.set(LEAVES, pte(last, V | R)).unwrap();
        for (room, error) in [
            (HUGE, Error::StillMapped),
            (FAR + 8, Error::BadAddress),
            (RAM, Error::NotHosts),
            (end - (ROOM_PAGES - 1) * PAGE, Error::NotHosts),
            (u64::MAX - 4095, Error::NotHosts),
        ] {
            let before = system.fingerprint();
            assert_eq!(system.host(HostCall::Lend { room }), Err(error));
            assert!(system.fingerprint() == before);
        }
        system.set(LEAVES, 0).unwrap();
        system.machine.poke(last, 1);
        system.lend(0).unwrap();
        let written = system.machine.chip().dram.0[(last - RAM) as usize];
        assert_eq!(written, 1, "no store of the host's may still be on its way to the room");
        system.donate(&[FAR]).unwrap();
        system.reclaim_all();
        let is_blank = |system: &System<true>| {
            let mut chip = system.machine.chip();
            chip.settle().unwrap();
            chip.dram.0[(HUGE - RAM) as usize..][..METADATA_BYTES as usize]
                .iter()
                .all(|&it| it == 0)
        };
        assert!(!is_blank(system));
        assert_eq!(system.host(HostCall::Recall {}), Ok(HUGE));
        assert!(is_blank(system) && system.figure(Figure::SecurePages) == 0);
    });
}

#[test]
fn a_nested_host_loses_a_room_and_regains_it_on_every_hart() {
    simulate_on::<true, _>(&Machine::nested(8 * MIB).with_chip(), |system| {
        let machine = system.machine;
        let reaches = || machine.load(1, HUGE + PAGE).is_ok();
        assert!(reaches());
        system.lend(0).unwrap();
        assert!(!reaches());
        system.host(HostCall::Recall {}).unwrap();
        assert!(reaches());
    });
}

/// The harts share one subtree and its room, which another keeps recalling and lending again.
#[test]
fn on_real_threads_no_page_is_secure_without_its_subtree_and_no_room_is_lost() {
    simulate_on(&machine(), |system| {
        let machine = system.machine;
        let [lender, donors @ ..] = &mut system.harts;
        std::thread::scope(|threads| {
            for (donor, index) in donors.iter_mut().zip(0..) {
                let list = LIST + index * 8;
                threads.spawn(move || {
                    let mut donations = 0;
                    while donations < 500 {
                        machine.poke(list, FAR + index * PAGE);
                        let donated = donor.host(HostCall::Donate { list, count: 1 });
                        assert!(matches!(donated, Ok(0) | Err(Error::NoRoom | Error::NotHosts)));
                        donations += u64::from(donated.is_ok());
                        donor.host(HostCall::Reclaim { list, count: 1 }).unwrap();
                        std::thread::yield_now();
                    }
                });
            }
            for _ in 0..30 {
                let _ = lender.host(HostCall::Recall {});
                let _ = lender.host(HostCall::Lend { room: HUGE });
                std::thread::yield_now();
            }
        });
        system.audit();
        assert!(system.reclaim_all().is_empty());
        assert_eq!(
            (system.host(HostCall::Recall {}), system.figure(Figure::SecurePages)),
            (Ok(HUGE), 0)
        );
    });
}
