//! The walker beside its reference: equal responses, and equal reads of memory.

use std::ops::Range;

use fastrand::Rng;
use ringfort_hw::Design;
use ringfort_hw::rig::{Reset, Timing};
use ringfort_hw::walker::{Driver, design};
use ringfort_hw_model::memory::{Memory, WORD};
use ringfort_hw_model::walker::Privilege::{Machine, Supervisor, User};
use ringfort_hw_model::walker::{
    Access, ENCLAVE, Fault, GUARD, Privilege, Register, Request, SV39, Walker, pte, span,
};

use crate::support::{Bug, Coverage, bugs, fails, operations};

const PAGE: u64 = span(0);
const PHYSICAL: u64 = 1 << 56;

const BUGS: &[Bug] = &[
    ("rf_walker_check.sv", "(last_ppn >= range_start)", "(ppn_i >= range_start)"),
    ("rf_walker_check.sv", "ppn_i < range_end", "ppn_i <= range_end"),
    ("rf_walker_check.sv", "range_start = area_i.roots;", "range_start = area_i.middles;"),
    ("rf_walker_check.sv", " & ~writable_i", ""),
    ("rf_walker_check.sv", "readable & ~enclave", "readable"),
    ("rf_walker_check.sv", " & (priv_i == rf_walker_pkg::PrivUser)", ""),
    ("rf_walker_csr.sv", " | leaves_guard;", ";"),
    ("rf_walker_csr.sv", " | (priv_i < addr_i[9:8])", ""),
    ("rf_walker.sv", "control.guard && !from_machine", "1'b0"),
    ("rf_walker.sv", "(state_q == Request) & ~violation", "state_q == Request"),
    ("rf_walker.sv", "(csr_valid_i & csr_ready_o)", "(csr_valid_i)"),
    ("rf_walker.sv", " & aligned & pte.a", " & pte.a"),
];

struct Comparison {
    rtl: Driver,
    model: Walker,
    rng: Rng,
    coverage: Coverage,
    done: u64,
}

impl Comparison {
    fn new(design: &Design) -> Self {
        let (rtl, rng) = (Driver::new(design, Timing::Erratic(2)).unwrap(), Rng::with_seed(1));
        Self { rtl, model: Walker::default(), rng, coverage: Coverage::default(), done: 0 }
    }

    fn run(mut self, operations: u64) -> Coverage {
        while self.done < operations {
            self.rtl.rig.reset_in(self.rng.u64(..3000));
            while self.step().is_ok() {}
            self.coverage.count("a reset in a walk", !self.rtl.rig.memory.take_log().is_empty());
            self.model = Walker::default();
        }
        self.coverage
    }

    fn step(&mut self) -> Result<(), Reset> {
        match self.rng.u8(..100) {
            0 | 1 => self.lay_out(),
            2..=5 => self.use_any_register(),
            6..=12 => self.switch(),
            _ => self.translate(),
        }
    }

    /// A new table area, anywhere, with parts from a page to gigabytes.
    fn lay_out(&mut self) -> Result<(), Reset> {
        let unit = span(self.rng.usize(..3));
        let mut bound = self.rng.u64(1..PHYSICAL / 2 / unit) * unit;
        for n in 0..4 {
            self.csr(Machine, Register::Bound(n), Some(bound))?;
            let pages = 1 << self.rng.u32(..20);
            bound += self.rng.u64(1..=pages) * PAGE;
        }
        self.switch()
    }

    /// Another address space, of the host's or of an enclave's.
    fn switch(&mut self) -> Result<(), Reset> {
        let control = self.rng.u64(..8) | u64::from(self.rng.u8(..4) != 0);
        self.csr(Machine, Register::Control, Some(control))?;
        let mode = if self.rng.u8(..16) == 0 { 0 } else { SV39 };
        let (root, privilege) = (self.table(2), self.pick([Machine, Supervisor]));
        self.csr(privilege, Register::Satp, Some(mode | (root / PAGE)))
    }

