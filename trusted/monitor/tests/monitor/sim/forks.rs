//! The test template, and its copies.

use ringfort_attest::{Manifest, Measurement, Measurer, Secret, Signer};
use ringfort_calls::{Error, HostCall, ZEROS};
use ringfort_mmu::Perm;
use ringfort_monitor::Owner;

use super::{CODE, DATA, KERNEL, LIST, PAGE, READ, RW, System, header};

/// Read-only pages beside the data, under a leaf table that copies borrow, and under a middle one.
pub const CONSTANTS: [u64; 3] = [DATA + 2 * PAGE, (1 << 30) - PAGE, 1 << 30];
/// The first word of each of them. The rest are zeros.
pub const CONSTANT: u64 = 0xc0_ffee;
/// The secure pages of the template, and of a new copy.
pub const TEMPLATE_PAGES: u64 = 12;
pub const COPY_PAGES: u64 = 5;
/// Where the host puts a manifest.
pub const MANIFEST: u64 = LIST + 256;

pub fn owner() -> Signer {
    Signer::new(&Secret::new([3; 32]))
}

pub fn template_measurement() -> Measurement {
    let (mut measurer, mut contents) = (Measurer::new(), [0; 4096]);
    measurer.zero_page(DATA, Perm::RW);
    contents[..8].copy_from_slice(&CONSTANT.to_le_bytes());
    for address in CONSTANTS {
        measurer.page(address, Perm::READ, &contents);
    }
    measurer.finish(DATA)
}

impl<const GUARDED: bool> System<'_, GUARDED> {
    /// Loads what [`template_measurement`] measures.
    pub fn load_template(&mut self, limit: u64) -> u64 {
        let (enclave, source) = (self.load(limit, DATA, ZEROS, RW), KERNEL.start + 2 * PAGE);
        self.write(source, std::iter::once(CONSTANT).chain([0; 511]));
        for address in CONSTANTS {
            self.host(HostCall::AddPage { enclave, address, source, perm: READ, program: 1 })
                .unwrap();
        }
        enclave
    }

    /// Writes the arguments of the call that it gives.
    pub fn freezing(&self, enclave: u64, manifest: &[u8; Manifest::LEN]) -> HostCall {
        self.write_bytes(LIST, &header(2));
        self.write_bytes(MANIFEST, &[&manifest[..], &[0; 7]].concat());
        let (runtime_entry, program_entry) = (CODE, DATA);
        HostCall::Freeze { enclave, runtime_entry, program_entry, header: LIST, manifest: MANIFEST }
    }

    pub fn template(&mut self, limit: u64) -> u64 {
        let template = self.load_template(limit);
        self.host(self.freezing(template, &owner().sign_manifest(template_measurement()))).unwrap();
        template
    }

    pub fn fork(&mut self, template: u64) -> Result<u64, Error> {
        let enclave = self.host(HostCall::Fork { template })?;
        while self.host(HostCall::Fill { enclave })? == 1 {}
        Ok(enclave)
    }

    /// The address and value of each word in an enclave's own tables and data that is not zero.
    pub fn belongings(&self, enclave: u64) -> Vec<(u64, u64)> {
        let record = self.record(enclave);
        let is_own = |&page: &u64| matches!(self.owner(page), Some(Owner::Enclave { record: it }) if it.address() == record);
        let words = |page| self.machine.contents(page).map(move |(at, word)| (page + at * 8, word));
        self.machine.ram().step_by(PAGE as usize).filter(is_own).flat_map(words).collect()
    }

    pub fn record(&self, enclave: u64) -> u64 {
        self.machine.ram().start + enclave % (1 << 24) * PAGE
    }
}
