//! The ownership invariants, worked out afresh from the machine's tables, TLBs and memory.

use std::collections::{HashMap, HashSet};

use ringfort_calls::{Figure, PRIVATE, REGIONS, SHARED};
use ringfort_monitor::{Frame, Owner};

use super::{HARTS, KERNEL, LEAVES, MIDDLES, PAGE, R, ROOTS, SECRET, System, U, UART, V, W, X};
use super::{sv39, target};

/// The words of an enclave's record that hold its root's frame, its pages and its limit.
const RECORD: [u64; 3] = [1, 2, 3];
/// Those that hold its stage, its template's id and the number of its copies.
const LINEAGE: [u64; 3] = [0, 24, 26];
const RUNNABLE: u64 = 1;
const TEMPLATE: u64 = 3;
/// In a leaf it pins. In a pointer it marks the way to a writable page.
const MARK: u64 = 1 << 9;

#[derive(Default)]
pub(super) struct Findings {
    /// The mappings of each page of the host's.
    uses: HashMap<u64, u64>,
    /// The pages that hang from some enclave's record.
    pub held: HashSet<u64>,
    /// How many times a copy reaches a page of its template's.
    borrowed: u64,
    /// The copies that each record claims, less those that name it.
    copies: HashMap<u64, i64>,
    /// The pages that the enclave of each `satp` maps, with their addresses.
    pub mapped: HashSet<(u64, u64, u64)>,
}

