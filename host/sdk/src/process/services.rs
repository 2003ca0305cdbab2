//! The requests that need the enclave itself: those about names and the host's memory.

use ringfort_requests::Request;
use rustix::io::{Errno, Result};

use super::server::{self, Channel};
use crate::{Enclave, Error};

impl Enclave {
    /// Serves one of them, and says whether it was one.
    pub(super) fn serve(&mut self, request: Request) -> std::result::Result<bool, Error> {
        let answer = match request {
            Request::Publish { name } => self.name(name).and_then(|name| {
                self.device.publish(&name).map_err(|error| number_of(&error))?;
                self.has_name = true;
                Ok(0)
            }),
            Request::Find { name } => self.name(name).and_then(|name| {
                let id = self.device.find(&name).map_err(|error| number_of(&error))?;
                server::put(server::data(self.channel().or(Err(Errno::IO))?), &[id]);
                Ok(0)
            }),
            Request::HostMemory {} => Ok(self.memory_len),
            Request::Backing { len } => {
                self.backing.grow(&mut self.device, len).then_some(0).ok_or(Errno::NOMEM)
            }
            _ => return Ok(false),
        };
        server::give_answer(self.channel()?, answer);
        Ok(true)
    }

    fn name(&mut self, len: u64) -> Result<Vec<u8>> {
        let data = server::data(self.channel().or(Err(Errno::IO))?);
        server::part(data, len).map(|name| name.to_vec())
    }

    pub(super) fn channel(&mut self) -> std::result::Result<&mut Channel, Error> {
        let shared = self.shared(ringfort_requests::layout::CHANNEL.start);
        shared.and_then(<[u8]>::first_chunk_mut).ok_or(Error::Invalid("the enclave has no channel"))
    }
}

fn number_of(error: &Error) -> Errno {
    match error {
        Error::UnknownName => Errno::NOENT,
        Error::Invalid(_) => Errno::INVAL,
        Error::System(error) => Errno::from_io_error(error).unwrap_or(Errno::IO),
        _ => Errno::IO,
    }
}
