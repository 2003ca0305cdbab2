//! Turns any bytes into calls, traps and accesses on all harts, and audits after each.
//!
//! Most arguments come from a few nearby values, so that calls succeed and collide. The rest are
//! those values with a bit flipped, or extremes.

use std::collections::{HashMap, HashSet};

use ringfort_attest::Measurement;
use ringfort_calls::{EnclaveCall, Error, Figure, HostCall, PRIVATE, SHARED, ZEROS};
use ringfort_calls::{ITSELF, NO_WAIT, SEND, STORAGE_KEY};
use ringfort_monitor::Owner;

use super::{CODE, DATA, DMA, G, HARTS, HUGE, LEAVES, LIST, MIDDLES, PAGE, R, RAM, ROOTS, RW, RX};
use super::{FAR, MIB, Machine, room_address, simulate_on};
use super::{PC, SECRET, SPARE, System, TIMER, U, UART, V, W, X, header, pte, sv39};
use super::{TEMPLATE_PAGES, call, owner, reply, slot_address, template_measurement};

/// The extension and function of each call that was made, with its refusal if any.
pub type Outcomes = HashSet<(u64, u64, Option<u64>)>;

/// Plays the script on a machine of each kind. The outcomes are the guarded one's, then the nested.
pub fn play(bytes: &[u8]) -> [Outcomes; 2] {
    [Machine::new, Machine::nested].map(|machine| play_on(&machine(4 * MIB), bytes))
}

/// The same, on machines that have the hardware. Their second subtree comes and goes.
pub fn play_on_chips(bytes: &[u8]) -> [Outcomes; 2] {
    [Machine::new, Machine::nested].map(|machine| play_on(&machine(8 * MIB).with_chip(), bytes))
}

fn play_on(machine: &Machine, bytes: &[u8]) -> Outcomes {
    simulate_on(machine, |system| {
        system.donate_from(SPARE + 32 * PAGE, 60);
        let template = system.template(24);
        let frozen = [(template, system.belongings(template))].into();
        let copy = system.fork(template).unwrap();
        let enclaves = vec![template, system.launch(40), system.launch(12), copy];
        let ports = vec![system.host(HostCall::Open {}).unwrap()];
        let (has_chip, outcomes) = (machine.has_chip(), Outcomes::new());
        let mut script =
            Script { bytes: bytes.iter(), has_chip, enclaves, ports, frozen, outcomes };
        while script.bytes.len() > 0 {
            let hart = usize::from(script.byte()) % HARTS;
            if system.in_enclave(hart) {
                script.enclave_step(system, hart);
            } else {
                script.host_step(system, hart);
            }
            system.audit();
            for (&template, before) in &script.frozen {
                assert!(system.belongings(template) == *before, "a template has changed");
            }
        }
        for hart in 0..HARTS {
            if system.in_enclave(hart) {
                system.harts[hart].trap(TIMER, 0);
            }
        }
        // A template is older than its copies, and must outlive them.
        for &enclave in script.enclaves.iter().rev().chain(&script.ports) {
            while system.host(HostCall::Destroy { enclave }) == Ok(1) {}
        }
        system.audit();
        if has_chip {
            let is_hosts = |&(_, owner): &(u64, Owner)| matches!(owner, Owner::Host { .. });
            let (list, _) = system.pages().find(is_hosts).unwrap();
            while system.host(HostCall::Reclaim { list, count: 512 }) != Ok(0) {}
            while system.host(HostCall::Recall {}).is_ok() {}
            system.audit();
        }
        let [free, secure] = [Figure::FreePages, Figure::SecurePages].map(|it| system.figure(it));
        assert_eq!(free, secure, "every page comes back");
        script.outcomes
    })
}

struct Script<'a> {
    bytes: std::slice::Iter<'a, u8>,
    has_chip: bool,
    /// All that were ever made.
    enclaves: Vec<u64>,
    ports: Vec<u64>,
    /// What each template held when it was made.
    frozen: HashMap<u64, Vec<(u64, u64)>>,
    outcomes: Outcomes,
}

