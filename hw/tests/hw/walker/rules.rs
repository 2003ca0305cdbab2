//! Worked cases from the ISA and from the guard's rules, which owe nothing to the reference.

use ringfort_hw::Design;
use ringfort_hw::rig::Timing;
use ringfort_hw::walker::{Driver, design};
use ringfort_hw_model::walker::Access::{Fetch, Load, Store};
use ringfort_hw_model::walker::Privilege::{Machine, Supervisor, User};
use ringfort_hw_model::walker::pte::{self, A, D, R, U, V, W, X};
use ringfort_hw_model::walker::{
    Access, ENCLAVE, Fault, GUARD, Illegal, Privilege, READABLE, Register, Request, SV39,
};

/// The area's parts in the monitor's order. It begins within a megapage.
const LEAVES: u64 = 0x8030_0000;
const MIDDLES: u64 = 0x8050_0000;
const ROOTS: u64 = 0x8058_0000;
const LIMIT: u64 = 0x8060_0000;
const OUTSIDE: u64 = 0xc000_0000;

const HOSTS: [u64; 3] = [ROOTS, MIDDLES, LEAVES];
const ENCLAVES: [u64; 3] = [OUTSIDE + 0x1000, OUTSIDE + 0x2000, OUTSIDE + 0x3000];

/// Its indices are 1, 2 and 3.
const ADDRESS: u64 = 0x4040_3abc;
const RW: u64 = V | R | W | A | D;

struct Hart(Driver);

impl Hart {
    /// Maps [`ADDRESS`] through `tables`, root first. The last of them holds `leaf`.
    fn new(control: u64, tables: &[u64], leaf: u64) -> Self {
        let mut hart = Self::unguarded(&design(), tables, leaf);
        for (n, bound) in [LEAVES, MIDDLES, ROOTS, LIMIT].into_iter().enumerate() {
            hart.write(Machine, Register::Bound(n), bound).unwrap();
        }
        hart.write(Machine, Register::Control, control).unwrap();
        hart
    }

    fn unguarded(design: &Design, tables: &[u64], leaf: u64) -> Self {
        let mut hart = Self(Driver::new(design, Timing::Steady(1)).unwrap());
        let entries = tables[1..].iter().map(|&table| pte::new(table, V)).chain([leaf]);
        for ((table, entry), index) in tables.iter().zip(entries).zip(1..) {
            hart.0.rig.memory.poke(table + 8 * index, entry);
        }
        hart.write(Supervisor, Register::Satp, SV39 | tables[0] >> 12).unwrap();
        hart
    }

    fn write(&mut self, mode: Privilege, register: Register, value: u64) -> Result<u64, Illegal> {
        self.0.csr(mode, register, Some(value)).unwrap()
    }

    fn translate(&mut self, request: Request) -> Result<u64, Fault> {
        self.0.translate(request).unwrap().map(|translation| translation.address)
    }

    fn access(&mut self, mode: Privilege, access: Access) -> Result<u64, Fault> {
        self.translate(Request::new(mode, access, ADDRESS))
    }
}

#[test]
fn a_leaf_of_each_size_takes_its_share_of_the_address() {
    for (tables, address) in [(3, 0xc000_0abc), (2, 0xc000_3abc), (1, 0xc040_3abc)] {
        let mut hart = Hart::new(GUARD, &HOSTS[..tables], pte::new(OUTSIDE, RW));
        assert_eq!(hart.access(Supervisor, Store), Ok(address));
    }
}

#[test]
fn a_leaf_allows_what_the_isa_says() {
    let plain = |mode, access| Request::new(mode, access, ADDRESS);
    let sum = |access| Request { sum: true, ..plain(Supervisor, access) };
    for (flags, request, is_allowed) in [
        (RW & !V, plain(Supervisor, Load), false),
        (RW & !R | X, plain(Supervisor, Store), false),
        (RW & !W, plain(Supervisor, Store), false),
        (RW & !A, plain(Supervisor, Load), false),
        (RW & !D, plain(Supervisor, Load), true),
        (RW & !D, plain(Supervisor, Store), false),
        (RW, plain(Supervisor, Fetch), false),
        (RW, plain(User, Load), false),
        (RW | U, plain(User, Load), true),
        (RW | U, plain(Supervisor, Load), false),
        (RW | U, sum(Store), true),
        (RW | U | X, sum(Fetch), false),
        (V | X | A, plain(Supervisor, Fetch), true),
        (V | X | A, plain(Supervisor, Load), false),
        (V | X | A, Request { mxr: true, ..plain(Supervisor, Load) }, true),
        (V, plain(Supervisor, Load), false),
        (RW | 3 << 8, plain(Supervisor, Load), true),
        (RW | 1 << 54, plain(Supervisor, Load), false),
        (RW | 1 << 63, plain(Supervisor, Load), false),
        (RW, Request::new(Supervisor, Load, ADDRESS | 1 << 39), false),
    ] {
        let result = Hart::new(GUARD, &HOSTS, pte::new(OUTSIDE, flags)).translate(request);
        let expected = if is_allowed { Ok(OUTSIDE + 0xabc) } else { Err(Fault::Page) };
        assert_eq!(result, expected, "{flags:#x} {request:?}");
    }
    let mut misaligned = Hart::new(GUARD, &HOSTS[..2], pte::new(OUTSIDE + 0x1000, RW));
    assert_eq!(misaligned.access(Supervisor, Load), Err(Fault::Page));
}

