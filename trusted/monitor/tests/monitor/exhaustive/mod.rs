//! Every operation in every state that a few parties can reach, against a model.
//!
//! States are told apart as the model sees them, and each is reached by one shortest path. After
//! each operation the answer, the wake-ups, what each enclave can read, and the audit must agree.

mod model;

use std::collections::{HashSet, VecDeque};

use model::{Answer, Model, Op, Party, Place, Slot};
use ringfort_calls::{EnclaveCall, Error, Extent, Figure, HOST, HostCall, Message};
use ringfort_calls::{NO_WAIT, SEND, Stop};

use crate::sim::*;

#[derive(Clone, Copy, Debug)]
struct Bounds {
    enclaves: usize,
    ports: usize,
    slots: usize,
    regions: u64,
}

#[test]
fn calls_among_three_enclaves() {
    explore(Bounds { enclaves: 3, ports: 0, slots: 1, regions: 0 });
}

#[test]
fn a_relay_among_two_enclaves_and_the_host() {
    explore(Bounds { enclaves: 2, ports: 1, slots: 1, regions: 1 });
}

#[test]
fn shared_memory_between_an_enclave_and_the_host() {
    explore(Bounds { enclaves: 1, ports: 1, slots: 2, regions: 2 });
}

#[test]
fn two_slots_each_between_two_and_two_relays_among_three() {
    if std::env::var_os("RINGFORT_FULL_TESTS").is_some() {
        explore(Bounds { enclaves: 2, ports: 0, slots: 2, regions: 1 });
        explore(Bounds { enclaves: 3, ports: 0, slots: 1, regions: 2 });
    }
}

#[test]
fn locks_between_two_on_the_hardware() {
    let machine = || Machine::new(4 * MIB).with_chip();
    explore_on(&machine(), Bounds { enclaves: 1, ports: 1, slots: 1, regions: 1 });
    if std::env::var_os("RINGFORT_FULL_TESTS").is_some() {
        explore_on(&machine(), Bounds { enclaves: 2, ports: 0, slots: 1, regions: 0 });
    }
}

/// Only a port's regions differ between the modes.
fn explore(bounds: Bounds) {
    explore_on(&Machine::new(80 * PAGE), bounds);
    if bounds.ports > 0 && std::env::var_os("RINGFORT_FULL_TESTS").is_some() {
        explore_on(&Machine::nested(2 * MIB), bounds);
    }
}

fn explore_on(machine: &Machine, bounds: Bounds) {
    let party = |who| {
        let slots = vec![Slot::default(); bounds.slots];
        Party { is_port: who >= bounds.enclaves, slots, ..Party::default() }
    };
    let start = Model { parties: (0..bounds.enclaves + bounds.ports).map(party).collect() };
    let (mut seen, mut steps) = (HashSet::from([start.clone()]), 0);
    let mut frontier = VecDeque::from([(start.clone(), Vec::new())]);
    simulate_on(machine, |system| {
        system.donate_from(SPARE, 40);
        let template = system.template(32);
        while let Some((state, path)) = frontier.pop_front() {
            let mut world = World::reach(system, template, &start, &path);
            for (who, op) in moves(bounds, machine.has_chip(), &state) {
                if world.model != state {
                    world.dissolve();
                    world = World::reach(system, template, &start, &path);
                }
                world.apply(who, op);
                world.inspect();
                steps += 1;
                if seen.insert(world.model.clone()) {
                    frontier.push_back((world.model.clone(), [&path[..], &[(who, op)]].concat()));
                }
            }
            world.dissolve();
        }
    });
    println!("{bounds:?}: {} states, {steps} steps", seen.len());
}

fn moves(bounds: Bounds, locks: bool, model: &Model) -> Vec<(usize, Op)> {
    let mut moves = Vec::new();
    for (who, party) in model.parties.iter().enumerate().filter(|(_, party)| party.has_record()) {
        let mut ops = Vec::new();
        for slot in 0..bounds.slots {
            for (send, wait) in [(false, false), (false, true), (true, false), (true, true)] {
                ops.extend((0..bounds.enclaves).map(|server| Op::Call {
                    slot,
                    server,
                    send,
                    wait,
                }));
            }
            ops.extend([false, true].map(|wait| Op::Collect { slot, wait }));
            ops.push(Op::Release { slot });
            if model.unused_region() <= bounds.regions && party.slots[slot].region.is_none() {
                ops.push(Op::Make { slot });
            }
            if !party.is_port {
                ops.extend([false, true].map(|wait| Op::Receive { slot, wait }));
                ops.extend((0..bounds.slots).map(|from| Op::Alias { slot, from }));
                for next in (0..bounds.slots).map(Some).chain([None]) {
                    ops.extend([false, true].map(|send| Op::Reply { slot, send, next }));
                }
            }
        }
        ops.extend((!party.is_port).then_some(Op::Exit));
        if locks && !party.is_port {
            // Two locks do not fit together, so a switch must release before it restores.
            ops.extend([Op::Lock { ways: 2 + who as u64 }, Op::Lock { ways: 4 }, Op::Unlock]);
        }
        if party.waiting.is_some() {
            ops = vec![Op::Resume];
        } else if party.lingers {
            ops.clear();
        }
        moves.extend(ops.into_iter().chain([Op::Destroy]).map(|op| (who, op)));
    }
    moves
}

