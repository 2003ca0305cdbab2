//! The cache beside its reference: equal responses, and equal words on the bus in equal order.
//!
//! Both are also compared with plain memory, which knows nothing of copies, to show coherence.

use fastrand::Rng;
use ringfort_hw::Design;
use ringfort_hw::cache::{self, Driver, Op, Status};
use ringfort_hw::rig::{Reset, Timing};
use ringfort_hw_model::cache::{Cache, Geometry, LINE, Refusal, merge};
use ringfort_hw_model::memory::{BusError, Memory, Transfer, WORD};

use crate::support::{Bug, Coverage, bugs, fails, operations};

const ADDRESS_BITS: u32 = 40;

const BUGS: &[Bug] = &[
    ("rf_cache.sv", "data_we   = copies;", "data_we = hits;"),
    ("rf_cache.sv", "(Locking && |copies) ? data : mem_rdata_i", "mem_rdata_i"),
    ("rf_cache.sv", "set_valid = ~fill_failed;", "set_valid = 1'b1;"),
    ("rf_cache.sv", "lost_write_q | write_failed", "write_failed"),
    ("rf_cache_locks.sv", " || offer == free", ""),
    ("rf_cache_locks.sv", "if (!machine_i)", "if (1'b0)"),
    ("rf_cache_locks.sv", "holds_lock ? own : free", "holds_lock ? own : '1"),
    ("rf_cache_lru.sv", " & ~used_i[i]", ""),
    ("rf_cache_burst.sv", "sends_write_next ? sent_d", "sends_write_next ? sent_q"),
];

/// The time between two resets.
struct Epoch {
    model: Cache,
    plain: Memory,
    /// A few more lines than ways, in a few sets.
    lines: Vec<u64>,
}

impl Epoch {
    fn new(geometry: Geometry, rng: &mut Rng) -> Self {
        let way_bytes = geometry.sets as u64 * LINE;
        let sets = [0, geometry.sets - 1, rng.usize(..geometry.sets)].map(|set| set as u64);
        // These tags differ in few bits, so a comparison that leaves one out will show.
        let base = rng.u64(..1 << ADDRESS_BITS) / way_bytes * way_bytes;
        let tags =
            (0..geometry.ways + 3).map(|_| base ^ 1 << rng.u32(way_bytes.ilog2()..ADDRESS_BITS));
        let lines: Vec<_> = tags.flat_map(|tag| sets.map(|set| tag + set * LINE)).collect();

        let mut plain = Memory::default();
        for word in lines.iter().flat_map(|&line| (line..line + LINE).step_by(WORD as usize)) {
            plain.poke(word, rng.u64(..));
        }
        for broken in [&mut plain.unreadable, &mut plain.unwritable] {
            let word = lines[rng.usize(..lines.len())] + rng.u64(..LINE / WORD) * WORD;
            *broken = word..word + WORD * rng.u64(..2);
        }
        let mut model = Cache::new(geometry);
        model.memory = plain.clone();
        Self { model, plain, lines }
    }

    fn choose(&self, geometry: Geometry, rng: &mut Rng) -> Op {
        let address = match rng.u8(..20) {
            0 => rng.u64(..1 << ADDRESS_BITS),
            _ => self.lines[rng.usize(..self.lines.len())] + rng.u64(..LINE),
        };
        match rng.u8(..200) {
            0 => Op::Lock(rng.usize(..2 * geometry.ways.next_power_of_two())),
            1 | 2 => Op::Lock(rng.usize(1..=2)),
            3..=5 => Op::Unlock,
            6..=80 => Op::Write(address, rng.u64(..), if rng.bool() { 0xff } else { rng.u8(..) }),
            _ => Op::Read(address),
        }
    }

    fn expect(&mut self, core: usize, may_lock: bool, op: Op) -> (Status, u64) {
        let command = |result| match result {
            Ok(()) => (Status::Ok, 0),
            Err(Refusal::Ways) => (Status::Ways, 0),
            Err(Refusal::Locked) => (Status::Locked, 0),
            Err(Refusal::NotLocked) => (Status::NotLocked, 0),
        };
        let access = match op {
            Op::Lock(_) | Op::Unlock if !may_lock => return (Status::Denied, 0),
            Op::Lock(ways) => return command(self.model.lock(core, ways)),
            Op::Unlock => return command(self.model.unlock(core)),
            Op::Read(address) => self.model.read(core, address).inspect(|&value| {
                let word = address - address % WORD;
                let may_be_lost = self.plain.unwritable.contains(&word);
                assert!(may_be_lost || value == self.plain.peek(word), "{word:#x} is stale");
            }),
            Op::Write(address, value, strobes) => {
                self.model.write(core, address, value, strobes).map(|()| {
                    let word = address - address % WORD;
                    self.plain.poke(word, merge(self.plain.peek(word), value, strobes));
                    0
                })
            }
        };
        access.map_or_else(|BusError| (Status::BusError, 0), |value| (Status::Ok, value))
    }