    fn use_any_register(&mut self) -> Result<(), Reset> {
        let bound = Register::Bound(self.rng.usize(..6));
        let register = self.pick([Register::Satp, Register::Control, bound, bound]);
        let (privilege, value) = (self.pick([User, Supervisor, Machine]), self.rng.u64(..));
        let value = self.rng.bool().then_some(value);
        self.csr(privilege, register, value)
    }

    fn csr(&mut self, mode: Privilege, register: Register, new: Option<u64>) -> Result<(), Reset> {
        let response = self.rtl.csr(mode, register, new)?;
        let old = self.model.read(mode, register);
        let expected = new.map_or(Ok(()), |new| self.model.write(mode, register, new)).and(old);
        assert_eq!(response, expected, "step {}: {mode:?} {register:?} {new:x?}", self.done);
        self.done += 1;

        let is_unknown = register == Register::Satp && new.is_some_and(|new| new >> 60 & 7 != 0);
        self.coverage.count("an illegal register", old.is_err());
        self.coverage.count("a refused write of Bare", old.is_ok() && expected.is_err());
        self.coverage.count("an unknown mode in satp", old.is_ok() && is_unknown);
        Ok(())
    }

    fn translate(&mut self) -> Result<(), Reset> {
        let usual = if self.has(ENCLAVE) { User } else { Supervisor };
        let canonical = (self.rng.i64(..) >> 25).cast_unsigned();
        let request = Request {
            address: self.seldom_flip(canonical, 38..64),
            access: self.pick([Access::Load, Access::Store, Access::Fetch]),
            privilege: self.pick([usual, usual, usual, usual, usual, User, Supervisor, Machine]),
            sum: self.rng.bool(),
            mxr: self.rng.bool(),
        };
        let mut memory = self.tables_for(request);
        self.rtl.rig.memory = memory.clone();
        let response = (self.rtl.translate(request)?, self.rtl.rig.memory.take_log());
        let expected = (self.model.translate(request, &mut memory), memory.take_log());
        assert_eq!(response, expected, "step {}: {request:x?} {:x?}", self.done, self.model);
        self.done += 1;
        self.cover(request, &mut memory);
        Ok(())
    }

    /// Entries along the request's path, which are mostly sound and mostly near the area's bounds.
    fn tables_for(&mut self, request: Request) -> Memory {
        let mut memory = Memory::default();
        let mut table = self.register(Register::Satp) % (PHYSICAL / PAGE) * PAGE;
        for level in (0..3).rev() {
            let slot = table + request.address / span(level) % 512 * WORD;
            let is_leaf = if level == 0 { self.rng.u8(..16) != 0 } else { self.rng.u8(..4) == 0 };
            let entry = if is_leaf {
                let user = if request.privilege == User { pte::U } else { 0 };
                let rights = self.pick([pte::R, pte::X, pte::R | pte::W, pte::R | pte::W | pte::X]);
                let target = self.near_a_bound(span(level));
                pte::new(target, pte::V | pte::A | pte::D | user | rights)
            } else {
                table = self.table(level.saturating_sub(1));
                pte::new(table, pte::V)
            };
            let entry = self.seldom_flip(entry, 0..10);
            memory.poke(slot, self.seldom_flip(entry, 0..64));
            if self.rng.u8(..64) == 0 {
                memory.unreadable = slot..slot + WORD;
            }
        }
        memory
    }

    /// A place for a table of this level.
    fn table(&mut self, level: usize) -> u64 {
        let part = self.bound(level)..self.bound(level + 1);
        if part.is_empty() || self.rng.u8(..8) == 0 {
            self.near_a_bound(PAGE)
        } else if self.has(ENCLAVE) {
            self.rng.u64(..PHYSICAL) / PAGE * PAGE
        } else {
            let inner = self.rng.u64(part.clone()) / PAGE * PAGE;
            self.pick([part.start, inner, part.end - PAGE])
        }
    }

