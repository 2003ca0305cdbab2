//! Calls, regions and names, with peers and hosts that do their worst.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ringfort_attest::{Enclave, Identity, Measurement, PublicKey};
use ringfort_base::PAGE_SIZE;
use ringfort_calls::{Error, ITSELF, REGIONS};
use ringfort_requests::layout::{ANSWER, DATA, HOST_MEMORY};
use ringfort_requests::{Ending, Errno, Fault, Lie, Request};

use crate::sim::mail::{Event, Letter, OURS, region};
use crate::sim::{GLOBALS, Guest, Sim, set_word, starter};

const SERVE: u64 = 0x5246_0006;
const FIND: u64 = 0x5246_0007;
const CHECK: u64 = 0x5246_0008;
const IDENTIFY: u64 = 0x5246_0009;
const NEW: u64 = 0x5246_000a;
const SHARE: u64 = 0x5246_000b;
const FREE: u64 = 0x5246_000c;
const UNTRUSTED: u64 = 0x5246_000d;
const BACKING_MEMORY: u64 = 0x5246_000e;
const GETRANDOM: u64 = 278;

const CALL: u64 = 0;
const BEGIN: u64 = 1;
const COLLECT: u64 = 2;
const RECEIVE: u64 = 3;
const REPLY: u64 = 4;
const REPLY_AND_RECEIVE: u64 = 5;

const SERVER: u64 = 77;
const NAME: u64 = GLOBALS;
const EXPECTED: u64 = GLOBALS + 128;
const OUT: u64 = GLOBALS + 256;

#[expect(clippy::unnecessary_wraps, reason = "it is compared with the result of a call")]
fn failure(error: Errno) -> Result<i64, Ending> {
    Ok(error.negated().cast_signed())
}

fn new_region(guest: &mut Guest, pages: u64) -> u64 {
    guest.call(NEW, &[pages * PAGE_SIZE]).unwrap().try_into().unwrap()
}

/// Gives the result, and the region and size that the gate returns with.
fn pass(guest: &mut Guest, function: u64, target: u64, region: u64) -> (u64, u64, u64) {
    let [result, .., region, size] = guest.pass([function, target, 1, 2, 3, 4, region, 0]).unwrap();
    (result, region, size)
}

fn with_peer<'a>(peer: impl FnMut(Event, &mut Letter) -> Result<(), Error> + 'a) -> Sim<'a> {
    let sim = Sim::new(starter);
    *sim.peer.borrow_mut() = Box::new(peer);
    sim
}

/// A host that gives this answer, and this word of data, to every request about services.
fn with_host(answer: u64, word: u64) -> Sim<'static> {
    Sim::new(move |request, channel| match request {
        Request::Publish { .. }
        | Request::Find { .. }
        | Request::HostMemory {}
        | Request::Backing { .. } => {
            set_word(channel, ANSWER, answer);
            set_word(channel, DATA, word);
        }
        _ => starter(request, channel),
    })
}

fn find(sim: &Sim, measurement: u64, owner: u64) -> Result<i64, Ending> {
    let mut guest = sim.start()?;
    guest.store(NAME, b"name")?;
    guest.store(EXPECTED, &[[3; 32], [4; 32], [0; 32]].concat())?;
    let result = guest.call(FIND, &[NAME, measurement, owner, OUT])?;
    assert_eq!(guest.load(OUT, 8)?, if result == 0 { SERVER } else { 0 }.to_le_bytes());
    Ok(result)
}

#[test]
fn a_server_is_found_only_if_its_program_owner_and_runtime_are_as_expected() {
    let runtime = |runtime| Enclave { runtime, ..OURS };
    let owned = |key| Enclave { owner: Some(PublicKey([key; 32])), ..OURS };
    for (server, measurement, owner, accepted) in [
        (OURS, EXPECTED, 0, true),
        (Enclave { program: Measurement([9; 32]), ..OURS }, EXPECTED, 0, false),
        (Enclave { program: Measurement([9; 32]), ..OURS }, 0, 0, true),
        (owned(4), EXPECTED, EXPECTED + 32, true),
        (owned(5), EXPECTED, EXPECTED + 32, false),
        (OURS, 0, EXPECTED + 64, false),
        (runtime(Identity { version: 2, ..OURS.runtime }), EXPECTED, 0, true),
        (runtime(Identity { version: 0, ..OURS.runtime }), EXPECTED, 0, false),
        (runtime(Identity { signer: PublicKey([9; 32]), ..OURS.runtime }), EXPECTED, 0, false),
    ] {
        let sim = with_host(0, SERVER);
        sim.enclaves.borrow_mut().insert(SERVER, server);
        let expected = if accepted { Ok(0) } else { failure(Errno::ACCES) };
        assert_eq!(find(&sim, measurement, owner), expected, "{server:?}");
    }
}

