//! The host as a caller of servers.

#![expect(unsafe_code, reason = "it lends out relay pages")]

use std::io::ErrorKind;

use ringfort_base::PAGE_SIZE;

use crate::file::{File, Mapping};
use crate::{Error, uapi};

/// Makes one call at a time, and holds relay pages between calls. A server sees its calls as the
/// host's. Dropping it gives the pages back to Linux.
#[derive(Debug)]
pub struct Port {
    relay: Option<Mapping>,
    file: File,
}

impl Port {
    /// A port with no pages.
    ///
    /// # Errors
    /// If there is no driver, or memory is short.
    pub fn open() -> Result<Self, Error> {
        let file = File::open()?;
        file.ask(uapi::OpenPort)?;
        Ok(Self { relay: None, file })
    }

    /// Replaces the relay pages by enough zeroed ones for `len` bytes.
    ///
    /// # Errors
    /// If `len` is over 1 GiB, which changes nothing, or memory is short, which leaves no pages.
    pub fn make_relay(&mut self, len: usize) -> Result<(), Error> {
        if len as u64 > ringfort_calls::SLOT_BYTES {
            return Err(Error::Invalid("a relay has at most 1 GiB"));
        }
        self.relay = None;
        self.file.ask(uapi::MakeRelay { count: (len as u64).div_ceil(PAGE_SIZE) }).map(drop)
    }

    /// The relay pages, which no enclave can touch.
    ///
    /// # Errors
    /// If they cannot be mapped.
    pub fn relay(&mut self) -> Result<&mut [u8], Error> {
        if self.relay.is_none() {
            let len = (self.file.ask(uapi::GetRelay { count: 0 })?.count * PAGE_SIZE) as usize;
            self.relay = (len > 0).then(|| self.file.map(0, len)).transpose()?;
        }
        // SAFETY: the pages are the host's until a call, which borrows `self`.
        Ok(self.relay.as_mut().map(|mapping| unsafe { mapping.exclusive() }).unwrap_or_default())
    }

    /// Sends `words` and the relay pages to the `server` of this id, and waits for the reply's words.
    /// The port then holds the reply's pages. No page is copied.
    ///
    /// # Errors
    /// If the server has ended. The port then has its pages again, unless the server had received
    /// them. Or if the reply's pages are shared with an enclave, and the port then has none.
    pub fn call(&mut self, server: u64, words: [u64; 4]) -> Result<[u64; 4], Error> {
        self.relay = None;
        loop {
            let exchange = uapi::Exchange { server, words };
            if let Some(reply) = self.file.ask_unless(ErrorKind::Interrupted, exchange)? {
                return Ok(reply.words);
            }
        }
    }
}
