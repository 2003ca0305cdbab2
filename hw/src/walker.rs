//! Drives `rf_walker`, as its core would.

use anyhow::Result;
use ringfort_hw_model::walker::{Fault, Illegal, Privilege, Register, Request, Translation};

use crate::rig::{Reset, Rig, Timing};
use crate::{Design, ports};

ports!(struct Pins {
    csr_valid_i, csr_ready_o, csr_we_i, csr_priv_i, csr_addr_i, csr_wdata_i, csr_rdata_o,
    csr_illegal_o, req_valid_i, req_vaddr_i, req_access_i, req_priv_i, req_sum_i, req_mxr_i,
    rsp_fault_o, rsp_paddr_o, rsp_level_o, rsp_flags_o,
});

/// The walker, with its check.
pub fn design() -> Design {
    Design::new("walker", "rf_walker")
}

/// A simulated walker.
pub struct Driver {
    /// Its surroundings.
    pub rig: Rig,
    pins: Pins,
}

impl Driver {
    /// Starts a walker.
    pub fn new(design: &Design, timing: Timing) -> Result<Self> {
        let sim = design.simulate()?;
        Ok(Self { pins: Pins::of(&sim), rig: Rig::new(sim, timing) })
    }

    /// Reads a register, and writes it if there is a value. A translation competes for the cycle.
    pub fn csr(
        &mut self,
        privilege: Privilege,
        register: Register,
        value: Option<u64>,
    ) -> Result<Result<u64, Illegal>, Reset> {
        let pins = self.pins;
        let number = match register {
            Register::Satp => 0x180,
            Register::Control => 0x7c0,
            Register::Bound(n) => 0x7c4 + n as u64,
        };
        let fields = [
            (pins.csr_valid_i, 1),
            (pins.csr_we_i, value.is_some().into()),
            (pins.csr_priv_i, privilege as u64),
            (pins.csr_addr_i, number),
            (pins.csr_wdata_i, value.unwrap_or(0)),
            (pins.req_valid_i, 1),
        ];
        self.rig.offer(&fields, pins.csr_ready_o, |sim| {
            match (sim.is_high(pins.csr_illegal_o), sim.get(pins.csr_rdata_o)) {
                (false, old) => Ok(old),
                (true, 0) => Err(Illegal),
                (true, _) => panic!("an illegal access has read {register:?}"),
            }
        })
    }

    /// Translates an address through the tables in the rig's memory.
    pub fn translate(&mut self, request: Request) -> Result<Result<Translation, Fault>, Reset> {
        let pins = self.pins;
        let fields = [
            (pins.req_vaddr_i, request.address),
            (pins.req_access_i, request.access as u64),
            (pins.req_priv_i, request.privilege as u64),
            (pins.req_sum_i, request.sum.into()),
            (pins.req_mxr_i, request.mxr.into()),
        ];
        self.rig.request(&fields, |sim| match sim.get(pins.rsp_fault_o) {
            0 => Ok(Translation {
                address: sim.get(pins.rsp_paddr_o),
                level: sim.get(pins.rsp_level_o) as usize,
                flags: sim.get(pins.rsp_flags_o) as u8,
            }),
            1 => Err(Fault::Page),
            2 => Err(Fault::Access),
            _ => Err(Fault::Guard),
        })
    }
}
