//! The signed image of a runtime: a header, then an ELF file.

use ringfort_attest::{Header, Identity, Role, Signer};
use ringfort_requests::layout::RUNTIME;

use crate::elf::Elf;
use crate::pages::{self, Run};
use crate::{MAX_LOADED, NotAProgram, NotARuntime, Page};

/// A runtime whose pages are the ones that its header's signer signed. All of them are in the
/// runtime's range, so none can stand in for a page of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Runtime {
    header: [u8; Header::LEN],
    identity: Identity,
    runs: Vec<Run>,
    entry: u64,
}

impl Runtime {
    /// Reads and checks an image.
    ///
    /// # Errors
    ///
    /// If it is malformed, or is not what was signed.
    pub fn parse(image: &[u8]) -> Result<Self, NotARuntime> {
        let header = Header::verify(image, Role::Runtime)?;
        let (runs, entry) = load(header.payload(image)?)?;
        let identity = header.identify(pages::measure(&runs, entry))?;
        let header = *image.first_chunk().ok_or(NotAProgram::Truncated)?;
        Ok(Self { header, identity, runs, entry })
    }

    /// The image of the runtime in the ELF file `code`, with this security version.
    ///
    /// # Errors
    ///
    /// If the file cannot be loaded as a runtime.
    pub fn sign(code: &[u8], signer: &Signer, version: u8) -> Result<Vec<u8>, NotAProgram> {
        let (runs, entry) = load(code)?;
        let len = code.len().try_into().map_err(|_| NotAProgram::TooLarge)?;
        Ok([&signer.sign_runtime(version, pages::measure(&runs, entry), len), code].concat())
    }

    /// The signed header, for the monitor.
    pub const fn header(&self) -> &[u8; Header::LEN] {
        &self.header
    }

    /// Its version, measurement and signer, as reports will give them.
    pub const fn identity(&self) -> Identity {
        self.identity
    }

    /// The pages to add, by rising address.
    pub fn pages(&self) -> impl Iterator<Item = Page<'_>> {
        pages::of(&self.runs)
    }

    /// The address of its first instruction.
    pub const fn entry(&self) -> u64 {
        self.entry
    }
}

/// Nothing handles the runtime's own faults, so its zeros are loaded too.
fn load(code: &[u8]) -> Result<(Vec<Run>, u64), NotAProgram> {
    let Elf { loads, entry, .. } = Elf::parse(code, &RUNTIME)?;
    if loads.iter().map(|load| load.segment.pages.len().bytes()).sum::<u64>() > MAX_LOADED {
        return Err(NotAProgram::TooLarge);
    }
    Ok((loads.iter().filter_map(|load| load.run(load.segment.pages.len())).collect(), entry))
}
