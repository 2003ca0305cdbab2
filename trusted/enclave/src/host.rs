//! Requests to the host. No count or error number gets past here unless the request can have it.

use ringfort_requests::layout::{self, ANSWER, CHANNEL};
use ringfort_requests::{Ending, Errno, Lie, Request};

use crate::machine::{read_words, write_words};
use crate::{Machine, Result};

/// The address of the channel's data. The host can change it at any moment.
pub const DATA: u64 = CHANNEL.start + layout::DATA as u64;

/// The length of the channel's data.
pub const DATA_LEN: u64 = layout::DATA_LEN as u64;

/// The largest offset, size or time.
pub const LARGEST: u64 = i64::MAX.cast_unsigned();

/// Linux's errors are the numbers from this one up.
const FIRST_ERROR: u64 = 4095u64.wrapping_neg();

#[derive(Clone, Copy)]
pub struct Host<M>(pub M);

impl<M: Machine> Host<M> {
    /// Makes a request whose count is at most `most`.
    #[inline]
    pub fn ask(self, request: Request, most: u64) -> Result {
        let (number, arguments) = request.encode();
        self.exchange(number, &arguments, most)
    }

    /// Makes a request that has no count.
    #[inline]
    pub fn tell(self, request: Request) -> Result {
        self.ask(request, 0)
    }

    /// Makes a request that cannot fail.
    #[inline]
    pub fn insist(self, request: Request, most: u64) -> u64 {
        self.ask(request, most).unwrap_or_else(|_| self.caught(Lie::Error))
    }

    #[inline(never)]
    pub fn exchange(self, number: u32, arguments: &[u64; 7], most: u64) -> Result {
        write_words(self.0, CHANNEL.start, *arguments);
        self.0.request(number);
        match read_words(self.0, CHANNEL.start + ANSWER as u64) {
            [count] if count <= most => Ok(count),
            [error] if error >= FIRST_ERROR => {
                Err(Errno::of_the_host(error.wrapping_neg())
                    .unwrap_or_else(|| self.caught(Lie::Error)))
            }
            _ => self.caught(Lie::Result),
        }
    }

    /// The first words of the answer's data.
    pub fn words<const N: usize>(self) -> [u64; N] {
        read_words(self.0, DATA)
    }

    /// Stops the enclave unless `truth` holds.
    pub fn check(self, truth: bool, otherwise: Lie) {
        if !truth {
            self.caught(otherwise);
        }
    }

    pub fn caught(self, lie: Lie) -> ! {
        self.0.end(Ending::HostLied(lie))
    }
}
