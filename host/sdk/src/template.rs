//! Shadow fork: a program that is loaded and measured once, and started many times.

use ringfort_attest::{Manifest, development};
use ringfort_driver::Device;

use crate::enclave::load;
use crate::{Enclave, Error, Program, Runtime};

/// The length of an owner's manifest.
pub const MANIFEST_LEN: usize = Manifest::LEN;

/// An enclave that can never run, and whose copies share its read-only pages.
///
/// It may be dropped before its copies. Its pages then return with the last of them.
#[derive(Debug)]
pub struct Template(Device);

impl Template {
    /// Loads and measures as [`Enclave::create`] does, and checks the program against its owner's
    /// `manifest`. The `limit` is each copy's, and counts the pages that it shares.
    ///
    /// # Errors
    /// As for [`Enclave::create`], or if the manifest is unsigned or is another program's.
    pub fn create(
        runtime: &Runtime,
        program: &Program,
        manifest: &[u8; MANIFEST_LEN],
        limit: Option<u64>,
    ) -> Result<Self, Error> {
        let mut device = load(runtime, program, limit)?;
        device.freeze(runtime.entry(), program.entry(), runtime.header(), manifest)?;
        Ok(Self(device))
    }

    /// A new enclave of the program, whose reports name the owner. Any threads may fork at once.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`] at the machine's limit, which leaves the other copies as they were.
    pub fn fork(&self) -> Result<Enclave, Error> {
        let mut device = Device::open()?;
        device.fork(&self.0)?;
        Ok(Enclave::new(device))
    }
}

/// A manifest under the development key. **Its secret is public, so it proves nothing.**
pub fn development_manifest(program: &Program) -> [u8; MANIFEST_LEN] {
    development::owner().sign_manifest(program.measure())
}