    /// Counts the cases that depend on the state before an access.
    fn cover(&self, geometry: Geometry, core: usize, op: Op, coverage: &mut Coverage) {
        let (Op::Read(address) | Op::Write(address, ..)) = op else { return };
        let (model, word) = (&self.model, address - address % WORD);
        let (hits, is_locked) = (model.holds(core, address), model.locked_ways(core) != 0);
        let others = || (0..geometry.cores).filter(|&other| other != core);
        let has_copy = is_locked && others().any(|other| model.holds(other, address));
        let is_stale = model.memory.peek(word) != self.plain.peek(word);
        coverage.count("a hit in a shared way", hits && !is_locked);
        coverage.count("a hit in a locked way", hits && is_locked);
        coverage.count("a fill from a copy, while memory is stale", !hits && has_copy && is_stale);
        coverage.count("a write to two copies", has_copy && matches!(op, Op::Write(..)));
        let locked: usize = (0..geometry.cores).map(|core| model.locked_ways(core)).sum();
        coverage.count("one way left to share", locked == geometry.ways - 1);
        if geometry.ways > 2 {
            coverage.count("two cores with locks", is_locked && locked > model.locked_ways(core));
            coverage.count("a lock of several ways", model.locked_ways(core) > 1);
        }
    }
}

fn compare(mut rtl: Driver, geometry: Geometry, locking: bool, operations: u64) -> Coverage {
    let (mut rng, mut coverage, mut done) = (Rng::with_seed(1), Coverage::default(), 0);
    while done < operations {
        let mut epoch = Epoch::new(geometry, &mut rng);
        rtl.rig.memory = epoch.plain.clone();
        rtl.rig.reset_in(rng.u64(..60_000));
        loop {
            let (core, machine) = (rng.usize(..geometry.cores), rng.u8(..8) != 0);
            let op = epoch.choose(geometry, &mut rng);
            let is_sweep = matches!(op, Op::Lock(_) | Op::Unlock);
            if is_sweep && rng.u8(..64) == 0 {
                rtl.rig.reset_in(rng.u64(..50));
            }
            let (response, bus) = (rtl.request(core, machine, op), rtl.rig.memory.take_log());
            epoch.cover(geometry, core, op, &mut coverage);
            let expected = epoch.expect(core, machine && locking, op);
            let expected_bus = epoch.model.memory.take_log();

            if response == Err(Reset) {
                assert!(expected_bus.starts_with(&bus), "{op:x?} began with {bus:x?}");
                coverage.count("a reset in a miss", !is_sweep && !bus.is_empty());
                coverage.count("a reset in a sweep", is_sweep && !bus.is_empty());
                break;
            }
            assert_eq!((response, &bus), (Ok(expected), &expected_bus), "step {done}: {op:x?}");
            assert_eq!(rtl.has_lost_write(), epoch.model.has_lost_write(), "step {done}");
            done += 1;

            let writes = matches!(bus.first(), Some(Transfer::Write(..)));
            coverage.count("a write-back in a miss", writes && !is_sweep);
            coverage.count("a write-back in a lock", writes && matches!(op, Op::Lock(_)));
            coverage.count("a write-back in an unlock", writes && op == Op::Unlock);
            coverage.count("a lost write", epoch.model.has_lost_write());
            coverage.count("a failed fill", expected.0 == Status::BusError);
            coverage.count("a command below machine mode", expected.0 == Status::Denied);
            coverage.count("too many ways", expected.0 == Status::Ways && op != Op::Lock(0));
            coverage.count("no ways", expected.0 == Status::Ways && op == Op::Lock(0));
            coverage.count("a second lock", expected.0 == Status::Locked);
            coverage.count("an unlock with no lock", expected.0 == Status::NotLocked);
        }
    }
    coverage
}

fn start(design: &Design) -> Driver {
    Driver::new(design, Timing::Erratic(2)).unwrap()
}

#[test]
fn it_agrees_with_its_reference() {
    compare(start(&cache::design()), Geometry::PENGLAI, true, operations()).assert_complete();
}

#[test]
fn a_planted_bug_fails_the_comparison() {
    for (file, right, wrong) in bugs(BUGS) {
        let rtl = start(&cache::design().plant(file, right, wrong));
        assert!(fails(|| compare(rtl, Geometry::PENGLAI, true, 30_000)), "`{right}` is untested");
    }
}

#[test]
fn a_geometry_that_cannot_work_is_refused() {
    let error = cache::design().parameter("Sets", 48).simulate().err().unwrap();
    assert!(format!("{error:#}").contains("a power of two of sets"), "{error:#}");
}

#[test]
fn other_builds_agree_too() {
    if !ringfort_tests::full() {
        return;
    }
    for (cores, ways, sets) in [(2, 2, 2), (3, 5, 8), (8, 8, 16)] {
        let design = cache::design().parameter("Cores", cores).parameter("Ways", ways);
        let rtl = start(&design.parameter("Sets", sets).parameter("SlotCycles", 8));
        compare(rtl, Geometry { cores, ways, sets }, true, 200_000).assert_complete();
    }
    let netlist = start(&cache::design().through_yosys());
    compare(netlist, Geometry::PENGLAI, true, 100_000).assert_complete();
    let plain = start(&cache::design().parameter("Locking", "1'b0"));
    compare(plain, Geometry::PENGLAI, false, 100_000);
}
