//! Everything that a report or a sealing key depends on, in one value that tests can vary.

use proptest::test_runner::{Config, RngSeed};
use ringfort_attest::{
    Accept, Booted, Device, Enclave, Error, Expected, Header, Measurement, Measurer, MonitorKeys,
    Report, Role, Secret, Signer, Versions,
};
use ringfort_base::{Page, Perm};

pub const NONCE: [u8; 32] = [4; 32];
pub const DATA: [u8; 32] = [5; 32];
pub const RX: Perm = Perm::READ.union(Perm::EXEC);

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn signer(seed: u8) -> Signer {
    Signer::new(&Secret::new([seed; 32]))
}

/// Each copy of `bytes` that has one bit changed.
pub fn flips(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..bytes.len() * 8).map(|bit| {
        let mut changed = bytes.to_vec();
        changed[bit / 8] ^= 1 << (bit % 8);
        changed
    })
}

/// A runtime or a program. Each page is filled with one byte.
#[derive(Clone, Debug, PartialEq)]
pub struct Code {
    pub pages: Vec<(Page, Perm, u8)>,
    pub entry: u64,
}

impl Code {
    pub fn measure(&self) -> Measurement {
        let mut measurer = Measurer::new();
        for &(page, perm, fill) in &self.pages {
            measurer.page(page.address(), perm, &[fill; 4096]);
        }
        measurer.finish(self.entry)
    }
}

/// Each secret is one byte, 32 times.
pub struct World {
    pub device: u8,
    pub monitor_signer: u8,
    pub runtime_signer: u8,
    pub versions: Versions,
    pub monitor: &'static [u8],
    pub runtime: Code,
    pub program: Code,
}

pub type Change = fn(&mut World);

impl World {
    /// The inputs of the committed samples.
    pub fn sample() -> Self {
        Self {
            device: 1,
            monitor_signer: 2,
            runtime_signer: 3,
            versions: Versions { monitor: 7, runtime: 3 },
            monitor: b"the monitor's code",
            runtime: Code {
                pages: vec![(Page(0x20_0000), RX, 0x73), (Page(0x20_0001), Perm::RW, 0)],
                entry: 0x2_0000_0000,
            },
            program: Code {
                pages: vec![
                    (Page(0x10), RX, 0x13),
                    (Page(0x11), Perm::READ, 0x2a),
                    (Page(0x12), Perm::RW, 0),
                ],
                entry: 0x1_0040,
            },
        }
    }

    pub fn with(change: impl FnOnce(&mut Self)) -> Self {
        let mut world = Self::sample();
        change(&mut world);
        world
    }

    pub fn monitor_image(&self) -> Vec<u8> {
        let header = signer(self.monitor_signer).sign_monitor(self.versions.monitor, self.monitor);
        [&header.unwrap(), self.monitor].concat()
    }

    pub fn runtime_image(&self) -> Vec<u8> {
        let file = b"the runtime's file";
        let (version, pages) = (self.versions.runtime, self.runtime.measure());
        let header = signer(self.runtime_signer).sign_runtime(version, pages, file.len() as u32);
        [&header[..], file].concat()
    }

    pub fn device(&self) -> Device {
        Device::new(Secret::new([self.device; 32]))
    }

    pub fn boot<'a>(&self, image: &'a [u8]) -> Result<Booted<'a>, Error> {
        self.device().boot(image, &signer(self.monitor_signer).public_key())
    }

    pub fn handoff(&self) -> Vec<u8> {
        self.boot(&self.monitor_image()).unwrap().handoff().to_vec()
    }

    pub fn keys(&self) -> MonitorKeys {
        MonitorKeys::from_handoff(&self.handoff()).unwrap()
    }

    pub fn enclave(&self) -> Enclave {
        let header = Header::verify(&self.runtime_image(), Role::Runtime).unwrap();
        let runtime = header.identify(self.runtime.measure()).unwrap();
        Enclave { runtime, program: self.program.measure(), owner: None }
    }

    pub fn report(&self) -> [u8; Report::LEN] {
        self.keys().report(&self.enclave(), &NONCE, Some(&DATA))
    }

    pub fn expected(&self) -> Expected {
        Expected {
            device: self.device().public_key(),
            monitor: Accept::exactly(self.keys().identity()),
            runtime: Accept::exactly(self.enclave().runtime),
            program: self.program.measure(),
            nonce: NONCE,
        }
    }

    pub fn sealing_key(&self, versions: Versions) -> Result<[u8; 32], Error> {
        self.keys().sealing_key(&self.enclave(), versions).map(|key| *key.expose())
    }
}
