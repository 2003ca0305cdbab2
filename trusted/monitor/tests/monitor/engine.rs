//! The monitor's work with memory going through the tree engine, beside the same work without it.

use ringfort_attest::{Protections, Report};
use ringfort_calls::{EnclaveCall, Error, Figure, HostCall, NO_WAIT, SEND, SHARED};
use ringfort_hw_model::engine::Error::Tampered;
use ringfort_hw_model::engine::{Memory, SUBTREE_SPAN, tag_of};
use ringfort_monitor::{Board, BootError, Platform};

use crate::defects::{expected, report};
use crate::sim::*;

fn on_chip<T>(ignored: Option<Ignored>, test: impl FnOnce(&mut System<true>) -> T) -> T {
    let machine = Machine::new(8 * MIB).with_chip();
    machine.chip().ignored = ignored;
    simulate_on(&machine, |system| {
        system.lend(0).unwrap();
        test(system)
    })
}

/// What `test` gives with the hardware, and then without.
fn with_and_without<T>(test: impl Fn(&mut System<true>) -> T) -> [T; 2] {
    [on_chip(None, &test), simulate_on(&Machine::new(8 * MIB), &test)]
}

/// A word as a probe on the memory bus sees it.
fn probe(machine: &Machine, address: u64) -> u64 {
    if !machine.has_chip() {
        return machine.peek(address);
    }
    let (mut chip, mut word) = (machine.chip(), [0; 8]);
    chip.settle().unwrap();
    chip.dram.read(address, &mut word);
    u64::from_le_bytes(word)
}

fn inject(machine: &Machine, address: u64, word: u64) {
    if !machine.has_chip() {
        return machine.poke(address, word);
    }
    machine.chip().settle().unwrap();
    machine.chip().dram.write(address, &word.to_le_bytes());
}

fn flip(machine: &Machine, address: u64) {
    inject(machine, address, probe(machine, address) ^ 1);
}

/// How often the secret is in the first 64 pages of the second subtree.
fn sightings(machine: &Machine) -> usize {
    (FAR..FAR + 64 * PAGE).step_by(8).filter(|&at| probe(machine, at) == SECRET).count()
}

/// Leaves an enclave from [`FAR`] on that has the secret, and gives its id and that page.
fn victim(system: &mut System<true>) -> (u64, u64) {
    system.donate_from(FAR, 8);
    let enclave = system.launch(8);
    system.harts[1].run(enclave).unwrap();
    system.machine.store(1, DATA, SECRET).unwrap();
    system.harts[1].trap(TIMER, 0);
    let mut pages = (FAR..).step_by(PAGE as usize);
    (enclave, pages.find(|&page| system.machine.peek(page) == SECRET).unwrap())
}

/// What the enclave finds at `address` in its next run, unless the monitor or the load is stopped.
fn finds(system: &mut System<true>, enclave: u64, address: u64) -> Result<u64, Fault> {
    unless_halted(|| system.harts[1].run(enclave).unwrap()).map_err(Fault::Engine)?;
    let found = system.machine.load(1, address)?;
    system.harts[1].trap(TIMER, 0);
    Ok(found)
}

#[test]
fn data_registers_messages_and_relay_pages_are_ciphertext_through_a_whole_life() {
    let seen = with_and_without(|system| {
        system.donate_from(FAR, 40);
        let template = system.template(16);
        let [client, server] = [(); 2].map(|()| system.fork(template).unwrap());
        system.listen(server);
        system.harts[1].run(client).unwrap();
        system.harts[1].enclave(EnclaveCall::Grow { slot: 0, pages: 1 }).unwrap();
        system.harts[1].registers.0[20] = SECRET;
        for address in [DATA, slot_address(0)] {
            system.machine.store(1, address, SECRET).unwrap();
        }
        system.harts[1].post(call(SEND, server, SECRET));
        assert_eq!(system.harts[1].message().unwrap().words, words(SECRET));
        let found = [slot_address(0), CONSTANTS[0], DATA].map(|at| system.machine.load(1, at));
        assert_eq!(found, [SECRET, CONSTANT, 0].map(Ok));
        let seen = sightings(system.machine);

        system.harts[1].post(reply(SEND, 0, 1));
        assert_eq!(
            (system.machine.load(1, DATA), system.harts[1].registers.0[20]),
            (Ok(SECRET), SECRET)
        );
        system.harts[1].post(EnclaveCall::Exit { status: 0 });
        system.audit();
        for enclave in [client, server, template] {
            system.destroy(enclave);
        }
        assert_eq!(system.reclaim_all().len(), 40);
        assert!((FAR..FAR + 40 * PAGE).step_by(8).all(|at| probe(system.machine, at) == 0));
        let _ = system.host(HostCall::Recall {});
        assert_eq!(system.figure(Figure::SecurePages), 0);
        system.audit();
        seen
    });
    // The data, the relay page, the message's word, and the two saved registers.
    assert_eq!(seen, [0, 5]);
}

