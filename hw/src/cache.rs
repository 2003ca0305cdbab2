//! Drives `rf_cache`, as the cores that share it would.

use anyhow::Result;

use crate::rig::{Reset, Rig, Timing};
use crate::{Design, ports};

ports!(struct Pins {
    req_ready_o, req_core_i, req_op_i, req_addr_i, req_wdata_i, req_be_i, req_machine_i, req_ways_i,
    rsp_status_o, rsp_rdata_o, lost_write_o,
});

/// The cache, with Penglai's geometry.
pub fn design() -> Design {
    Design::new("cache", "rf_cache")
}

/// What a core asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// The word at this address.
    Read(u64),
    /// An address, a word, and a bit for each of its bytes that is to be written.
    Write(u64, u64, u8),
    /// This many ways.
    Lock(usize),
    /// Its ways.
    Unlock,
}

/// `rf_cache_pkg::status_e`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the package describes each")]
pub enum Status {
    Ok,
    BusError,
    Denied,
    Ways,
    Locked,
    NotLocked,
}

impl Status {
    const ALL: [Self; 6] =
        [Self::Ok, Self::BusError, Self::Denied, Self::Ways, Self::Locked, Self::NotLocked];
}

/// A simulated cache.
pub struct Driver {
    /// Its surroundings.
    pub rig: Rig,
    pins: Pins,
}

impl Driver {
    /// Starts a cache, and waits until it has emptied itself.
    pub fn new(design: &Design, timing: Timing) -> Result<Self> {
        let sim = design.simulate()?;
        let (pins, mut rig) = (Pins::of(&sim), Rig::new(sim, timing));
        rig.offer(&[], pins.req_ready_o, |_| ()).expect("no reset is planned");
        Ok(Self { rig, pins })
    }

    /// Gives the response's status and data.
    pub fn request(&mut self, core: usize, machine: bool, op: Op) -> Result<(Status, u64), Reset> {
        let pins = self.pins;
        let (number, address, value, strobes, ways) = match op {
            Op::Read(address) => (0, address, 0, 0xff, 0),
            Op::Write(address, value, strobes) => (1, address, value, strobes, 0),
            Op::Lock(ways) => (2, 0, 0, 0, ways),
            Op::Unlock => (3, 0, 0, 0, 0),
        };
        let fields = [
            (pins.req_core_i, core as u64),
            (pins.req_op_i, number),
            (pins.req_addr_i, address),
            (pins.req_wdata_i, value),
            (pins.req_be_i, strobes.into()),
            (pins.req_machine_i, machine.into()),
            (pins.req_ways_i, ways as u64),
        ];
        self.rig.request(&fields, |sim| {
            (Status::ALL[sim.get(pins.rsp_status_o) as usize], sim.get(pins.rsp_rdata_o))
        })
    }

    /// The cycles of a request that must succeed. The monitor makes the locks and unlocks.
    pub fn time(&mut self, core: usize, op: Op) -> u64 {
        self.rig.memory.take_log();
        let start = self.rig.sim.cycles();
        let response = self.request(core, matches!(op, Op::Lock(_) | Op::Unlock), op);
        assert!(matches!(response, Ok((Status::Ok, _))), "{op:?} gave {response:?}");
        self.rig.sim.cycles() - start
    }

    /// Whether memory has refused a write-back since the reset.
    pub fn has_lost_write(&mut self) -> bool {
        self.rig.sim.is_high(self.pins.lost_write_o)
    }
}
