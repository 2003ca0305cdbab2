//! What surrounds the walker or the cache in a simulation: a core that makes requests, and memory.

use std::collections::VecDeque;

use fastrand::Rng;
use ringfort_hw_model::memory::{BusError, Memory};

use crate::{Port, Sim, ports};

/// A block that takes longer over a handshake has hung.
const PATIENCE: u64 = 1 << 20;

ports!(struct Pins {
    req_valid_i, req_ready_o, rsp_valid_o, rsp_ready_i,
    mem_req_o, mem_gnt_i, mem_addr_o, mem_rvalid_i, mem_rdata_i, mem_err_i,
});

/// How the surroundings behave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// Nothing stalls. Memory takes a word in every cycle, and answers each this many cycles later.
    Steady(u64),
    /// Every handshake may stall, memory's latency varies, and inputs that should not matter are
    /// noise. All of it follows from this seed.
    Erratic(u64),
}

/// The reset that [`Rig::reset_in`] planned has come, and the request is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reset;

/// A block with `req_`, `rsp_` and `mem_` ports, and its surroundings.
pub struct Rig {
    /// The block.
    pub sim: Sim,
    /// The memory behind it.
    pub memory: Memory,
    pins: Pins,
    /// `mem_we_o` and `mem_wdata_o`, if the block writes.
    writes: Option<(Port, Port)>,
    /// The inputs from the core that a busy block must ignore, with their widths.
    requests: Vec<(Port, usize)>,
    /// Those of them that make a request.
    valids: Vec<Port>,
    timing: Timing,
    rng: Rng,
    /// Memory's answers, each with the first cycle in which it may be given.
    answers: VecDeque<(u64, Result<u64, BusError>)>,
    reset_at: Option<u64>,
}

impl Rig {
    /// Connects a block to empty memory.
    pub fn new(sim: Sim, timing: Timing) -> Self {
        let is_request = |name: &str| {
            (name.starts_with("req_") || name.starts_with("csr_")) && name.ends_with("_i")
        };
        let requests = sim.ports().filter(|(name, ..)| is_request(name));
        let valids = sim.ports().filter(|(name, ..)| name.ends_with("_valid_i"));
        let write_enable = sim.ports().find(|(name, ..)| *name == "mem_we_o");
        let (Timing::Steady(seed) | Timing::Erratic(seed)) = timing;
        Self {
            memory: Memory::default(),
            pins: Pins::of(&sim),
            writes: write_enable.map(|(_, enable, _)| (enable, sim.port("mem_wdata_o"))),
            requests: requests.map(|(_, port, bits)| (port, bits)).collect(),
            valids: valids.map(|(_, port, _)| port).collect(),
            timing,
            rng: Rng::with_seed(seed),
            answers: VecDeque::new(),
            reset_at: None,
            sim,
        }
    }

    /// Plans a reset of the block and of memory's bus, whatever they are doing by then.
    pub fn reset_in(&mut self, cycles: u64) {
        self.reset_at = Some(self.sim.cycles() + cycles);
    }

    /// Makes a request with these fields, and has `read` take the response.
    pub fn request<T>(
        &mut self,
        fields: &[(Port, u64)],
        read: impl Fn(&mut Sim) -> T,
    ) -> Result<T, Reset> {
        let Pins { req_valid_i, req_ready_o, rsp_valid_o, rsp_ready_i, .. } = self.pins;
        self.sim.set(req_valid_i, true);
        self.offer(fields, req_ready_o, |_| ())?;
        if self.is_erratic() {
            // Half keep their last values, so that the noise often makes a plausible request.
            for &(port, bits) in &self.requests {
                if self.rng.bool() {
                    self.sim.set(port, self.rng.u64(..) >> (64 - bits));
                }
            }
        }
        self.until(|rig| {
            let is_ready = rig.goes_ahead();
            rig.sim.set(rsp_ready_i, is_ready);
            (is_ready && rig.sim.is_high(rsp_valid_o)).then(|| read(&mut rig.sim))
        })
    }

    /// Holds inputs until `ready` is high, and has `read` look at that cycle.
    pub fn offer<T>(
        &mut self,
        fields: &[(Port, u64)],
        ready: Port,
        read: impl Fn(&mut Sim) -> T,
    ) -> Result<T, Reset> {
        for &(port, value) in fields {
            self.sim.set(port, value);
        }
        self.until(|rig| rig.sim.is_high(ready).then(|| read(&mut rig.sim)))
    }

    /// Runs to the end of the first cycle in which `look` finds something, and lowers the requests.
    fn until<T>(&mut self, mut look: impl FnMut(&mut Self) -> Option<T>) -> Result<T, Reset> {
        let outcome = (0..PATIENCE).find_map(|_| {
            let is_granted = self.drive_memory();
            if self.reset_at.take_if(|&mut cycle| cycle <= self.sim.cycles()).is_some() {
                self.answers.clear();
                self.sim.reset();
                return Some(Err(Reset));
            }
            let found = look(self);
            if is_granted && self.sim.is_high(self.pins.mem_req_o) {
                self.serve_memory();
            }
            self.sim.tick();
            found.map(Ok)
        });
        for &port in &self.valids {
            self.sim.set(port, false);
        }
        outcome.expect("the block has hung")
    }

    /// Sets memory's outputs for this cycle, and says whether it takes a request.
    fn drive_memory(&mut self) -> bool {
        let (is_granted, may_answer, now) =
            (self.goes_ahead(), self.goes_ahead(), self.sim.cycles());
        let answer = self.answers.pop_front_if(|&mut (due, _)| may_answer && due <= now);
        let answer = answer.map(|(_, answer)| answer);
        let noise = self.rng.u64(..);
        self.sim.set(self.pins.mem_gnt_i, is_granted);
        self.sim.set(self.pins.mem_rvalid_i, answer.is_some());
        self.sim.set(self.pins.mem_rdata_i, answer.and_then(Result::ok).unwrap_or(noise));
        self.sim.set(self.pins.mem_err_i, answer.map_or(noise % 2 == 1, |word| word.is_err()));
        is_granted
    }

    fn serve_memory(&mut self) {
        let address = self.sim.get(self.pins.mem_addr_o);
        let answer = match self.writes {
            Some((enable, data)) if self.sim.is_high(enable) => {
                self.memory.write(address, self.sim.get(data)).map(|()| self.rng.u64(..))
            }
            _ => self.memory.read(address),
        };
        let latency = match self.timing {
            Timing::Steady(latency) => latency,
            Timing::Erratic(_) if self.rng.u8(..) == 0 => self.rng.u64(1..100),
            Timing::Erratic(_) => self.rng.u64(1..4),
        };
        self.answers.push_back((self.sim.cycles() + latency, answer));
    }

    fn goes_ahead(&mut self) -> bool {
        !self.is_erratic() || self.rng.u8(..4) != 0
    }

    fn is_erratic(&self) -> bool {
        matches!(self.timing, Timing::Erratic(_))
    }
}
