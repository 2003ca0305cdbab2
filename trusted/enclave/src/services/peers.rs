//! Names, and who is behind an id.

use ringfort_attest::Enclave;
use ringfort_calls::ITSELF;
use ringfort_requests::{Errno, Lie, MAX_NAME, Request};

use crate::host::{DATA, Host};
use crate::{Machine, Result, Runtime, require, size};

const _: () = assert!(ITSELF == u64::MAX, "it is the header's `RINGFORT_SELF`");

/// Makes a request about a name, which can fail only as `failures` say.
fn ask(host: Host<impl Machine>, request: Request, name: &[u8], failures: &[Errno]) -> Result {
    host.0.write(DATA, name);
    host.tell(request).inspect_err(|error| host.check(failures.contains(error), Lie::Error))
}

/// The id that the host gives for a name. It may be any enclave's, until it is [`check`]ed.
pub fn lookup(host: Host<impl Machine>, name: &[u8]) -> Result {
    ask(host, Request::Find { name: name.len() as u64 }, name, &[Errno::NOENT])?;
    let [id] = host.words();
    // It would pass a check as this enclave.
    host.check(id != ITSELF, Lie::Result);
    Ok(id)
}

fn identity(machine: impl Machine, id: u64) -> Result<Enclave> {
    machine.identify(id).map_err(|_| Errno::SRCH)
}

/// Anyone can sign a runtime and load the true program beside it, so the runtime is checked too.
pub fn check(
    machine: impl Machine,
    id: u64,
    measurement: Option<&[u8; 32]>,
    owner: Option<&[u8; 32]>,
) -> Result<()> {
    let (peer, ours) = (identity(machine, id)?, identity(machine, ITSELF)?.runtime);
    let sound = peer.runtime.signer == ours.signer
        && peer.runtime.version >= ours.version
        && measurement.is_none_or(|expected| peer.program.0 == *expected)
        && owner.is_none_or(|expected| peer.owner.is_some_and(|key| key.0 == *expected));
    require(sound, Errno::ACCES)
}

impl<M: Machine> Runtime<M> {
    fn name<'a>(&self, address: u64, room: &'a mut [u8; MAX_NAME]) -> Result<&'a [u8]> {
        let len = self.memory.string_len(address, MAX_NAME as u64 + 1)?;
        let name = &mut room[..size(len.ok_or(Errno::NAMETOOLONG)?)];
        require(!name.is_empty(), Errno::INVAL)?;
        self.memory.read(address, name)?;
        Ok(name)
    }

    pub(super) fn serve(&self, name: u64) -> Result {
        let room = &mut [0; _];
        let name = self.name(name, room)?;
        let failures = [Errno::EXIST, Errno::BUSY, Errno::NOMEM];
        ask(self.host, Request::Publish { name: name.len() as u64 }, name, &failures)
    }

    pub(super) fn find(&self, name: u64, measurement: u64, owner: u64, out: u64) -> Result {
        let id = lookup(self.host, self.name(name, &mut [0; _])?)?;
        // A server may end before the host has dropped its name.
        let unknown = |error| if error == Errno::SRCH { Errno::NOENT } else { error };
        self.check_peer(id, measurement, owner).map_err(unknown)?;
        self.memory.store(out, [id])
    }

    pub(super) fn check_peer(&self, id: u64, measurement: u64, owner: u64) -> Result<()> {
        let expected = |address| (address != 0).then(|| self.block(address)).transpose();
        check(self.machine, id, expected(measurement)?.as_ref(), expected(owner)?.as_ref())
    }

    /// `struct ringfort_identity` has the fields in the order of a report.
    pub(super) fn identify(&self, id: u64, out: u64) -> Result {
        self.memory.write(out, &identity(self.machine, id)?.to_bytes()).map(|()| 0)
    }
}