#[test]
fn a_host_can_hide_a_server_but_cannot_pass_off_the_asker_as_one() {
    let lied = |lie| Err(Ending::HostLied(lie));
    for (answer, id, expected) in [
        (Errno::NOENT.negated(), SERVER, failure(Errno::NOENT)),
        (0, SERVER, failure(Errno::NOENT)),
        (Errno::ACCES.negated(), SERVER, lied(Lie::Error)),
        (1, SERVER, lied(Lie::Result)),
        (0, ITSELF, lied(Lie::Result)),
    ] {
        assert_eq!(find(&with_host(answer, id), EXPECTED, 0), expected);
    }
}

#[test]
fn an_enclave_knows_itself_and_the_host_passes_no_check() {
    let sim = Sim::new(starter);
    let mut guest = sim.start().unwrap();
    assert_eq!(guest.call(IDENTIFY, &[u64::MAX, OUT]), Ok(0));
    assert_eq!(guest.load(OUT, 129).unwrap(), OURS.to_bytes());
    assert_eq!(guest.call(CHECK, &[u64::MAX, 0, 0]), Ok(0));
    assert_eq!(guest.call(CHECK, &[0, 0, 0]), failure(Errno::SRCH));
}

#[test]
fn a_name_has_from_one_to_sixty_four_bytes() {
    for (len, expected) in
        [(0, failure(Errno::INVAL)), (1, Ok(0)), (64, Ok(0)), (65, failure(Errno::NAMETOOLONG))]
    {
        let sim = with_host(0, 0);
        let mut guest = sim.start().unwrap();
        guest.store(NAME, &vec![b'n'; len]).unwrap();
        assert_eq!(guest.call(SERVE, &[NAME]), expected);
    }
}

#[test]
fn the_hosts_memory_stays_in_its_range_and_out_of_system_calls() {
    let most = HOST_MEMORY.end - HOST_MEMORY.start;
    let ask = |len| with_host(len, 0).start()?.call(UNTRUSTED, &[OUT]);
    assert_eq!(ask(most), Ok(HOST_MEMORY.start.cast_signed()));
    assert_eq!(ask(most + 1), Err(Ending::HostLied(Lie::Result)));
    assert_eq!(ask(0), failure(Errno::NOENT));
    let drawn = Sim::new(starter).start().unwrap().call(GETRANDOM, &[HOST_MEMORY.start, 1]);
    assert_eq!(drawn, failure(Errno::FAULT));
}

#[test]
fn system_calls_reach_just_what_a_slot_holds_now() {
    // The peer keeps a region, or swaps it for a smaller one.
    let sim = with_peer(|event, letter| {
        letter.region = (event == Event::Call(SERVER)).then(|| region(1));
        Ok(())
    });
    let mut guest = sim.start().unwrap();
    let relay = new_region(&mut guest, 2);
    let reach = |guest: &mut Guest| {
        let ends = [PAGE_SIZE, PAGE_SIZE + 1, 2 * PAGE_SIZE, 2 * PAGE_SIZE + 1];
        ends.map(|end| guest.call(GETRANDOM, &[relay + end - 8, 8]) == Ok(8))
    };
    assert_eq!(reach(&mut guest), [true, true, true, false]);
    assert_eq!(guest.call(215, &[relay, PAGE_SIZE]), failure(Errno::INVAL));
    assert_eq!(pass(&mut guest, CALL, SERVER, relay), (0, relay, PAGE_SIZE));
    assert_eq!(reach(&mut guest), [true, false, false, false]);
    assert_eq!(pass(&mut guest, BEGIN, SERVER, relay).0, 0);
    assert_eq!(reach(&mut guest), [false; 4]);
    assert_eq!(guest.load(relay, 1), Err(Ending::Faulted(Fault(13))));
}

#[test]
fn only_the_start_of_a_held_region_can_be_sent_shared_or_freed() {
    let sim = with_peer(|_, _| panic!("a message was sent"));
    let mut guest = sim.start().unwrap();
    let [held, freed] = [(); 2].map(|()| new_region(&mut guest, 2));
    assert_eq!(guest.call(FREE, &[freed]), Ok(0));
    for address in [GLOBALS, held + 1, held + PAGE_SIZE, freed, REGIONS.end - (1 << 30), u64::MAX] {
        for function in [CALL, BEGIN, REPLY, REPLY_AND_RECEIVE] {
            assert_eq!(pass(&mut guest, function, SERVER, address).0, Errno::PERM.negated());
        }
        assert_eq!([SHARE, FREE].map(|it| guest.call(it, &[address])), [failure(Errno::PERM); 2]);
    }
    assert_eq!(sim.mail.borrow().used(), 1);
}

