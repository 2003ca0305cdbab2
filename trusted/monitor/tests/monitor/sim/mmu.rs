//! Translation and PMP as the Privileged ISA gives them. It shares no code with the monitor, and
//! where the standard leaves a choice it takes the one that helps an attacker: it has Svnapot,
//! keeps every translation until a flush, and sets A and D whatever PMP says, as QEMU does.

use std::sync::atomic::Ordering::SeqCst;

use ringfort_hw_model::engine;
use ringfort_hw_model::memory::Memory;
use ringfort_hw_model::walker::{self, Access, Privilege, Register, Request};
use ringfort_monitor::World;

use super::{Core, DMA, KERNEL, LEAVES, Machine, PAGE, ROOTS};

pub const V: u64 = 1;
pub const R: u64 = 1 << 1;
pub const W: u64 = 1 << 2;
pub const X: u64 = 1 << 3;
pub const U: u64 = 1 << 4;
pub const G: u64 = 1 << 5;
pub const A: u64 = 1 << 6;
pub const D: u64 = 1 << 7;
pub const N: u64 = 1 << 63;

pub const fn pte(address: u64, flags: u64) -> u64 {
    (address / PAGE) << 10 | flags
}

pub const fn target(pte: u64) -> u64 {
    (pte >> 10) % (1 << 44) * PAGE
}

pub const fn sv39(root: u64) -> u64 {
    (8 << 60) | (root / PAGE)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Page,
    Access,
    /// The walker check's.
    Guard,
    Engine(engine::Error),
}

#[derive(Clone, Copy)]
pub struct Translation {
    pub page: u64,
    pub pte: u64,
}

impl Machine {
    /// A load by whatever runs on `hart`.
    pub fn load(&self, hart: usize, address: u64) -> Result<u64, Fault> {
        let mut core = self.core(hart);
        let physical = self.resolve(hart, &mut core, address, R)?;
        if !self.ram().contains(&physical) {
            return Ok(0);
        }
        self.get(self.on_bus(hart, address, physical)).map_err(Fault::Engine)
    }