    fn near_a_bound(&mut self, unit: u64) -> u64 {
        let n = self.rng.usize(..4);
        let near = (self.bound(n) / unit).wrapping_add_signed(self.rng.i64(-1..=1));
        self.seldom_flip(near.wrapping_mul(unit) % PHYSICAL, unit.ilog2()..PHYSICAL.ilog2())
    }

    /// Tells what the check has refused by what an unguarded walker does.
    fn cover(&mut self, request: Request, memory: &mut Memory) {
        let mut unguarded = self.model.clone();
        unguarded.write(Machine, Register::Control, 0).unwrap();
        let (plain, plain_reads) = (unguarded.translate(request, memory), memory.take_log().len());
        let (result, reads) = (self.model.translate(request, memory), memory.take_log().len());

        let (area, refused) = (self.bound(0)..self.bound(3), result == Err(Fault::Guard));
        let is_enclave = self.has(ENCLAVE) && request.privilege == User;
        let table = (refused && reads < plain_reads).then_some(2 - reads.min(2));
        let leaf = plain.ok().filter(|_| reads > 0 && reads == plain_reads);
        let passed = leaf.filter(|_| self.has(GUARD) && !refused);
        let refused_leaf = leaf.filter(|_| refused);
        let starts_below = refused_leaf.is_some_and(|it| {
            it.address / span(it.level) * span(it.level) < area.start && it.level > 0
        });
        let is_in_area = passed.is_some_and(|leaf| area.contains(&leaf.address));
        for (case, has_happened) in [
            ("a page", passed.is_some_and(|leaf| leaf.level == 0)),
            ("a megapage", passed.is_some_and(|leaf| leaf.level == 1)),
            ("a gigapage", passed.is_some_and(|leaf| leaf.level == 2)),
            ("an enclave's page", passed.is_some() && is_enclave),
            ("the area, read-only", is_in_area),
            ("no translation", result.is_ok() && reads == 0),
            ("translation off under the guard", refused && plain_reads == 0),
            ("a misplaced root", table == Some(2) && !is_enclave),
            ("a misplaced middle table", table == Some(1) && !is_enclave),
            ("a misplaced leaf table", table == Some(0) && !is_enclave),
            ("an enclave's table in the area", table.is_some() && is_enclave),
            ("the host's leaf in the area", refused_leaf.is_some() && !is_enclave),
            ("an enclave's leaf in the area", refused_leaf.is_some() && is_enclave),
            ("a huge leaf that starts below the area", starts_below),
            ("an address that is not canonical", result == Err(Fault::Page) && reads == 0),
            ("a page fault in a walk", result == Err(Fault::Page) && reads > 0),
            ("an entry that cannot be read", result == Err(Fault::Access) && reads > 0),
            ("a physical address that is too wide", result == Err(Fault::Access) && reads == 0),
        ] {
            self.coverage.count(case, has_happened);
        }
    }

    fn register(&self, register: Register) -> u64 {
        self.model.read(Machine, register).unwrap()
    }

    fn bound(&self, n: usize) -> u64 {
        self.register(Register::Bound(n))
    }

    fn has(&self, bit: u64) -> bool {
        self.register(Register::Control) & bit != 0
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.usize(..N)]
    }

    fn seldom_flip(&mut self, value: u64, bits: Range<u32>) -> u64 {
        value ^ u64::from(self.rng.u8(..12) == 0) << self.rng.u32(bits)
    }
}

#[test]
fn it_agrees_with_its_reference() {
    Comparison::new(&design()).run(operations()).assert_complete();
}

#[test]
fn its_netlist_agrees_too() {
    if ringfort_tests::full() {
        Comparison::new(&design().through_yosys()).run(200_000).assert_complete();
    }
}

#[test]
fn a_planted_bug_fails_the_comparison() {
    for (file, right, wrong) in bugs(BUGS) {
        let comparison = Comparison::new(&design().plant(file, right, wrong));
        assert!(fails(|| comparison.run(30_000)), "`{right}` is untested");
    }
}