#[test]
fn the_first_subtree_protects_the_monitor_and_the_table_area() {
    let outcomes = with_and_without(|system| {
        let cpu = Cpu::<true>(system.machine, 0);
        cpu.store(RAM, SECRET);
        let seen =
            [probe(system.machine, RAM) == SECRET, probe(system.machine, ROOTS) == pte(MIDDLES, V)];
        flip(system.machine, RAM);
        (seen, unless_halted(|| cpu.load(RAM)))
    });
    assert_eq!(outcomes, [([false; 2], Err(Tampered)), ([true; 2], Ok(SECRET ^ 1))]);
}

#[test]
fn an_entry_that_is_changed_in_dram_maps_nothing() {
    let outcomes = with_and_without(|system| {
        let (_, page) = victim(system);
        let entry = pte(SPARE, V | R);
        system.set(LEAVES, entry).unwrap();
        inject(system.machine, LEAVES, probe(system.machine, LEAVES) ^ entry ^ pte(page, V | R));
        system.machine.load(0, 0)
    });
    assert_eq!(outcomes, [Err(Fault::Engine(Tampered)), Ok(SECRET)]);
}

#[test]
fn a_change_to_an_enclaves_data_tables_or_record_is_caught() {
    let targets: [fn(&System<true>, u64, u64) -> u64; 3] = [
        |_, _, page| page,
        |system, enclave, _| system.machine.peek(system.record(enclave) + 8) * PAGE,
        // The lowest bit of its stage.
        |system, enclave, _| system.record(enclave),
    ];
    let unnoticed = [Ok(Ok(SECRET ^ 1)), Ok(Err(Fault::Page)), Err(Error::WrongStage)];
    for (target, unnoticed) in targets.into_iter().zip(unnoticed) {
        let outcomes = with_and_without(|system| {
            let (enclave, page) = victim(system);
            flip(system.machine, target(system, enclave, page));
            match unless_halted(|| system.harts[1].run(enclave)) {
                Ok(run) => run.map(|()| system.machine.load(1, DATA)),
                Err(error) => Ok(Err(Fault::Engine(error))),
            }
        });
        assert_eq!(outcomes, [Ok(Err(Fault::Engine(Tampered))), unnoticed]);
    }
}

#[test]
fn a_change_to_a_room_is_caught_and_the_host_cannot_make_one() {
    let [tag, node]: [fn(u64) -> u64; 2] = [|page| tag_of(HUGE, page), |_| HUGE];
    for (target, expected) in [
        (Some(tag), Err(Fault::Engine(Tampered))),
        (Some(node), Err(Fault::Engine(Tampered))),
        (None, Ok(SECRET)),
    ] {
        on_chip(None, |system| {
            let (enclave, page) = victim(system);
            assert_eq!(system.set(LEAVES, pte(HUGE, V | R)), Err(Error::NotHosts));
            target.inspect(|target| flip(system.machine, target(page)));
            assert_eq!(finds(system, enclave, DATA), expected);
        });
    }
}