impl Script<'_> {
    fn byte(&mut self) -> u8 {
        self.bytes.next().copied().unwrap_or(0)
    }

    fn below(&mut self, limit: u64) -> u64 {
        u64::from(self.byte()) % limit
    }

    fn one_of(&mut self, values: &[u64]) -> u64 {
        values[usize::from(self.byte()) % values.len()]
    }

    fn page(&mut self) -> u64 {
        let (near, far) = (SPARE + self.below(64) * PAGE, HUGE + self.below(4) * 170 * PAGE);
        let guarded = RAM + self.below(16) * PAGE;
        let next = if self.has_chip { FAR + self.below(8) * PAGE } else { near };
        self.one_of(&[near, near, near, next, next, far, far, guarded])
    }

    fn buffer(&mut self) -> u64 {
        let across = self.page() + PAGE - 8;
        self.one_of(&[LIST, LIST, LIST, across])
    }

    fn address(&mut self) -> u64 {
        let bases = [DATA, DATA, DATA, CODE, (1 << 30) - 2 * PAGE, PRIVATE.end - 2 * PAGE];
        let pages = self.below(4) * self.below(2);
        self.one_of(&bases) + pages * PAGE
    }

    fn entry(&mut self) -> [u64; 2] {
        let table = self.one_of(&[LEAVES, LEAVES, LEAVES + PAGE, MIDDLES, ROOTS]);
        let page = self.page();
        let target = self.one_of(&[page, page, page, page, HUGE, LEAVES, MIDDLES, RAM, UART, DMA]);
        let flags = self.one_of(&[0, V, V | R, V | R | W, V | R | W | X | U | G, V | W]);
        [table + self.below(4) * 8, pte(target, flags)]
    }

    fn recent(&mut self) -> u64 {
        let back = usize::from(self.byte()) % self.enclaves.len().min(5);
        self.enclaves[self.enclaves.len() - 1 - back]
    }

    fn exchange(&mut self) -> EnclaveCall {
        let slot = self.below(2) | self.one_of(&[0, SEND]) | self.one_of(&[0, NO_WAIT]);
        match self.below(4) {
            0 => call(slot, self.recent(), 1),
            1 => EnclaveCall::Collect { slot },
            2 => EnclaveCall::Receive { slot },
            _ => reply(slot, self.below(2), 2),
        }
    }

    fn port_call(&mut self, system: &System<true>, list: u64, count: u64) -> HostCall {
        let (newest, any, slot) = (self.ports[self.ports.len() - 1], self.recent(), self.below(2));
        let port = self.one_of(&[newest, newest, newest, any]);
        match self.below(16) {
            0 => HostCall::Open {},
            1 => HostCall::Destroy { enclave: newest },
            2..=5 => {
                fill(system, list, &[self.page(), self.page(), self.page()]);
                HostCall::Give { port, slot, list, count }
            }
            6..=8 => HostCall::Take { port, slot, list, count },
            _ => {
                fill(system, list, &self.exchange().encode().map(|word| self.spoil(word)));
                HostCall::Act { port, call: list }
            }
        }
    }

    fn host_step(&mut self, system: &mut System<true>, hart: usize) {
        let (enclave, count, list) = (self.recent(), self.below(4), self.buffer());
        let fill = |words: &[u64]| fill(system, list, words);
        let satp = sv39(ROOTS + self.below(2) * self.below(6) * PAGE) | self.below(2) << 44;
        let call = match self.below(if self.has_chip { 36 } else { 33 }) {
            0 => HostCall::Query { figure: self.below(6) },
            1..=3 => {
                let [slot, value] = self.entry();
                HostCall::SetEntry { slot, value }
            }
            4 => {
                fill([self.entry(), self.entry(), self.entry()].as_flattened());
                HostCall::SetEntries { list, count }
            }
            5 => HostCall::ClearEntries { slot: self.entry()[0], count },
            6 => HostCall::Guard { satp },
            7 | 8 => {
                fill(&[self.page(), self.page(), self.page()]);
                HostCall::Donate { list, count }
            }
            9 => HostCall::Reclaim { list, count },
            10 if count == 0 => HostCall::Create { limit: self.below(32) },
            11 => HostCall::AddPage { enclave, address: CODE, source: ZEROS, perm: RX, program: 0 },
            12 => {
                let (address, source, perm) = (self.address(), self.page(), self.below(9));
                HostCall::AddPage { enclave, address, source, perm, program: 1 }
            }
            13 => {
                let header = header(2);
                let words = header.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
                fill(&words.collect::<Vec<_>>());
                HostCall::Finish { enclave, runtime_entry: CODE, program_entry: DATA, header: list }
            }
            14 => {
                HostCall::Share { enclave, address: SHARED.start + count * PAGE, page: self.page() }
            }
            15..=17 | 22 | 27 | 28 => HostCall::Run { enclave },
            18 => {
                let any = usize::from(self.byte()) % self.enclaves.len();
                HostCall::Destroy { enclave: self.enclaves[any] }
            }
            19 => HostCall::Report { enclave, nonce: self.buffer(), out: list },
            20 => {
                let _ = system.harts[hart].hart.write_satp(self.spoil(satp));
                return;
            }
            // Chance alone would seldom replace the enclaves that end.
            21 if hart == 0 && system.figure(Figure::FreePages) >= 6 => {
                return self.enclaves.push(system.launch(24));
            }
            24..=26 => self.fork_call(system, hart, enclave),
            29..=31 => self.port_call(system, list, count),
            32.. => match self.below(4) {
                0 => HostCall::Recall {},
                1 => HostCall::View { address: self.one_of(&[0, 1 << 38, 8]) },
                _ => HostCall::Lend { room: room_address(count) + self.below(2) * count * PAGE },
            },
            _ => {
                for index in 0..16 {
                    let mapped = ((index / 4) << 21) + index % 4 * PAGE;
                    let address = if system.machine.nested { self.page() } else { mapped };
                    // A host that uses its own pages both ways stops the machine, as is its right.
                    if system.machine.protects(hart, address) {
                        continue;
                    }
                    assert_ne!(system.machine.load(hart, address), Ok(SECRET));
                    let _ = system.machine.store(hart, address, 1);
                }
                return;
            }
        };
        self.ecall(system, hart, call.encode());
    }

    fn fork_call(&mut self, system: &mut System<true>, hart: usize, mut enclave: u64) -> HostCall {
        match self.below(8) {
            0 => {
                if hart == 0 && system.figure(Figure::FreePages) >= TEMPLATE_PAGES {
                    enclave = system.load_template(24);
                    self.enclaves.push(enclave);
                }
                let program =
                    [template_measurement(), Measurement([0; 32])][usize::from(self.below(4) == 0)];
                let mut manifest = owner().sign_manifest(program);
                manifest[100] ^= u8::from(self.below(4) == 0);
                system.freezing(enclave, &manifest)
            }
            1 => HostCall::Fork { template: enclave },
            2 => HostCall::Fork { template: self.frozen.keys().copied().max().unwrap_or(enclave) },
            _ => HostCall::Fill { enclave },
        }
    }

    fn enclave_step(&mut self, system: &mut System<true>, hart: usize) {
        // An enclave that waited in a call can only make it again, or be interrupted.
        if system.is_in_call(hart) {
            return system.harts[hart].trap(self.one_of(&[8, 8, TIMER]), 0);
        }
        let (address, pages) = (self.address(), self.one_of(&[1, 1, 1, 2, 3, 0, 512]));
        let (perm, out) = (self.one_of(&[RW, RW, RW, RX, 0, 2, 8]), self.address() + PAGE - 16);
        let call = match self.below(if self.has_chip { 42 } else { 37 }) {
            0 if pages == 0 => EnclaveCall::Exit { status: 0 },
            1 => EnclaveCall::Yield { request: 1 },
            2 => EnclaveCall::SetHandler { entry: CODE, stack: address + PAGE },
            3 => EnclaveCall::Return { frame: self.one_of(&[address, out]) },
            4..=6 => EnclaveCall::Map { address, pages, perm },
            7 => EnclaveCall::Unmap { address, pages },
            8 => EnclaveCall::Protect { address, pages, perm },
            9 => EnclaveCall::Verify { address, pages, perm },
            10 => EnclaveCall::Pin { address, pages, perm },
            11 => EnclaveCall::Random {},
            12 => EnclaveCall::Report { nonce: address, data: CODE, out: self.address() },
            13 => EnclaveCall::Versions {},
            14 => EnclaveCall::SealingKey {
                versions: self.one_of(&[0, 0, 1, 4]) | (self.below(2) * STORAGE_KEY),
                out: self.one_of(&[DATA, out]),
            },
            16..=25 => self.exchange(),
            26 | 27 => EnclaveCall::Grow { slot: self.below(3), pages },
            28 => EnclaveCall::Alias { slot: self.below(3), from: self.below(3) },
            29 => EnclaveCall::Release { slot: self.below(3) },
            30 => {
                let other = self.recent();
                EnclaveCall::Identify {
                    enclave: self.one_of(&[other, other, ITSELF]),
                    out: address,
                }
            }
            36.. => match self.below(6) {
                ways @ ..5 => EnclaveCall::Lock { ways },
                _ => EnclaveCall::Unlock {},
            },
            15 => return system.harts[hart].trap(self.one_of(&[TIMER, TIMER, 13, 2]), address),
            _ => {
                system.harts[hart].registers.0[20] = SECRET;
                system.machine.core(hart).float[7] = SECRET;
                let value = if PRIVATE.contains(&address) { SECRET } else { 1 };
                let _ = system.machine.store(hart, address, value);
                let _ = system.machine.store(hart, slot_address(self.below(3)), 1);
                let _ = system.machine.store(hart, SHARED.start + pages * PAGE, 1);
                return;
            }
        };
        self.ecall(system, hart, call.encode());
    }

    fn spoil(&mut self, value: u64) -> u64 {
        match self.byte() {
            0..240 => value,
            240..250 => value ^ 1 << self.below(64),
            _ => self.one_of(&[0, u64::MAX, u64::MAX - 7, u64::MAX - 4095, 1 << 63, 512, 513]),
        }
    }

    fn ecall(&mut self, system: &mut System<true>, hart: usize, mut arguments: [u64; 8]) {
        for argument in &mut arguments[..7] {
            *argument = self.spoil(*argument);
        }
        let (before, from_enclave) = (system.fingerprint(), system.in_enclave(hart));
        let next = system.harts[hart].registers.0[PC].wrapping_add(4);
        system.harts[hart].ecall(if from_enclave { 8 } else { 9 }, arguments);
        let answer = system.harts[hart].answer();
        let host_call = HostCall::decode(arguments);
        // After a switch, or a return from a handler, `a0` may be the enclave's own and no answer.
        let resumed =
            system.in_enclave(hart) != from_enclave || system.harts[hart].registers.0[PC] != next;
        let refusal = answer.err().filter(|_| !resumed);
        let ends_call = refusal == Some(Error::CallerGone)
            || refusal == Some(Error::ServerGone)
                && matches!(EnclaveCall::decode(arguments), Some(EnclaveCall::Collect { .. }));
        if refusal.is_some()
            && !ends_call
            && !matches!(host_call, Some(HostCall::SetEntries { .. }))
        {
            assert!(system.fingerprint() == before, "{arguments:x?} was refused, yet acted");
        }
        match (host_call.filter(|_| !from_enclave), answer) {
            (Some(HostCall::Create { .. } | HostCall::Fork { .. }), Ok(id)) => {
                self.enclaves.push(id);
            }
            (Some(HostCall::Open {}), Ok(id)) => self.ports.push(id),
            (Some(HostCall::Freeze { enclave, .. }), Ok(_)) => {
                self.frozen.insert(enclave, system.belongings(enclave));
            }
            (Some(HostCall::Destroy { enclave }), Ok(_)) => _ = self.frozen.remove(&enclave),
            _ => {}
        }
        self.outcomes.insert((arguments[7], arguments[6], refusal.map(Error::code)));
    }
}

/// Writes `words` at `list`. The host can write only its own pages, and these may have been donated.
fn fill(system: &System<true>, list: u64, words: &[u64]) {
    for (address, &word) in (list..).step_by(8).zip(words) {
        if let Some(Owner::Host { .. }) = system.owner(address) {
            system.machine.poke(address, word);
        }
    }
}
