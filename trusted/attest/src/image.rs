//! Signed images: a header, then a payload.
//!
//! The signature covers a measurement and not the payload itself. So a runtime is checked as it
//! lies in an enclave's scattered pages, and the monitor never reads an ELF file.

use crate::signature::SIGNATURE;
use crate::wire::PREAMBLE;
use crate::{Error, Format, Identity, Measurement, Role, Signer};

/// A header whose signature holds under the key that it names.
///
/// That says nothing yet of the code, which [`Self::identify`] checks, nor of whether the signer
/// deserves trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    role: Role,
    claim: Identity,
    payload_len: u32,
}

impl Header {
    /// The length of a header.
    pub const LEN: usize = PREAMBLE + 1 + Identity::LEN + 4 + SIGNATURE;

    /// Reads the header at the start of `image`. The payload need not follow.
    ///
    /// # Errors
    ///
    /// If there is no whole header, its signature is bad, or it is for another role.
    pub fn verify(image: &[u8], role: Role) -> Result<Self, Error> {
        let mut fields = Format::Image.read(image)?;
        let &[signed_role] = fields.take()?;
        let claim = Identity::from_bytes(fields.take()?);
        let payload_len = u32::from_le_bytes(*fields.take()?);
        fields.take::<SIGNATURE>()?;
        if !claim.signer.signed(&image[..Self::LEN]) {
            return Err(Error::Signature(Format::Image));
        }
        if signed_role != role as u8 {
            return Err(Error::Role(role));
        }
        Ok(Self { role, claim, payload_len })
    }

    /// Finds the payload in `image`, which may go on past it. The payload is not yet checked.
    ///
    /// # Errors
    ///
    /// If `image` ends before the payload does.
    pub fn payload<'a>(&self, image: &'a [u8]) -> Result<&'a [u8], Error> {
        let rest = image.get(Self::LEN..);
        rest.and_then(|rest| rest.get(..usize::try_from(self.payload_len).ok()?))
            .ok_or(Error::Truncated(Format::Image))
    }

    /// The release that was signed. Only [`Self::identify`] says that some code is that release.
    pub const fn claim(&self) -> Identity {
        self.claim
    }

    /// The identity of the code that the caller has `measured`.
    ///
    /// # Errors
    ///
    /// If that is not the code which was signed.
    pub fn identify(&self, measured: Measurement) -> Result<Identity, Error> {
        if measured == self.claim.measurement {
            Ok(self.claim)
        } else {
            Err(Error::Measurement(self.role))
        }
    }
}

impl Signer {
    /// The header that goes before a monitor's `code`.
    ///
    /// # Errors
    ///
    /// If the code has 4 GiB or more.
    pub fn sign_monitor(&self, version: u8, code: &[u8]) -> Result<[u8; Header::LEN], Error> {
        let payload_len = u32::try_from(code.len()).map_err(|_| Error::TooLarge)?;
        Ok(self.header(Role::Monitor, version, Measurement::of_monitor(code), payload_len))
    }

    /// The header that goes before a runtime's file, whose `pages` a
    /// [`Measurer`](crate::Measurer) has measured as they will be loaded.
    pub fn sign_runtime(&self, version: u8, pages: Measurement, len: u32) -> [u8; Header::LEN] {
        self.header(Role::Runtime, version, pages, len)
    }

    fn header(&self, role: Role, version: u8, code: Measurement, len: u32) -> [u8; Header::LEN] {
        let identity = Identity { version, measurement: code, signer: self.public_key() };
        self.sign(Format::Image.write(&[&[role as u8], &identity.to_bytes(), &len.to_le_bytes()]))
    }
}
