//! Memory, harts and devices, and the platform that the monitor sees of them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, OnceLock};

use ringfort_attest::{MonitorKeys, PublicKey, Secret, Signer};
use ringfort_calls::ROOM_PAGES;
use ringfort_hw_model::engine::{self, PROTECTED, SUBTREE_SPAN};
use ringfort_monitor::{
    Board, BootError, Device, Float, Frame, Monitor, Platform, PmpEntry, Power, World,
};
use ringfort_monitor::{Hardware, META_ZONE_PAGES, PLAIN};

use super::{Chip, LINE, Translation, or_halt};

pub const HARTS: usize = 3;
pub const PAGE: u64 = 4096;
pub const MIB: u64 = 1 << 20;

pub const RAM: u64 = 0x8000_0000;
pub const LEAVES: u64 = RAM + 4 * PAGE;
pub const MIDDLES: u64 = LEAVES + 4 * PAGE;
pub const ROOTS: u64 = MIDDLES + 4 * PAGE;
/// The kernel's image.
pub const KERNEL: Range<u64> = ROOTS + 4 * PAGE..ROOTS + 8 * PAGE;

pub const UART: u64 = 0x1000_0000;
/// A store of an address here makes the device copy that word of RAM to the kernel's first.
pub const DMA: u64 = 0x1010_0000;
pub const RESET: u64 = 0x10_0000;
const DEVICES: &[Device] = &[
    Device { range: UART..UART + PAGE, power: Power::Harmless },
    Device { range: DMA..DMA + PAGE, power: Power::Dma },
    Device { range: RESET..RESET + PAGE, power: Power::Control },
];

pub struct Core {
    pub satp: u64,
    /// `None` until the monitor sets `mstatus.TVM`.
    pub world: Option<World>,
    pub pmp: Vec<PmpEntry>,
    /// By virtual page and ASID, or no ASID if global. Nothing leaves but by a flush.
    pub tlb: HashMap<(u64, Option<u64>), Translation>,
    /// The G-stage's answer for each page that a nested host has touched, a hole too. Only a
    /// shootdown drops these.
    pub gstage_tlb: HashMap<u64, Option<u64>>,
    pub float: Float,
}

type Contents = Box<[AtomicU64; 512]>;
pub type Hook = Box<dyn FnMut(&Machine) + Send>;

pub struct Machine {
    /// Whether the host runs under the G-stage, whose root is at [`ROOTS`].
    pub nested: bool,
    /// A page that was never written takes no room.
    ram: Vec<OnceLock<Contents>>,
    metadata: Vec<AtomicU64>,
    cores: [Mutex<Core>; HARTS],
    chip: Option<Mutex<Chip>>,
    pub shootdowns: AtomicU64,
    /// What other harts do in the last moment before a shootdown reaches them.
    pub before_shootdown: Mutex<Option<Hook>>,
    /// The number of words that the entropy source has given, which is also the next of them.
    pub entropy: AtomicU64,
}

impl Machine {
    pub fn new(bytes: u64) -> Self {
        let core = |_| {
            let (pmp, tlb, gstage_tlb) = Default::default();
            Mutex::new(Core { satp: 0, world: None, pmp, tlb, gstage_tlb, float: [0; 33] })
        };
        Self {
            nested: false,
            ram: (0..bytes / PAGE).map(|_| OnceLock::new()).collect(),
            metadata: (0..bytes / PAGE).map(|_| AtomicU64::new(u64::MAX)).collect(),
            cores: std::array::from_fn(core),
            chip: None,
            shootdowns: AtomicU64::new(0),
            before_shootdown: Mutex::new(None),
            entropy: AtomicU64::new(0),
        }
    }

    pub fn nested(bytes: u64) -> Self {
        Self { nested: true, ..Self::new(bytes) }
    }

    /// The same machine with the tree engine, the walker check and the cache's locks.
    pub fn with_chip(mut self) -> Self {
        let bytes = self.ram().end - RAM;
        self.metadata.extend((0..bytes.div_ceil(SUBTREE_SPAN)).map(|_| AtomicU64::new(u64::MAX)));
        Self { chip: Some(Mutex::new(Chip::new(bytes))), ..self }
    }

