//! The address space, against a map from each page to what it holds. The host is never asked.

use std::collections::BTreeMap;
use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use ringfort_base::{PAGE_SIZE, Page, PageRange, Pages, Perm};
use ringfort_requests::layout::{CHANNEL, MANIFEST, PROGRAM, RUNTIME};
use ringfort_requests::{Ending, Fault, Manifest, Segment};

use crate::sim::{CODE, GLOBALS, Guest, HEAP, Sim, starter};

const BRK: u64 = 214;
const MUNMAP: u64 = 215;
const MREMAP: u64 = 216;
const MMAP: u64 = 222;
const MPROTECT: u64 = 226;
const MADVISE: u64 = 233;
const GETRANDOM: u64 = 278;
const PIN: u64 = 0x5246_0004;

const EPERM: i64 = -1;
const ENOMEM: i64 = -12;
const EACCES: i64 = -13;
const EFAULT: i64 = -14;

const ZEROS: u64 = 0x22;
const FIXED: u64 = 0x10;

/// The steps aim at this many pages from the start of the heap, and of the room for mappings.
const WINDOW: u64 = 24;
const MAPPINGS: u64 = HEAP + (16 << 30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Cell {
    perm: u64,
    pinned: bool,
    byte: u8,
}

struct Reference {
    cells: BTreeMap<u64, Cell>,
    heap_end: u64,
}

/// A kind of step, a first address, a number of pages, and one more small number.
type Step = (u8, u64, u64, u64);

fn pages(range: &Range<u64>) -> impl Iterator<Item = u64> + use<> {
    range.clone().step_by(PAGE_SIZE as usize)
}

impl Reference {
    fn get(&self, range: &Range<u64>) -> Vec<Option<Cell>> {
        pages(range).map(|page| self.cells.get(&page).copied()).collect()
    }

    fn vacant(&self, range: &Range<u64>) -> bool {
        self.get(range).iter().all(Option::is_none)
    }

    fn pinned(&self, range: &Range<u64>) -> bool {
        self.get(range).iter().flatten().any(|cell| cell.pinned)
    }

    fn allows(&self, page: u64, access: u64) -> Option<Cell> {
        self.cells.get(&page).copied().filter(|cell| cell.perm & access != 0)
    }

    /// Unless a page is pinned.
    fn replace(&mut self, range: &Range<u64>, perm: Option<u64>) -> i64 {
        if self.pinned(range) {
            return EPERM;
        }
        self.cells.retain(|page, _| !range.contains(page));
        let cell = perm.map(|perm| Cell { perm, pinned: false, byte: 0 });
        self.cells.extend(pages(range).filter_map(|page| Some((page, cell?))));
        0
    }

    /// Unless a page is missing, or one is `refused`.
    fn change(
        &mut self,
        range: &Range<u64>,
        refused: Option<i64>,
        change: impl Fn(&mut Cell),
    ) -> i64 {
        if self.get(range).contains(&None) {
            return ENOMEM;
        }
        refused.unwrap_or_else(|| {
            self.cells.range_mut(range.clone()).for_each(|(_, cell)| change(cell));
            0
        })
    }

    /// Where the runtime has a choice of address, `found` is the one that it made.
    fn remap(&mut self, old: &Range<u64>, len: u64, found: i64) -> i64 {
        let cells = self.get(old);
        let perm = cells[0].map(|cell| cell.perm);
        if self.pinned(old) {
            return EPERM;
        } else if perm.is_none() || cells.iter().any(|cell| cell.map(|it| it.perm) != perm) {
            return EFAULT;
        }
        let start = if self.vacant(&(old.end..old.start + len)) {
            old.start
        } else {
            assert!(self.vacant(&(found as u64..found as u64 + len)));
            found as u64
        };
        self.replace(old, None);
        self.replace(&(start..start + len), perm);
        self.cells.extend(pages(&(start..start + len)).zip(cells.into_iter().flatten()));
        start.cast_signed()
    }

    fn set_break(&mut self, address: u64) -> i64 {
        let [old, new] = [self.heap_end, address].map(|end| end.next_multiple_of(PAGE_SIZE));
        if self.vacant(&(old..new)) && self.replace(&(new..old), None) == 0 {
            self.replace(&(old..new), Some(3));
            self.heap_end = address;
        }
        self.heap_end.cast_signed()
    }

    fn step(&mut self, guest: &mut Guest, (kind, start, count, small): Step) {
        let (len, perm) = (count * PAGE_SIZE, [0, 1, 3, 3, 5, 7][small as usize % 6]);
        let range = start..start + len;
        let pinned = self.pinned(&range).then_some(EPERM);
        let mut call = |number, arguments: &[u64]| guest.call(number, arguments).unwrap();
        let (found, expected) = match kind {
            0..=3 => {
                let found = call(MMAP, &[start, len, perm, ZEROS | FIXED]);
                self.replace(&range, Some(perm));
                (found, pinned.unwrap_or(start.cast_signed()))
            }
            4 => {
                let start = call(MMAP, &[0, len, perm, ZEROS]) as u64;
                assert!(PROGRAM.contains(&start) && self.vacant(&(start..start + len)));
                (0, self.replace(&(start..start + len), Some(perm)))
            }
            5 => (call(MUNMAP, &[start, len]), self.replace(&range, None)),
            6 | 7 => {
                let found = call(MPROTECT, &[start, len, perm]);
                (found, self.change(&range, pinned, |cell| cell.perm = perm))
            }
            8 => (call(MADVISE, &[start, len, 4]), self.change(&range, pinned, |it| it.byte = 0)),
            9 | 10 => {
                let new_len = (small + 1) * PAGE_SIZE;
                let found = call(MREMAP, &[start, len, new_len, 1]);
                (found, self.remap(&range, new_len, found))
            }
            11 => {
                let address = HEAP + small * 5000;
                (call(BRK, &[address]), self.set_break(address))
            }
            12 => {
                let other = self.get(&range).iter().flatten().any(|cell| cell.perm != 3);
                let expected = self.change(&range, other.then_some(EACCES), |it| it.pinned = true);
                (call(PIN, &[start, len, 3]), expected)
            }
            13 => {
                let writable = pages(&range).all(|page| self.allows(page, 2).is_some());
                let found = call(GETRANDOM, &[start, len]);
                for page in pages(&range).filter(|_| writable) {
                    guest.store(page, &[self.cells[&page].byte]).unwrap();
                }
                (found, if writable { len.cast_signed() } else { EFAULT })
            }
            _ => {
                for page in pages(&range) {
                    let new = self.allows(page, 2).map(|it| Cell { byte: small as u8 + 1, ..it });
                    let expected = new.map(drop).ok_or(Ending::Faulted(Fault(15)));
                    assert_eq!(guest.store(page, &[small as u8 + 1]), expected);
                    self.cells.extend(new.map(|new| (page, new)));
                }
                return;
            }
        };
        assert_eq!(found, expected, "step {kind}");
    }
}

fn step() -> impl Strategy<Value = Step> {
    let start = (any::<bool>(), 0..WINDOW);
    let start = start.prop_map(|(low, page)| if low { HEAP } else { MAPPINGS } + page * PAGE_SIZE);
    (0..20u8, start, 1..8u64, 0..18u64)
}

proptest! {
    #![proptest_config(crate::config(200))]

    #[test]
    fn memory_behaves_as_a_plain_map_of_pages(steps in vec(step(), 1..120)) {
        let sim = Sim::new(starter);
        let mut guest = sim.start().unwrap();
        let mut reference = Reference { cells: BTreeMap::new(), heap_end: HEAP };
        for step in steps {
            reference.step(&mut guest, step);
            let frames = sim.frames.borrow();
            let managed = Page::containing(HEAP)..Page::containing(PROGRAM.end - (8 << 20));
            for (page, frame) in frames.range(managed) {
                let cell = reference.cells.get(&page.address()).map(|it| (it.perm, it.pinned));
                prop_assert_eq!(Some((frame.perm.bits().into(), frame.pinned)), cell);
            }
        }
        let windows = [HEAP, MAPPINGS].map(|start| start..start + WINDOW * PAGE_SIZE);
        for page in windows.iter().flat_map(pages).chain(reference.cells.keys().copied()) {
            let expected = reference.allows(page, 1).map(|cell| vec![cell.byte]);
            prop_assert_eq!(guest.load(page, 1), expected.ok_or(Ending::Faulted(Fault(13))));
        }
    }
}

#[test]
fn a_reservation_costs_nothing_until_it_is_used_and_then_memory_can_run_out() {
    let sim = Sim::new(starter);
    let mut guest = sim.start().unwrap();
    let before = sim.frames.borrow().len();
    let start = guest.call(MMAP, &[0, 64 << 30, 3, ZEROS]).unwrap() as u64;
    assert_eq!(sim.frames.borrow().len(), before);

    sim.limit.set(before + 100);
    let used =
        (0..200).take_while(|page| guest.store(start + page * PAGE_SIZE, &[1]).is_ok()).count();
    assert_eq!(used, 100);
    assert_eq!(guest.store(start + (1 << 30), &[1]), Err(Ending::OutOfMemory));
}

#[test]
fn the_stack_grows_to_8_mib_and_no_further() {
    let sim = Sim::new(starter);
    let mut guest = sim.start().unwrap();
    assert!(guest.stack.is_multiple_of(16));
    assert_eq!(guest.store(PROGRAM.end - (8 << 20), &[1]), Ok(()));
    assert_eq!(guest.store(PROGRAM.end - (8 << 20) - 1, &[1]), Err(Ending::Faulted(Fault(15))));
}

#[test]
fn no_call_reaches_the_manifest_the_runtime_or_the_hosts_pages() {
    let sim = Sim::new(starter);
    let mut guest = sim.start().unwrap();
    for address in [0, MANIFEST, RUNTIME.start, CHANNEL.start] {
        assert_eq!(guest.call(GETRANDOM, &[address, 8]), Ok(EFAULT));
        assert_eq!(guest.call(MMAP, &[address, 1, 3, ZEROS | FIXED]), Ok(ENOMEM));
        assert_eq!(guest.call(MPROTECT, &[address, 1, 3]), Ok(ENOMEM));
        assert_eq!(guest.call(MUNMAP, &[address, 1]), Ok(0));
    }
    assert_eq!(sim.frames.borrow()[&Page::containing(MANIFEST)].perm, Perm::READ);
    assert_eq!(guest.call(GETRANDOM, &[GLOBALS, 8]), Ok(8));
}

#[test]
fn pages_that_the_manifest_does_not_describe_stop_the_runtime() {
    let first_use = |page: Option<(u64, Perm, &[u8])>| {
        let sim = Sim::new(starter);
        page.inspect(|&(address, perm, bytes)| sim.add(address, perm, bytes));
        let mut guest = sim.start()?;
        guest.load(GLOBALS + PAGE_SIZE, 2 * PAGE_SIZE as usize).map(drop)
    };
    assert_eq!(first_use(None), Ok(()));
    for page in [
        (CODE, Perm::all(), &b""[..]),
        (MANIFEST, Perm::READ, b"RFORTPRG\x02"),
        (PROGRAM.end - PAGE_SIZE, Perm::RW, b"planted on the stack"),
        (GLOBALS + PAGE_SIZE, Perm::NONE, b"planted among the zeros"),
    ] {
        assert_eq!(first_use(Some(page)), Err(Ending::RuntimeFailed), "{page:?}");
    }
}

#[test]
fn the_start_asks_no_more_of_the_monitor_for_more_code() {
    let visited = |pages| {
        let (sim, mut manifest) = (Sim::new(starter), Manifest::default());
        let code = PageRange::at(Page::containing(HEAP), Pages(pages));
        let perm = Perm::READ | Perm::EXEC;
        manifest.push(Segment { pages: code, loaded: code.len(), perm }).unwrap();
        code.pages().for_each(|page| sim.add(page.address(), perm, &[]));
        sim.add(MANIFEST, Perm::READ, manifest.to_words().map(u64::to_le_bytes).as_flattened());
        let mut guest = sim.start().unwrap();
        let visited = sim.visited.get();
        // Later changes do reach the monitor.
        assert_eq!(guest.call(226, &[HEAP, PAGE_SIZE, 1]), Ok(0));
        assert_eq!(sim.frames.borrow()[&code.start()].perm, Perm::READ);
        visited
    };
    assert_eq!(visited(1), visited(1500));
}