/// The second enclave has the same pages, and the subtree the same room, as the first. An engine
/// whose own state is rolled back too takes the same recording, so it is a whole one.
#[test]
fn a_subtree_that_is_allocated_again_replays_nothing_and_repeats_no_ciphertext() {
    let replay = |from: u64, to: u64, with_engine: bool| {
        on_chip(None, |system| {
            let machine = system.machine;
            let (first, page) = victim(system);
            let ciphertext = probe(machine, page);
            let dram = machine.chip().dram.clone();
            let engine = machine.chip().engine.clone();
            system.destroy(first);
            system.reclaim_all();
            assert!(!machine.chip().rooms.contains_key(&(FAR / SUBTREE_SPAN)));
            let (second, again) = victim(system);
            assert_eq!((again, machine.chip().rooms[&(FAR / SUBTREE_SPAN)]), (page, HUGE));
            assert_ne!(probe(machine, page), ciphertext);

            system.harts[1].run(second).unwrap();
            machine.store(1, DATA, 1).unwrap();
            let mut chip = machine.chip();
            chip.settle().unwrap();
            let range = (from - RAM) as usize..(to - RAM) as usize;
            chip.dram.0[range.clone()].copy_from_slice(&dram.0[range]);
            if with_engine {
                chip.engine = engine;
            }
            drop(chip);
            machine.load(1, DATA)
        })
    };
    let end = RAM + 8 * MIB;
    // The pages, then their room too, and then all of memory.
    for (from, to) in [(FAR, FAR + 8 * PAGE), (HUGE, FAR + 8 * PAGE), (RAM, end)] {
        assert_eq!(replay(from, to, false), Err(Fault::Engine(Tampered)));
    }
    assert_eq!([replay(RAM, end, true), replay(RAM, RAM, false)], [Ok(SECRET), Ok(1)]);
}

#[test]
fn a_shared_page_stays_usable_through_the_hole() {
    let exchange = |ignored| {
        on_chip(ignored, |system| {
            let ((enclave, _), page) = (victim(system), FAR + 8 * PAGE);
            system.host(HostCall::Share { enclave, address: SHARED.start, page }).unwrap();
            system.set(LEAVES, pte(page, V | R | W)).unwrap();
            system.machine.store(0, 0, 5).unwrap();
            system.harts[1].run(enclave).unwrap();
            system.machine.store(1, SHARED.start + 8, 6).unwrap();
            [system.machine.load(1, SHARED.start), system.machine.load(0, 8)] == [Ok(5), Ok(6)]
        })
    };
    assert_eq!([None, Some(Ignored::Hole)].map(exchange), [true, false]);
}

#[test]
fn the_host_reads_its_tables_through_its_own_hole_on_each_hart() {
    on_chip(None, |system| {
        let (machine, (enclave, _)) = (system.machine, victim(system));
        system.write(LIST, [LEAVES + 8, pte(MIDDLES, V | R)]);
        assert_eq!(system.host(HostCall::SetEntries { list: LIST, count: 1 }), Ok(1));
        machine.chip().settle().unwrap();
        let reads = |hart| machine.load(hart, PAGE) == Ok(pte(LEAVES, V));
        assert_eq!(system.harts[1].host(HostCall::View { address: 8 }), Err(Error::BadAddress));
        system.harts[1].host(HostCall::View { address: PAGE }).unwrap();
        assert_eq!([0, 1].map(reads), [false, true]);
        assert_eq!(finds(system, enclave, DATA), Ok(SECRET));
        assert!(reads(1));
    });
}

/// Gives a page to a server, which writes its first line `writes` times, and takes it back.
fn relay(system: &mut System<true>, (port, server): (u64, u64), writes: u64) -> Result<(), Fault> {
    let (machine, page) = (system.machine, FAR + 32 * PAGE);
    system.write(page, 1000..1512);
    system.give(port, 0, &[page]).unwrap();
    assert_eq!(system.act(port, call(SEND, server, 0)), None);
    system.harts[1].run(server).unwrap();
    system.harts[1].post(EnclaveCall::Receive { slot: 0 });
    for count in 0..writes {
        machine.store(1, slot_address(0), count)?;
        machine.chip().settle().map_err(Fault::Engine)?;
    }
    let last = machine.load(1, slot_address(0) + PAGE - 8)?;
    assert!(last == 1511 && probe(machine, page + PAGE - 8) != last);
    system.harts[1].post(reply(SEND | NO_WAIT, 0, 0));
    system.act(port, call(SEND, server, 0)).unwrap().unwrap();
    assert_eq!(system.take(port, 0, 1), Ok(vec![page]));
    assert_eq!([page, page + 8].map(|at| probe(machine, at)), [writes - 1, 1001]);
    Ok(())
}

fn port_and_server(system: &mut System<true>) -> (u64, u64) {
    system.donate_from(FAR, 10);
    (system.host(HostCall::Open {}).unwrap(), system.launch(8))
}

#[test]
fn relay_pages_keep_their_contents_in_both_directions_and_across_overflows() {
    on_chip(None, |system| {
        let parties = port_and_server(system);
        for writes in [1, 62, 63, 200] {
            relay(system, parties, writes).unwrap();
            system.audit();
        }
    });
}

