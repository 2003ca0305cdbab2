//! The memory behind the simulated engine: a TileLink slave that can be slow, unruly or broken.

use std::ops::{Range, RangeInclusive};

use fastrand::Rng;
use ringfort_hw_model::engine::{Dram, LINE_BYTES, Line, Memory};

use super::opcode;
use crate::{Sim, ports};

ports!(#[expect(clippy::struct_field_names, reason = "they are the RTL's")] struct Pins {
    mem_a_valid_o, mem_a_ready_i, mem_a_opcode_o, mem_a_param_o, mem_a_size_o, mem_a_source_o,
    mem_a_address_o, mem_a_mask_o, mem_a_data_o, mem_a_corrupt_o,
    mem_d_valid_i, mem_d_ready_o, mem_d_opcode_i, mem_d_size_i, mem_d_source_i, mem_d_denied_i,
    mem_d_data_i, mem_d_corrupt_i,
});

/// How the memory behaves in time.
#[derive(Clone, Debug)]
pub struct Timing {
    /// The cycles from taking a read or a write to answering it. A range reorders the answers.
    pub latency: RangeInclusive<u64>,
    /// The least cycles from taking one request to taking the next.
    pub interval: u64,
    /// The chance, in 256, that it is not ready in a cycle even so. In a quarter of those cycles it
    /// also sends a response to nothing, as an attacker on the bus might.
    pub stalls: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Transfer {
    is_write: bool,
    size: u64,
    source: u64,
    address: u64,
    data: Line,
}

/// The slave, and a record of what it has seen.
pub struct MemorySide {
    pins: Pins,
    rng: Rng,
    /// Each with the cycle from which it may be answered.
    in_flight: Vec<(u64, Transfer)>,
    refused: Option<Transfer>,
    ready_at: u64,
    is_answering: bool,

    /// The contents, which a test may change between requests.
    pub dram: Dram,
    /// See [`Timing`].
    pub timing: Timing,
    /// Transfers at these addresses are denied.
    pub broken: Range<u64>,
    /// Reads at these addresses have the right data, but it is marked as corrupt.
    pub corrupt: Range<u64>,
    /// The addresses written, until a test takes them.
    pub written: Vec<u64>,
    /// The transfers taken.
    pub transfers: u64,
    /// The cycles in which a transfer had to wait.
    pub stalled: u64,
    /// The responses that overtook an earlier request's.
    pub reordered: u64,
    /// The responses to nothing.
    pub spurious: u64,
}

impl MemorySide {
    pub(super) fn new(sim: &Sim) -> Self {
        Self {
            pins: Pins::of(sim),
            rng: Rng::with_seed(2),
            in_flight: Vec::new(),
            refused: None,
            ready_at: 0,
            is_answering: false,
            dram: Dram::default(),
            timing: Timing { latency: 1..=1, interval: 1, stalls: 0 },
            broken: 0..0,
            corrupt: 0..0,
            written: Vec::new(),
            transfers: 0,
            stalled: 0,
            reordered: 0,
            spurious: 0,
        }
    }

    /// Transfers under way are lost.
    pub(super) fn reset(&mut self, sim: &mut Sim) {
        self.in_flight.clear();
        self.refused = None;
        sim.set(self.pins.mem_d_valid_i, false);
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.in_flight.is_empty() && self.refused.is_none()
    }

    /// Plays this cycle, up to the clock's edge. Inputs are driven before outputs are read where
    /// that is possible, since each turn costs an evaluation of the model.
    pub(super) fn cycle(&mut self, sim: &mut Sim) {
        let (pins, now) = (self.pins, sim.cycles());
        let chance = self.rng.u8(..);
        let is_ready = now >= self.ready_at && chance >= self.timing.stalls;
        sim.set(pins.mem_a_ready_i, is_ready);
        if std::mem::take(&mut self.is_answering) {
            sim.set(pins.mem_d_valid_i, false);
        }
        self.answer(sim);
        if !self.is_answering && chance < self.timing.stalls / 4 {
            self.answer_nothing(sim);
        }

        let offer = sim.is_high(pins.mem_a_valid_o).then(|| self.offer(sim));
        assert!(self.refused.is_none() || self.refused == offer, "an offer changes");
        self.refused = offer.filter(|_| !is_ready);
        self.stalled += u64::from(self.refused.is_some());
        if let Some(transfer) = offer.filter(|_| is_ready) {
            assert!(!self.is_in_flight(transfer.source), "a source is used twice");
            self.in_flight.push((now + self.rng.u64(self.timing.latency.clone()), transfer));
            self.ready_at = now + self.timing.interval;
            self.transfers += 1;
            if !self.is_answering {
                self.answer(sim);
            }
        }
        assert!(!self.is_answering || sim.is_high(pins.mem_d_ready_o), "a response is not taken");
    }