/// The word of a call, and of its reply.
const fn tag((who, slot): Place) -> u64 {
    (who * 16 + slot + 1) as u64
}

/// The monitor and the model, in the same state.
struct World<'a, 'm> {
    system: &'a mut System<'m, true>,
    model: Model,
    ids: Vec<u64>,
    /// The call that the port made last.
    request: EnclaveCall,
    /// For the message of a failure.
    path: Vec<(usize, Op)>,
}

impl<'a, 'm> World<'a, 'm> {
    fn reach(
        system: &'a mut System<'m, true>,
        template: u64,
        start: &Model,
        path: &[(usize, Op)],
    ) -> Self {
        let make = |party: &Party| {
            if party.is_port { system.host(HostCall::Open {}) } else { system.fork(template) }
        };
        let ids = start.parties.iter().map(make).collect::<Result<_, _>>().unwrap();
        let (model, request) = (start.clone(), EnclaveCall::Random {});
        let mut world = Self { system, model, ids, request, path: Vec::new() };
        for &(who, op) in path {
            world.apply(who, op);
        }
        world
    }

    fn dissolve(self) {
        for (party, enclave) in self.model.parties.iter().zip(self.ids) {
            if party.has_record() {
                self.system.destroy(enclave);
            }
        }
        let [free, secure] = [Figure::FreePages, Figure::SecurePages];
        let held = self.system.figure(secure) - self.system.figure(free);
        assert_eq!(held, TEMPLATE_PAGES, "pages leak after {:?}", self.path);
    }

    fn apply(&mut self, who: usize, op: Op) {
        self.path.push((who, op));
        let (before, mut woken) = (self.model.clone(), None);
        let answer = self.model.step(who, op, &mut woken);
        let named: Vec<_> = woken.iter().map(|&who| self.ids[who]).collect();
        if op == Op::Destroy {
            self.system.destroy(self.ids[who]);
        } else if op == Op::Exit {
            self.enter(0, who);
            self.system.harts[0].post(EnclaveCall::Exit { status: 0 });
            assert_eq!(self.system.harts[0].stop(), Stop::Exited(0), "{:?}", self.path);
        } else if before.parties[who].is_port {
            self.as_host(who, op, &before, answer, &named);
        } else {
            let (hart, waits) =
                (self.path.len() % HARTS, self.model.parties[who].waiting.is_some());
            self.start(hart, who, op, &before);
            match woken.filter(|&next| waits && !self.model.parties[next].is_port) {
                Some(next) => {
                    let answer = self.model.step(next, Op::Resume, &mut None);
                    assert!(self.system.runs(hart, self.ids[next]), "{:?}", self.path);
                    self.look(hart, next, &self.model);
                    self.compare(self.system.harts[hart].message(), answer);
                }
                None if waits || woken.is_some() => {
                    let stop = if waits { Stop::Waiting } else { Stop::Preempted };
                    assert_eq!(self.system.harts[hart].outcome(), (stop, named), "{:?}", self.path);
                    self.enter(hart, who);
                    if !waits {
                        self.compare(self.system.harts[hart].message(), answer);
                    }
                }
                None => self.compare(self.system.harts[hart].message(), answer),
            }
            if let (Op::Make { slot }, Ok(_)) = (op, answer) {
                let address = slot_address(slot as u64);
                self.system.machine.store(hart, address, before.unused_region()).unwrap();
            }
            self.system.harts[hart].trap(TIMER, 0);
        }
    }

    /// The registers are then the enclave's, and may hold an error of its own.
    fn enter(&mut self, hart: usize, who: usize) {
        self.system.harts[hart].ecall(9, HostCall::Run { enclave: self.ids[who] }.encode());
        assert!(self.system.in_enclave(hart), "{:?}", self.path);
    }