#[test]
fn a_page_that_returns_has_no_stale_tag_and_no_stale_line_in_the_cache() {
    let is_sound = |ignored| {
        let work = |system: &mut System<true>| {
            victim(system);
            let page = FAR + 32 * PAGE;
            for _ in 0..3 {
                system.write(page, 1..513);
                system.donate(&[page]).unwrap();
                system.host(HostCall::Reclaim { list: LIST, count: 1 }).unwrap();
            }
            let settled = system.machine.chip().settle();
            or_halt(settled);
            (page..page + PAGE).step_by(8).all(|at| probe(system.machine, at) == 0)
        };
        unless_halted(|| on_chip(ignored, work)) == Ok(true)
    };
    assert_eq!(
        [None, Some(Ignored::Clear), Some(Ignored::Evict)].map(is_sound),
        [true, false, false]
    );
}

/// The monitor's own checks are off, so only the walker stands in the way.
#[test]
fn the_walker_check_holds_from_the_guard_on() {
    type Attack = fn(&mut System<false>) -> Result<u64, Fault>;
    let attacks: [Attack; 3] = [
        |system| {
            system.machine.poke(SPARE, pte(SPARE, V | R));
            system.set(MIDDLES, pte(SPARE, V)).unwrap();
            system.machine.load(0, 0)
        },
        |system| {
            system.set(LEAVES, pte(ROOTS, V | R | W | D)).unwrap();
            system.machine.load(0, 0)
        },
        |system| {
            system.harts[0].hart.write_satp(0).unwrap();
            system.machine.load(0, SPARE)
        },
    ];
    for attack in attacks {
        let refusal = |ignored| {
            let machine = Machine::new(4 * MIB).with_chip();
            machine.chip().ignored = ignored;
            simulate_on(&machine, attack).err()
        };
        assert_eq!([None, Some(Ignored::Walker)].map(refusal), [Some(Fault::Guard), None]);
    }
    simulate_on::<true, _>(&Machine::new(4 * MIB).with_chip(), |system| {
        system.monitor.admit(Cpu::<true>(system.machine, 0)).unwrap();
        assert_eq!(system.machine.load(0, SPARE), Ok(0), "a hart starts with translation off");
    });
}

#[test]
fn a_zone_that_cannot_hold_the_first_subtrees_is_refused_by_name() {
    let machine = Machine::new(8 * MIB).with_chip();
    let (cpu, zone) = (Cpu::<true>(&machine, 0), machine.zone());
    let wider = || [RAM..LEAVES, zone.start - 145 * PAGE..zone.end];
    for board in [
        Board { zone: zone.start + PAGE..zone.end, ..machine.board() },
        Board { zone: zone.start - PAGE..zone.end, ..machine.board() },
        Board { zone: zone.start - 8..zone.end, monitor: wider(), ..machine.board() },
        // The monitor has memory in the second subtree too.
        Board { monitor: wider(), ..machine.board() },
    ] {
        assert_eq!(board.plant(&cpu), Err(BootError::Zone));
    }
    let zone = zone.start - 145 * PAGE..zone.end;
    let board =
        Board { monitor: [RAM..LEAVES, zone.start - PAGE..zone.end], zone, ..machine.board() };
    let monitor = machine.boot::<true>(board).unwrap();
    let mut system = System::<true>::admit(&machine, &monitor);
    (0..HARTS).for_each(|hart| system.harts[hart].hart.dismiss());
    system.donate(&[FAR]).unwrap();
    assert_eq!((system.reclaim_all(), machine.chip().rooms.len()), (vec![FAR], 2));
    assert_eq!(system.host(HostCall::Recall {}), Err(Error::NoRoom));
}

#[test]
fn a_report_claims_just_what_the_machine_has() {
    let claim = |machine: Machine| {
        simulate_on::<true, _>(&machine, |system| {
            system.donate_from(SPARE, 6);
            let enclave = system.launch(6);
            system.write_bytes(LIST, &[7; 32]);
            system.host(HostCall::Report { enclave, nonce: LIST, out: LIST }).unwrap();
            let report = report(|offset| probe(system.machine, LIST + offset));
            Report::verify(&report, &expected(7)).unwrap().protections
        })
    };
    assert_eq!(claim(Machine::new(4 * MIB)), Protections::empty());
    assert_eq!(claim(Machine::new(4 * MIB).with_chip()), Protections::all());
    assert_eq!(claim(Machine::nested(4 * MIB).with_chip()), !Protections::WALKER_CHECK);
}