    fn is_in_flight(&self, source: u64) -> bool {
        self.in_flight.iter().any(|(_, transfer)| transfer.source == source)
    }

    fn offer(&self, sim: &mut Sim) -> Transfer {
        let pins = &self.pins;
        let (opcode, size) = (sim.get(pins.mem_a_opcode_o) as u8, sim.get(pins.mem_a_size_o));
        let address = sim.get(pins.mem_a_address_o);
        assert!([opcode::GET, opcode::PUT_FULL_DATA].contains(&opcode), "opcode {opcode}");
        assert!(size <= 6 && address.is_multiple_of(1 << size), "size {size} at {address:#x}");
        let lanes = u64::MAX >> (LINE_BYTES - (1 << size)) << (address % LINE_BYTES);
        assert_eq!(sim.get(pins.mem_a_mask_o), lanes, "the mask of size {size} at {address:#x}");
        assert!(!sim.is_high(pins.mem_a_param_o) && !sim.is_high(pins.mem_a_corrupt_o));
        Transfer {
            is_write: opcode != opcode::GET,
            size,
            source: sim.get(pins.mem_a_source_o),
            address,
            data: sim.bytes(pins.mem_a_data_o).try_into().expect("the bus is a line wide"),
        }
    }

    /// A transfer takes effect as it is answered, so none may count on the order of the others.
    fn answer(&mut self, sim: &mut Sim) {
        let Some(due) = self.in_flight.iter().position(|&(due, _)| due <= sim.cycles()) else {
            return;
        };
        self.reordered += u64::from(due > 0);
        let (_, transfer) = self.in_flight.remove(due);
        let Transfer { is_write, size, address, .. } = transfer;
        let start = (address % LINE_BYTES) as usize;
        let lanes = start..start + (1 << size);

        let (mut data, is_denied) = ([self.rng.u8(..); _], self.broken.contains(&address));
        if is_write && !is_denied {
            self.dram.write(address, &transfer.data[lanes]);
            self.written.push(address);
        } else if !is_denied {
            self.dram.read(address, &mut data[lanes]);
        }
        self.drive(sim, &Transfer { data, ..transfer }, is_denied);
    }

    fn answer_nothing(&mut self, sim: &mut Sim) {
        let (source, data) = (self.rng.u64(..8), [self.rng.u8(..); _]);
        if !self.is_in_flight(source) {
            let transfer =
                Transfer { is_write: self.rng.bool(), size: 6, source, address: 0, data };
            let is_denied = self.rng.bool();
            self.drive(sim, &transfer, is_denied);
            self.spurious += 1;
        }
    }

    fn drive(&mut self, sim: &mut Sim, transfer: &Transfer, is_denied: bool) {
        let is_corrupt = is_denied || self.corrupt.contains(&transfer.address);
        sim.set(self.pins.mem_d_valid_i, true);
        sim.set(self.pins.mem_d_opcode_i, !transfer.is_write);
        sim.set(self.pins.mem_d_size_i, transfer.size);
        sim.set(self.pins.mem_d_source_i, transfer.source);
        sim.set(self.pins.mem_d_denied_i, is_denied);
        sim.set(self.pins.mem_d_corrupt_i, is_corrupt && !transfer.is_write);
        sim.set_bytes(self.pins.mem_d_data_i, &transfer.data);
        self.is_answering = true;
    }
}
