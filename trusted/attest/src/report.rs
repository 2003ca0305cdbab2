//! Reports, and their verification away from the machine that made them.

use crate::certificate::Certificate;
use crate::signature::SIGNATURE;
use crate::wire::PREAMBLE;
use crate::{Accept, Enclave, Error, Format, Identity, Measurement, Protections, PublicKey, Role};

/// What a verifier demands of a report. None of it may come from the host that is being checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expected {
    /// The machine.
    pub device: PublicKey,
    /// Its monitor.
    pub monitor: Accept,
    /// The enclave's runtime.
    pub runtime: Accept,
    /// The enclave's program.
    pub program: Measurement,
    /// Random bytes that the verifier chose for this request.
    pub nonce: [u8; 32],
}

/// What a report says, once it has passed every check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The monitor that signed it.
    pub monitor: Identity,
    /// The enclave that it describes.
    pub enclave: Enclave,
    /// What the hardware does for the enclave.
    pub protections: Protections,
    /// What the enclave added, such as its public key. `None` if the host asked for the report.
    pub data: Option<[u8; 32]>,
}

impl Report {
    /// The length of a report.
    pub const LEN: usize = PREAMBLE + Certificate::LEN + Enclave::LEN + 4 + 32 + 1 + 32 + SIGNATURE;

    /// Checks the chain from the device to the monitor to the enclave, and then each demand.
    ///
    /// # Errors
    ///
    /// Names the first check that fails. Signatures come first, so an error about a demand is
    /// about a true report.
    pub fn verify(bytes: &[u8], expected: &Expected) -> Result<Self, Error> {
        let mut fields = Format::Report.read(bytes)?;
        let certificate = fields.take()?;
        let enclave = Enclave::from_bytes(fields.take()?);
        let protections = Protections::from_bits_retain(u32::from_le_bytes(*fields.take()?));
        let nonce = fields.take()?;
        let data = match (fields.take()?, *fields.take()?) {
            ([0], data) if data == [0; 32] => None,
            ([1], data) => Some(data),
            _ => return Err(Error::Malformed(Format::Report)),
        };
        fields.take::<SIGNATURE>()?;
        fields.end()?;

        let Certificate { monitor, key } = Certificate::parse(certificate)?;
        if !expected.device.signed(certificate) {
            return Err(Error::Device);
        }
        if !key.signed(bytes) {
            return Err(Error::Signature(Format::Report));
        }

        expected.monitor.check(Role::Monitor, &monitor)?;
        expected.runtime.check(Role::Runtime, &enclave.runtime)?;
        if enclave.program != expected.program {
            return Err(Error::Program);
        }
        if *nonce != expected.nonce {
            return Err(Error::Nonce);
        }
        Ok(Self { monitor, enclave, protections, data })
    }
}

/// A report that lacks only its signature.
pub fn unsigned(
    certificate: &[u8; Certificate::LEN],
    enclave: &Enclave,
    protections: Protections,
    nonce: &[u8; 32],
    data: Option<&[u8; 32]>,
) -> [u8; Report::LEN] {
    let (has_data, data) = (u8::from(data.is_some()), data.unwrap_or(&[0; 32]));
    let (enclave, protections) = (enclave.to_bytes(), protections.bits().to_le_bytes());
    Format::Report.write(&[certificate, &enclave, &protections, nonce, &[has_data], data])
}