    pub fn has_chip(&self) -> bool {
        self.chip.is_some()
    }

    pub fn chip(&self) -> MutexGuard<'_, Chip> {
        self.chip.as_ref().unwrap().lock().unwrap()
    }

    pub fn locked_ways(&self, hart: usize) -> u64 {
        if self.has_chip() { self.chip().cache.locked_ways(hart) as u64 } else { 0 }
    }

    /// The engine's zone ends RAM, and has a room for the first subtree.
    pub fn zone(&self) -> Range<u64> {
        let pages = if self.has_chip() { META_ZONE_PAGES + ROOM_PAGES } else { 0 };
        self.ram().end - pages * PAGE..self.ram().end
    }

    pub fn ram(&self) -> Range<u64> {
        RAM..RAM + self.ram.len() as u64 * PAGE
    }

    pub fn board(&self) -> Board<'static> {
        let (code, data) =
            if self.has_chip() { (LEAVES, self.zone()) } else { (RAM + PAGE, RAM + PAGE..LEAVES) };
        Board {
            ram: self.ram(),
            monitor: [RAM..code, data],
            zone: self.zone(),
            tables: [LEAVES, MIDDLES, ROOTS, KERNEL.start],
            devices: DEVICES,
            hypervisor: self.nested,
        }
    }

    /// Resets the harts, but not RAM, and starts a monitor.
    pub fn boot<'a, const GUARDED: bool>(
        &'a self,
        board: Board<'a>,
    ) -> Result<Monitor<'a>, BootError> {
        for hart in 0..HARTS {
            let mut core = self.core(hart);
            core.world = None;
            core.tlb.clear();
            core.gstage_tlb.clear();
        }
        let cpu = Cpu::<GUARDED>(self, 0);
        cpu.hardware().map(|hardware| board.plant(hardware)).transpose()?;
        Monitor::boot(&cpu, board, &self.metadata, keys())
    }

    pub fn core(&self, hart: usize) -> MutexGuard<'_, Core> {
        self.cores[hart].lock().unwrap()
    }

    fn page(&self, address: u64) -> &OnceLock<Contents> {
        assert!(address.is_multiple_of(8) && self.ram().contains(&address), "{address:#x}");
        &self.ram[((address - RAM) / PAGE) as usize]
    }

    pub fn word(&self, address: u64) -> &AtomicU64 {
        let zeros = || Box::new([const { AtomicU64::new(0) }; 512]);
        &self.page(address).get_or_init(zeros)[(address % PAGE / 8) as usize]
    }

    /// Reads RAM as no hart can: without any check.
    pub fn peek(&self, address: u64) -> u64 {
        self.page(address).get().map_or(0, |_| self.word(address).load(SeqCst))
    }

    /// Writes RAM without any check, and without protection.
    pub fn poke(&self, address: u64, value: u64) {
        or_halt(self.put(address, value));
    }

    /// A load on the bus, whose address may have [`PROTECTED`] if there is a chip.
    pub fn get(&self, address: u64) -> Result<u64, engine::Error> {
        if self.has_chip() { self.chip().read(address) } else { Ok(self.peek(address)) }
    }

    pub fn put(&self, address: u64, value: u64) -> Result<(), engine::Error> {
        if self.has_chip() {
            self.chip().write(address, &[value])?;
        }
        self.word(address & !self.protection(true)).store(value, SeqCst);
        Ok(())
    }

    /// The bit to add to an address, for an access that is `protected` or not.
    pub fn protection(&self, protected: bool) -> u64 {
        if protected && self.has_chip() { PROTECTED } else { 0 }
    }

    /// The index and value of each word of a page that is not zero.
    pub fn contents(&self, page: u64) -> impl Iterator<Item = (u64, u64)> {
        let words = self.page(page).get().map_or(&[][..], |words| &words[..]);
        (0..).zip(words.iter().map(|word| word.load(SeqCst))).filter(|&(_, word)| word != 0)
    }
}

/// A hart in machine mode.
pub struct Cpu<'a, const GUARDED: bool>(pub &'a Machine, pub usize);