    pub fn store(&self, hart: usize, address: u64, value: u64) -> Result<(), Fault> {
        let mut core = self.core(hart);
        match self.resolve(hart, &mut core, address, W)? {
            DMA if self.ram().contains(&value) => self.poke(KERNEL.start, self.peek(value & !7)),
            physical if self.ram().contains(&physical) => {
                self.put(self.on_bus(hart, address, physical), value).map_err(Fault::Engine)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the mode and hole registers ask for protection.
    pub fn protects(&self, hart: usize, address: u64) -> bool {
        self.has_chip() && self.chip().modes[hart].protects(address)
    }

    fn on_bus(&self, hart: usize, address: u64, physical: u64) -> u64 {
        if self.has_chip() {
            let cache = &mut self.chip().cache;
            cache.read(hart, physical).unwrap();
            cache.memory.take_log();
        }
        physical | self.protection(self.protects(hart, address))
    }

    /// Asks the walker's reference about a walk that has read these entries.
    fn check(&self, hart: usize, core: &Core, address: u64, slots: &[u64]) -> Result<(), Fault> {
        if !self.has_chip() {
            return Ok(());
        }
        let mut memory = Memory::default();
        for &slot in slots {
            memory.poke(slot, self.peek(slot));
        }
        let user = core.world == Some(World::Enclave);
        let privilege = if user { Privilege::User } else { Privilege::Supervisor };
        let request = Request::new(privilege, Access::Load, address);
        let walker = &mut self.chip().walkers[hart];
        walker.write(Privilege::Machine, Register::Satp, core.satp).unwrap();
        let found = walker.translate(Request { sum: true, mxr: true, ..request }, &mut memory);
        if found == Err(walker::Fault::Guard) { Err(Fault::Guard) } else { Ok(()) }
    }

    fn resolve(&self, hart: usize, core: &mut Core, address: u64, need: u64) -> Result<u64, Fault> {
        let mut physical = address;
        if core.satp >> 60 == 0 {
            self.check(hart, core, address, &[])?;
        } else {
            let (page, asid) = (address / PAGE, core.satp >> 44 & 0xffff);
            let cached = core.tlb.get(&(page, None)).or(core.tlb.get(&(page, Some(asid))));
            let user = core.world == Some(World::Enclave);
            let found =
                match cached.copied().map_or_else(|| self.walk(hart, core, address, need), Ok) {
                    // A TLB may keep an invalid entry too. The monitor must flush an enclave's.
                    Err(Fault::Page) if user => Translation { page: 0, pte: 0 },
                    found => found?,
                };
            core.tlb.insert((page, (found.pte & G == 0).then_some(asid)), found);
            // The host runs with `sstatus.SUM` set.
            if found.pte & need == 0 || user && found.pte & U == 0 {
                return Err(Fault::Page);
            }
            physical = found.page + address % PAGE;
        }
        // A nested host's own tables yield only such addresses, so tests give it none.
        if self.nested && core.world != Some(World::Enclave) {
            let page = physical / PAGE * PAGE;
            let found = core.gstage_tlb.entry(page).or_insert_with(|| self.walk_gstage(page));
            physical = found.ok_or(Fault::Access)? + physical % PAGE;
        }
        pmp_allows(core, physical, need).then_some(physical).ok_or(Fault::Access)
    }

    /// "Guest Physical Address Translation", for Sv39x4. A leaf must allow everything or nothing.
    pub fn walk_gstage(&self, page: u64) -> Option<u64> {
        const ALL: u64 = V | R | W | X | U | A | D;
        let mut table = (page >> 41 == 0).then_some(ROOTS)?;
        for (shift, entries) in [(30, 2048), (21, 512), (12, 512)] {
            let pte = self.peek(table + (page >> shift) % entries * 8);
            table = (pte & V != 0).then_some(target(pte))?;
            if pte & (R | X) != 0 {
                assert!(pte & 0xff == ALL && pte >> 54 == 0 && table.is_multiple_of(1 << shift));
                return Some(table + page % (1 << shift));
            }
            assert_eq!(pte & 0xff, V);
        }
        None
    }

    /// "Virtual Address Translation Process".
    fn walk(
        &self,
        hart: usize,
        core: &Core,
        address: u64,
        need: u64,
    ) -> Result<Translation, Fault> {
        if !matches!(address.cast_signed() >> 38, 0 | -1) {
            return Err(Fault::Page);
        }
        let mut table = core.satp % (1 << 44) * PAGE;
        let mut slots = [0; 3];
        for level in (0..3).rev() {
            let slot = table + (address >> (12 + 9 * level)) % 512 * 8;
            if !self.ram().contains(&slot) || !pmp_allows(core, slot, R) {
                return Err(Fault::Access);
            }
            slots[level] = slot;
            let in_area = (LEAVES..KERNEL.start).contains(&slot);
            let on_bus = slot | self.protection(in_area || core.world == Some(World::Enclave));
            let pte = self.get(on_bus).map_err(Fault::Engine)?;
            if pte & V == 0 || pte & (R | W) == W || pte >> 54 & 0x7f != 0 {
                return Err(Fault::Page);
            }
            if pte & (R | X) == 0 {
                table = target(pte);
                continue;
            }
            let napot = pte & N != 0;
            let size = if napot { 16 * PAGE } else { PAGE << (9 * level) };
            if target(pte) % size != if napot { 8 * PAGE } else { 0 } {
                return Err(Fault::Page);
            }
            let marked = pte | A | if need & pte == W { D } else { 0 };
            // If it fails, the entry changed just after this walk.
            let _ = self.word(slot).compare_exchange(pte, marked, SeqCst, SeqCst);
            if self.has_chip() && marked != pte {
                self.put(on_bus, marked).map_err(Fault::Engine)?;
            }
            self.check(hart, core, address, &slots[level..])?;
            let page = target(pte) / size * size + address % size / PAGE * PAGE;
            return Ok(Translation { page, pte });
        }
        Err(Fault::Page)
    }
}

/// "Physical Memory Protection", for a mode below M.
fn pmp_allows(core: &Core, address: u64, need: u64) -> bool {
    let mut bottom = 0;
    for entry in &core.pmp {
        match entry.config >> 3 & 3 {
            1 if (bottom..entry.address).contains(&(address >> 2)) => {
                return u64::from(entry.config) & need >> 1 != 0;
            }
            0 | 1 => {}
            _ => panic!("only top-of-range entries are simulated"),
        }
        bottom = entry.address;
    }
    false
}