#[test]
fn each_way_round_the_monitor_fails_and_succeeds_without_the_guard() {
    let (page, user) = (pte::new(OUTSIDE, RW), pte::new(OUTSIDE, RW | U));
    let read_only = |address| pte::new(address, V | R | A);
    let (host, enclave) = ((Supervisor, 0), (User, ENCLAVE));
    for (what, (mode, control), tables, leaf) in [
        ("a root of its own", host, &[LIMIT, MIDDLES, LEAVES][..], page),
        ("a middle table of its own", host, &[ROOTS, OUTSIDE, LEAVES], page),
        ("a leaf table of its own", host, &[ROOTS, MIDDLES, LEAVES - 0x1000], page),
        ("a page's entry as a megapage's", host, &[ROOTS, MIDDLES - 0x1000], page),
        ("a megapage's entry as a gigapage's", host, &[ROOTS - 0x1000], page),
        ("the area's first page", host, &HOSTS, pte::new(LEAVES, RW)),
        ("the area's last page", host, &HOSTS, pte::new(LIMIT - 0x1000, RW)),
        ("a megapage that ends in the area", host, &HOSTS[..2], pte::new(0x8020_0000, RW)),
        ("a gigapage around the area", host, &HOSTS[..1], pte::new(0x8000_0000, RW)),
        ("reading the area unasked", host, &HOSTS, read_only(ROOTS)),
        ("a load that caches a writable leaf", (Supervisor, READABLE), &HOSTS, pte::new(ROOTS, RW)),
        ("a kernel on an enclave's tables", (Supervisor, ENCLAVE), &ENCLAVES, page),
        ("a program on an enclave's tables", (User, 0), &ENCLAVES, user),
        ("an enclave on the host's tables", enclave, &HOSTS, user),
        ("an enclave in the area", (User, ENCLAVE | READABLE), &ENCLAVES, read_only(ROOTS) | U),
    ] {
        let attempt = |guard| Hart::new(control | guard, tables, leaf).access(mode, Load);
        assert_eq!(attempt(GUARD), Err(Fault::Guard), "{what}");
        assert!(attempt(0).is_ok(), "{what}");
    }
}

#[test]
fn the_guard_lets_each_party_do_its_work() {
    for (mode, control, tables, target, flags) in [
        (Supervisor, 0, HOSTS, LEAVES - 0x1000, RW),
        (Supervisor, 0, HOSTS, LIMIT, RW),
        (Supervisor, READABLE, HOSTS, ROOTS, V | R | A),
        (User, ENCLAVE, ENCLAVES, OUTSIDE, RW | U),
    ] {
        let mut hart = Hart::new(GUARD | control, &tables, pte::new(target, flags));
        assert_eq!(hart.access(mode, Load), Ok(target + 0xabc));
        assert_eq!(hart.translate(Request::new(Machine, Store, ROOTS)), Ok(ROOTS));
    }
}

#[test]
fn the_host_cannot_turn_off_translation_or_the_guard() {
    let mut hart = Hart::new(GUARD, &HOSTS, pte::new(OUTSIDE, RW));
    for register in [Register::Satp, Register::Control, Register::Bound(0)] {
        assert_eq!(hart.write(Supervisor, register, 0), Err(Illegal));
    }
    assert_eq!(hart.access(Supervisor, Load), Ok(OUTSIDE + 0xabc));

    hart.write(Machine, Register::Control, 0).unwrap();
    hart.write(Supervisor, Register::Satp, 0).unwrap();
    assert_eq!(hart.access(Supervisor, Load), Ok(ADDRESS));
    hart.write(Machine, Register::Control, GUARD).unwrap();
    assert_eq!(hart.access(Supervisor, Load), Err(Fault::Guard));
}

#[test]
fn the_check_adds_no_cycle_to_a_walk() {
    if !ringfort_tests::full() {
        return;
    }
    let leaf = pte::new(OUTSIDE, RW);
    let mut plain = Hart::unguarded(&design().parameter("Check", "1'b0"), &HOSTS, leaf);
    assert_eq!(plain.write(Machine, Register::Control, GUARD), Err(Illegal));
    let [plain, guarded] = [plain, Hart::new(GUARD, &HOSTS, leaf)].map(|mut hart| {
        let start = hart.0.rig.sim.cycles();
        assert_eq!(hart.access(Supervisor, Load), Ok(OUTSIDE + 0xabc));
        hart.0.rig.sim.cycles() - start
    });
    assert_eq!(guarded, plain);
}
