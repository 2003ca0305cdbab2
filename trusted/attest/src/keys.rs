//! The monitor's keys, and what it does with them for enclaves.

use crate::certificate::Certificate;
use crate::ladder::Rung;
use crate::wire::PREAMBLE;
use crate::{Enclave, Error, Format, Identity, Protections, Report, Role, Secret, Signer, report};

/// The security versions that a sealing key is for. Store them beside the sealed data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Versions {
    /// The monitor's.
    pub monitor: u8,
    /// The runtime's.
    pub runtime: u8,
}

/// All the secrets that a monitor has. The device secret cannot be found from them.
pub struct MonitorKeys {
    identity: Identity,
    certificate: [u8; Certificate::LEN],
    signer: Signer,
    rung: Rung,
    protections: Protections,
}

impl MonitorKeys {
    /// The length of a handoff.
    pub const HANDOFF_LEN: usize = PREAMBLE + Certificate::LEN + 32 + 32;

    /// Reads what the first stage left. The caller then wipes `handoff`.
    ///
    /// # Errors
    ///
    /// If the bytes are not a handoff, or its certificate is for another key.
    pub fn from_handoff(handoff: &[u8]) -> Result<Self, Error> {
        let mut fields = Format::Handoff.read(handoff)?;
        let certificate = *fields.take()?;
        let signer = Signer::new(&Secret::new(*fields.take()?));
        let secret = Secret::new(*fields.take()?);
        fields.end()?;
        let Certificate { monitor, key } = Certificate::parse(&certificate)?;
        if key != signer.public_key() {
            return Err(Error::Malformed(Format::Handoff));
        }
        let rung = Rung { version: monitor.version, secret };
        Ok(Self { identity: monitor, certificate, signer, rung, protections: Protections::empty() })
    }

    /// The same keys, for a machine whose reports claim `protections` and not none.
    pub fn claiming(self, protections: Protections) -> Self {
        Self { protections, ..self }
    }

    /// The monitor, as the first stage found it.
    pub const fn identity(&self) -> Identity {
        self.identity
    }

    /// Signs a report of `enclave`.
    ///
    /// A verifier takes `data` for the enclave's own word, so it must be `None` if the host asks.
    pub fn report(
        &self,
        enclave: &Enclave,
        nonce: &[u8; 32],
        data: Option<&[u8; 32]>,
    ) -> [u8; Report::LEN] {
        let unsigned = report::unsigned(&self.certificate, enclave, self.protections, nonce, data);
        self.signer.sign(unsigned)
    }

    /// The versions that run, which are those that new data should be sealed with.
    pub const fn versions(&self, enclave: &Enclave) -> Versions {
        Versions { monitor: self.rung.version, runtime: enclave.runtime.version }
    }

    /// The key that this program has on this device under `versions`, for the enclave alone.
    ///
    /// It depends on who signed the monitor and the runtime but not on their code, so a later
    /// release gives the same key.
    ///
    /// # Errors
    ///
    /// If either version is above the one that runs.
    pub fn sealing_key(&self, enclave: &Enclave, versions: Versions) -> Result<Secret, Error> {
        self.key("sealing key", enclave, versions)
    }

    /// A second such key, which the program can entrust to a file server without the first.
    ///
    /// # Errors
    ///
    /// If either version is above the one that runs.
    pub fn storage_key(&self, enclave: &Enclave, versions: Versions) -> Result<Secret, Error> {
        self.key("storage key", enclave, versions)
    }

    fn key(&self, label: &str, enclave: &Enclave, versions: Versions) -> Result<Secret, Error> {
        let Enclave { runtime, program, owner: _ } = enclave;
        let (asked, running) = (versions.runtime, runtime.version);
        // A runtime holds no secret from which others follow, so it needs no ladder of its own.
        if asked > running {
            return Err(Error::Newer { role: Role::Runtime, asked, running });
        }
        let rung = self.rung.descend(versions.monitor)?;
        Ok(rung.secret.derive(label, &[&runtime.signer.0, &[asked], &program.0]))
    }
}