#[test]
fn a_refused_region_takes_no_slot_and_the_slots_run_out_by_name() {
    let sim = Sim::new(starter);
    let mut guest = sim.start().unwrap();
    for (len, error) in [(0, Errno::INVAL), (4 << 20, Errno::NOMEM), (u64::MAX, Errno::NOMEM)] {
        assert_eq!(guest.call(NEW, &[len]), failure(error));
    }
    assert_eq!(sim.mail.borrow().used(), 0);
    let regions = [(); 31].map(|()| new_region(&mut guest, 1));
    assert_eq!(guest.call(NEW, &[1]), failure(Errno::MFILE));
    assert_eq!(guest.call(SHARE, &[regions[0]]), failure(Errno::MFILE));
    assert_eq!(pass(&mut guest, RECEIVE, 0, 0).0, Errno::MFILE.negated());
}

#[test]
fn a_region_that_a_peer_has_kept_arrives_as_shared() {
    let kept = RefCell::new(None);
    let sim = with_peer(|event, letter| {
        *kept.borrow_mut() = letter.region.clone().filter(|_| event == Event::Call(SERVER));
        Ok(())
    });
    let mut guest = sim.start().unwrap();
    let relay = new_region(&mut guest, 1);
    assert_eq!(pass(&mut guest, CALL, SERVER, relay), (0, relay, PAGE_SIZE + 1));
    assert_eq!(pass(&mut guest, CALL, SERVER + 1, relay), (0, relay, PAGE_SIZE));
}

#[test]
fn a_refusal_keeps_the_region_and_the_ticket_and_a_servers_end_spends_the_ticket() {
    let refusal = Cell::new(None);
    let sim = with_peer(|_, _| refusal.get().map_or(Ok(()), Err));
    let mut guest = sim.start().unwrap();
    let relay = new_region(&mut guest, 1);
    for (cause, error) in [(Error::Cycle, Errno::DEADLK), (Error::TooDeep, Errno::LOOP)] {
        refusal.set(Some(cause));
        assert_eq!(pass(&mut guest, CALL, SERVER, relay).0, error.negated());
    }
    refusal.set(None);
    let (ticket, ..) = pass(&mut guest, BEGIN, SERVER, relay);
    refusal.set(Some(Error::NotReady));
    assert_eq!(pass(&mut guest, COLLECT, 1 << 32 | ticket, 0).0, Errno::AGAIN.negated());
    refusal.set(Some(Error::ServerGone));
    assert_eq!(pass(&mut guest, COLLECT, ticket, 0), (Errno::PIPE.negated(), relay, PAGE_SIZE));
    assert_eq!(pass(&mut guest, COLLECT, ticket, 0).0, Errno::BADF.negated());
    assert_eq!(guest.call(FREE, &[relay]), Ok(0));
}

#[test]
fn callers_that_end_in_mid_call_leave_nothing_in_a_server() {
    let brought = region(1);
    let sim = with_peer(|event, letter| {
        if event == Event::Reply {
            return Err(Error::CallerGone);
        }
        letter.region = Some(Rc::clone(&brought));
        Ok(())
    });
    let mut guest = sim.start().unwrap();
    assert_eq!(pass(&mut guest, REPLY, 0, 0).0, Errno::NOMSG.negated());
    let (mut result, mut held, _) = pass(&mut guest, RECEIVE, 0, 0);
    assert_eq!(pass(&mut guest, RECEIVE, 0, 0).0, Errno::BUSY.negated());
    for _ in 0..100 {
        assert_eq!((result, sim.mail.borrow().used()), (0, 1));
        (result, held, _) = pass(&mut guest, REPLY_AND_RECEIVE, 0, held);
    }
    assert_eq!(pass(&mut guest, REPLY, 0, held).0, Errno::PIPE.negated());
    assert_eq!(Rc::strong_count(&brought), 1);
}

#[test]
fn a_host_can_refuse_backing_memory_but_cannot_place_it_or_deny_the_enclave() {
    let all = ringfort_requests::layout::BACKING;
    let (start, most) = (Ok(all.start.cast_signed()), all.end - all.start);
    for (answer, len, expected) in [
        (0, most, start),
        (0, most + 1, failure(Errno::NOMEM)),
        (Errno::NOENT.negated(), 1, failure(Errno::NOMEM)),
        (Errno::NOENT.negated(), 0, start),
        (0x1_0000, 1, Err(Ending::HostLied(Lie::Result))),
    ] {
        assert_eq!(with_host(answer, 0).start().unwrap().call(BACKING_MEMORY, &[len]), expected);
    }
}