    /// Fills the hart's TLB, so that a missing flush shows, and makes the call.
    fn start(&mut self, hart: usize, who: usize, op: Op, before: &Model) {
        self.enter(hart, who);
        self.look(hart, who, before);
        match self.encode(who, op, before) {
            Some(call) => self.system.harts[hart].post(call),
            None => self.system.harts[hart].repeat(),
        }
        if self.system.runs(hart, self.ids[who]) && !matches!(op, Op::Make { .. }) {
            self.look(hart, who, &self.model);
        }
    }

    fn as_host(&mut self, who: usize, op: Op, before: &Model, answer: Answer, named: &[u64]) {
        let (port, system) = (self.ids[who], &mut *self.system);
        match op {
            Op::Make { slot } => {
                system.host(HostCall::Reclaim { list: LIST, count: 1 }).unwrap();
                let page = system.machine.peek(LIST);
                system.machine.poke(page, before.unused_region());
                let given = system.give(port, slot as u64, &[page]);
                assert_eq!(given.err(), answer.err(), "{:?}", self.path);
                given.or_else(|_| system.donate(&[page])).unwrap();
            }
            Op::Release { slot } => {
                let taken = system.take(port, slot as u64, 1);
                assert_eq!(taken.clone().err(), answer.err(), "{:?}", self.path);
                if let Ok(pages) = taken {
                    assert_eq!(Some(system.machine.peek(pages[0])), before.usable((who, slot)));
                    system.donate(&pages).unwrap();
                }
            }
            _ => {
                self.request = self.encode(who, op, before).unwrap_or(self.request);
                let found = self.system.act(port, self.request);
                assert_eq!(self.system.harts[0].outcome().1, named, "{:?}", self.path);
                assert_eq!(found.is_none(), self.model.parties[who].waiting.is_some());
                if let Some(found) = found {
                    self.compare(found, answer);
                }
            }
        }
    }

    fn encode(&self, who: usize, op: Op, before: &Model) -> Option<EnclaveCall> {
        let how = |slot: usize, send, wait: bool| {
            slot as u64 | (u64::from(send) * SEND) | (u64::from(!wait) * NO_WAIT)
        };
        Some(match op {
            Op::Call { slot, server, send, wait } => {
                call(how(slot, send, wait), self.ids[server], tag((who, slot)))
            }
            Op::Collect { slot, wait } => EnclaveCall::Collect { slot: how(slot, false, wait) },
            Op::Receive { slot, wait } => EnclaveCall::Receive { slot: how(slot, false, wait) },
            Op::Reply { slot, send, next } => {
                let word = before.parties[who].serving.map_or(0, tag) + 100;
                reply(how(slot, send, next.is_some()), next.unwrap_or(0) as u64, word)
            }
            Op::Make { slot } => EnclaveCall::Grow { slot: slot as u64, pages: 1 },
            Op::Alias { slot, from } => EnclaveCall::Alias { slot: slot as u64, from: from as u64 },
            Op::Release { slot } => EnclaveCall::Release { slot: slot as u64 },
            Op::Lock { ways } => EnclaveCall::Lock { ways },
            Op::Unlock => EnclaveCall::Unlock {},
            Op::Resume | Op::Exit | Op::Destroy => return None,
        })
    }

    fn compare(&self, found: Result<Message, Error>, expected: Answer) {
        assert_eq!(found.err(), expected.err(), "{:?}", self.path);
        let Ok(Some(arrival)) = expected else { return };
        let is_reply = arrival.sender != arrival.call.0;
        let is_port = self.model.parties[arrival.sender].is_port;
        let extent = |region| Extent { pages: 1, shared: self.model.holders(region) > 1 };
        let expected = Message {
            sender: if is_port { HOST } else { self.ids[arrival.sender] },
            words: words(tag(arrival.call) + if is_reply { 100 } else { 0 }),
            region: arrival.region.map(extent).unwrap_or_default(),
        };
        assert_eq!(found, Ok(expected), "{:?}", self.path);
    }

    /// The first word of a region is its number in the model.
    fn look(&self, hart: usize, who: usize, model: &Model) {
        assert_eq!(
            self.system.machine.locked_ways(hart),
            model.parties[who].ways,
            "{:?}",
            self.path
        );
        for slot in 0..model.parties[who].slots.len() {
            let seen = self.system.machine.load(hart, slot_address(slot as u64));
            assert_eq!(seen.ok(), model.usable((who, slot)), "{:?}", self.path);
        }
    }

    fn inspect(&mut self) {
        for who in 0..self.ids.len() {
            if let Party { dead: false, is_port: false, .. } = self.model.parties[who] {
                self.enter(0, who);
                self.look(0, who, &self.model);
                self.system.harts[0].trap(TIMER, 0);
            }
        }
        self.system.audit();
    }
}