impl<const GUARDED: bool> Cpu<'_, GUARDED> {
    fn on_bus(&self, address: u64) -> u64 {
        let protected = engine::Registers::protects_in_machine_mode(address);
        address & !PLAIN | self.0.protection(protected)
    }

    #[inline(never)]
    fn load_on_chip(&self, address: u64) -> u64 {
        or_halt(self.0.get(self.on_bus(address)))
    }

    #[inline(never)]
    fn store_on_chip(&self, address: u64, value: u64) {
        or_halt(self.0.put(self.on_bus(address), value));
    }
}

impl<const GUARDED: bool> Platform for Cpu<'_, GUARDED> {
    const GUARDED: bool = GUARDED;

    fn is_nested(&self) -> bool {
        self.0.nested
    }

    fn hardware(&self) -> Option<&dyn Hardware> {
        self.0.has_chip().then_some(self)
    }

    fn hart(&self) -> u32 {
        self.1 as u32
    }

    fn load(&self, address: u64) -> u64 {
        if self.0.has_chip() { self.load_on_chip(address) } else { self.0.peek(address) }
    }

    fn store(&self, address: u64, value: u64) {
        if self.0.has_chip() {
            return self.store_on_chip(address, value);
        }
        self.0.word(address).store(value, SeqCst);
    }

    fn swap(&self, address: u64, value: u64) -> u64 {
        if !self.0.has_chip() {
            return self.0.word(address).swap(value, SeqCst);
        }
        let old = self.load(address);
        self.store(address, value);
        old
    }

    fn wipe(&self, frame: Frame) {
        let (page, on_bus) = (frame.address() & !PLAIN, self.on_bus(frame.address()));
        for offset in (0..PAGE).step_by(LINE as usize).filter(|_| self.0.has_chip()) {
            let written = self.0.chip().write(on_bus + offset, &[0; 8]);
            or_halt(written);
        }
        for (index, _) in self.0.contents(page) {
            self.0.word(page + index * 8).store(0, SeqCst);
        }
    }

    fn protect(&self, entries: &[PmpEntry]) {
        assert!(entries.len() <= 16);
        self.0.core(self.1).pmp = entries.to_vec();
    }

    fn set_satp(&self, satp: u64) {
        self.0.core(self.1).satp = satp;
    }

    fn switch(&self, world: World) {
        self.0.core(self.1).world = Some(world);
    }

    fn swap_float(&self, state: &mut Float) {
        std::mem::swap(&mut self.0.core(self.1).float, state);
    }

    fn switch_float(&self, save: u64, load: u64) {
        let float = &mut self.0.core(self.1).float;
        self.store_all(save, float);
        self.load_all(load, float);
    }

    fn flush(&self) {
        self.0.core(self.1).tlb.clear();
    }

    fn shoot_down(&self) {
        if let Some(hook) = self.0.before_shootdown.lock().unwrap().as_mut() {
            hook(self.0);
        }
        for mut core in (0..HARTS).map(|hart| self.0.core(hart)) {
            core.tlb.clear();
            core.gstage_tlb.clear();
        }
        self.0.shootdowns.fetch_add(1, SeqCst);
    }

    fn random(&self) -> u64 {
        self.0.entropy.fetch_add(1, SeqCst)
    }
}

pub fn signer() -> Signer {
    Signer::new(&Secret::new([1; 32]))
}

fn device() -> ringfort_attest::Device {
    ringfort_attest::Device::new(Secret::new([2; 32]))
}

pub fn device_key() -> PublicKey {
    device().public_key()
}

/// What the first stage hands to a monitor of security version 3.
pub fn keys() -> MonitorKeys {
    static HANDOFF: OnceLock<Vec<u8>> = OnceLock::new();
    let handoff = HANDOFF.get_or_init(|| {
        let image = [&signer().sign_monitor(3, b"code").unwrap()[..], b"code"].concat();
        device().boot(&image, &signer().public_key()).unwrap().handoff().to_vec()
    });
    MonitorKeys::from_handoff(handoff).unwrap()
}