impl System<'_, true> {
    pub(super) fn pages(&self) -> impl Iterator<Item = (u64, Owner)> {
        self.machine.ram().step_by(PAGE as usize).map(|page| (page, self.holder(page)))
    }

    #[inline]
    pub(super) fn holder(&self, page: u64) -> Owner {
        match self.owner(page).unwrap() {
            Owner::Free { .. } if self.machine.has_chip() && self.starts_spare_room(page) => {
                Owner::Room
            }
            owner => owner,
        }
    }

    /// Everything that a refused call must leave as it was, but for the order of the free list.
    pub fn fingerprint(&self) -> Vec<(Option<Owner>, u64)> {
        let mix = |sum: u64, (index, word): (u64, u64)| {
            (sum ^ word ^ index << 48).wrapping_mul(0x1_0000_01b3)
        };
        let print = |(page, owner)| {
            let owner = Some(owner).filter(|owner| !matches!(owner, Owner::Free { .. }));
            (owner, self.machine.contents(page).fold(0, mix))
        };
        self.pages().map(print).collect()
    }

    /// Panics unless every invariant holds. No call may be under way.
    pub fn audit(&self) {
        let mut found = Findings::default();
        if self.machine.nested {
            self.audit_gstage();
        } else {
            self.audit_host_tables(&mut found);
        }
        let running: Vec<_> = (0..HARTS).filter(|&hart| self.in_enclave(hart)).collect();
        let mut enclaves = 0;
        for (page, owner) in self.pages() {
            let Owner::Record { busy, .. } = owner else { continue };
            let [root, pages, limit] = RECORD.map(|word| self.machine.peek(page + word * 8));
            let [stage, template, copies] = LINEAGE.map(|word| self.machine.peek(page + word * 8));
            let template = (template != 0).then(|| self.record(template));
            *found.copies.entry(page).or_default() += copies.cast_signed();
            if let Some(template) = template {
                assert_eq!(self.machine.peek(template), TEMPLATE);
                *found.copies.entry(template).or_default() -= 1;
            }
            assert!(!busy || stage == RUNNABLE);
            let (satp, before) = (sv39(root * PAGE), found.held.len() as u64 + found.borrowed);
            self.audit_enclave_table(&mut found, (page, template, satp), root * PAGE, 2, 0);
            let reached = found.held.len() as u64 + found.borrowed - before + 1;
            let is_partial = template.is_some() && stage != RUNNABLE;
            assert!(reached == pages || is_partial && reached < pages, "an enclave's count");
            assert!(pages <= limit);
            let harts = running.iter().filter(|&&hart| self.machine.core(hart).satp == satp);
            assert_eq!(harts.count(), usize::from(busy), "the harts that run an enclave");
            enclaves += 1;
        }
        assert!(found.copies.values().all(|&count| count == 0), "a template's count");
        self.audit_slots(&mut found);
        let (mut free, mut lent) = (0, 0);
        for (page, owner) in self.pages() {
            let mut contents = self.machine.contents(page);
            match owner {
                Owner::Host { uses } => {
                    assert_eq!(uses, found.uses.get(&page).copied().unwrap_or(0), "{page:#x}");
                    assert!(page >= KERNEL.start && contents.all(|(_, word)| word != SECRET));
                }
                Owner::Free { .. } => {
                    assert_eq!(contents.next(), None, "free page {page:#x} is not wiped");
                    free += 1;
                }
                Owner::Monitor => {
                    let is_fixed = page < LEAVES || self.machine.zone().contains(&page);
                    assert!(is_fixed && contents.next().is_none());
                }
                Owner::Room => lent += 1,
                Owner::TableArea => assert!((LEAVES..KERNEL.start).contains(&page)),
                Owner::Enclave { .. } | Owner::Region { .. } | Owner::InRegion => {
                    assert!(found.held.contains(&page), "{page:#x} leaked");
                }
                Owner::Record { .. } => {}
                Owner::Moving => panic!("{page:#x} has no owner"),
            }
        }
        let figures = [Figure::Enclaves, Figure::FreePages, Figure::SecurePages];
        let counted = [enclaves, free, free + lent + enclaves + found.held.len() as u64];
        assert_eq!(figures.map(|figure| self.monitor.figure(figure)), counted);
        (0..HARTS).for_each(|hart| self.audit_hart(&found, hart));
        if self.machine.has_chip() {
            self.audit_chip();
        }
    }

    /// The host reaches exactly its own pages, each at its own address, and no hart thinks otherwise.
    fn audit_gstage(&self) {
        for (page, owner) in self.pages() {
            let expected = matches!(owner, Owner::Host { .. }).then_some(page);
            assert_eq!(
                self.machine.walk_gstage(page),
                expected,
                "the G-stage is wrong for {owner:?}"
            );
        }
        for hart in 0..HARTS {
            for (&page, &found) in &self.machine.core(hart).gstage_tlb {
                assert_eq!(found, self.machine.walk_gstage(page), "a stale translation");
            }
        }
    }

    fn audit_host_tables(&self, found: &mut Findings) {
        let bounds = [LEAVES, MIDDLES, ROOTS, KERNEL.start];
        for level in 0..3 {
            let tables = (bounds[level]..bounds[level + 1]).step_by(PAGE as usize);
            let entries = tables.flat_map(|table| self.machine.contents(table));
            for (_, entry) in entries.filter(|(_, entry)| entry & V != 0) {
                assert_eq!(entry >> 54, 0);
                if entry & (R | W | X) == 0 {
                    assert!(
                        level > 0 && (bounds[level - 1]..bounds[level]).contains(&target(entry))
                    );
                    continue;
                }
                for page in (0..1 << (9 * level)).map(|index| target(entry) + index * PAGE) {
                    match self.owner(page) {
                        Some(Owner::Host { .. }) => *found.uses.entry(page).or_default() += 1,
                        Some(Owner::TableArea) => assert_eq!(entry & W, 0),
                        None => assert_eq!(page, UART),
                        Some(owner) => panic!("the host maps {page:#x}, of {owner:?}"),
                    }
                }
            }
        }
    }

    fn audit_enclave_table(
        &self,
        found: &mut Findings,
        (record, template, satp): (u64, Option<u64>, u64),
        table: u64,
        level: u32,
        base: u64,
    ) {
        let is_of = |record, page| {
            self.owner(page) == Some(Owner::Enclave { record: Frame::containing(record) })
        };
        let is_borrowed = |page| template.is_some_and(|template| is_of(template, page));
        let hold = |found: &mut Findings, page| {
            if is_borrowed(page) {
                found.borrowed += 1;
                return;
            }
            assert!(is_of(record, page), "{page:#x} is another's");
            assert!(found.held.insert(page), "{page:#x} is held twice");
        };
        hold(found, table);
        for (index, entry) in self.machine.contents(table) {
            let (address, page) = (base + (index << (12 + 9 * level)), target(entry));
            if REGIONS.contains(&address) {
                continue;
            }
            assert!(!is_borrowed(page) || entry & (W | MARK) == 0, "a copy can write its template");
            if level > 0 {
                assert_eq!((entry & !MARK) % 1024, V);
                self.audit_enclave_table(found, (record, template, satp), page, level - 1, address);
                continue;
            }
            assert!(entry & U != 0 && (entry & V != 0) == (entry & (R | X) != 0));
            found.mapped.insert((satp, address, page));
            if PRIVATE.contains(&address) {
                hold(found, page);
            } else {
                assert!(SHARED.contains(&address) && entry & X == 0);
                assert!(matches!(self.owner(page), Some(Owner::Host { .. })));
                *found.uses.entry(page).or_default() += 1;
            }
        }
    }

    fn audit_hart(&self, found: &Findings, hart: usize) {
        let in_enclave = self.in_enclave(hart);
        let core = self.machine.core(hart);
        for (&(page, _), translation) in core.tlb.iter().filter(|(_, it)| it.pte & V != 0) {
            if in_enclave {
                assert!(found.mapped.contains(&(core.satp, page * PAGE, translation.page)));
            } else {
                let owner = self.owner(translation.page);
                assert!(matches!(owner, None | Some(Owner::Host { .. } | Owner::TableArea)));
            }
        }
        if !in_enclave {
            if self.machine.nested {
                assert_eq!(core.satp, 0);
            } else {
                assert_eq!(core.satp >> 60, 8);
                assert!((ROOTS..KERNEL.start).contains(&(core.satp % (1 << 44) * PAGE)));
            }
            assert!(
                !core.float.contains(&SECRET) && !self.harts[hart].registers.0.contains(&SECRET)
            );
        }
    }
}
