//! `ppoll`. The host says which of its files are ready, and the runtime does the counting.

use ringfort_base::Perm;
use ringfort_requests::{Errno, FOREVER, Lie, MAX_FILES, Request};

use super::time::MONOTONIC;
use crate::descriptors::Source;
use crate::host::DATA;
use crate::machine::{read_words, write_words};
use crate::{Machine, Result, Runtime, int, require};

/// A `struct pollfd` is one word: the descriptor, then the events asked for, then those found.
const RECORD_LEN: u64 = 8;
const ASKED: u32 = 32;
const FOUND: u32 = 48;
const QUESTION: u64 = (1 << FOUND) - 1;
/// A record with a negative descriptor.
const UNUSED: u64 = 0xffff_ffff;

const POLLNVAL: u64 = 0x20;
/// `POLLERR`, `POLLHUP` and `POLLNVAL`, which come unasked.
const ALWAYS: u64 = 0x38;
/// `POLLIN` and `POLLRDNORM`.
const READABLE: u64 = 0x41;
/// `POLLOUT` and `POLLWRNORM`.
const WRITABLE: u64 = 0x104;

impl<M: Machine> Runtime<M> {
    pub(super) fn poll(&mut self, list: u64, count: u64, timeout: u64) -> Result {
        require(count <= MAX_FILES as u64, Errno::INVAL)?;
        self.memory.open(list, count * RECORD_LEN, Perm::RW)?;
        let mut deadline = self.deadline(MONOTONIC, false, timeout)?;
        let offsets = || (0..count).map(|index| index * RECORD_LEN);
        for offset in offsets() {
            let [record] = read_words(self.machine, list + offset);
            let known = self.known_events(record);
            if known.is_some_and(|events| events != 0) {
                deadline = 0;
            }
            write_words(self.machine, DATA + offset, [known.map_or(record & QUESTION, |_| UNUSED)]);
        }
        self.host.tell(Request::Poll { count, deadline })?;
        let mut ready = 0;
        for offset in offsets() {
            let ([record], [answer]) =
                (read_words(self.machine, list + offset), read_words(self.machine, DATA + offset));
            let (question, events) = (record & QUESTION, self.known_events(record));
            let events = events.unwrap_or(answer >> FOUND);
            self.host.check(events & !(question >> ASKED | ALWAYS) == 0, Lie::Readiness);
            write_words(self.machine, list + offset, [events << FOUND | question]);
            ready += u64::from(events != 0);
        }
        if ready == 0 {
            self.host.check(deadline != FOREVER, Lie::Readiness);
            self.clocks.reach(deadline);
        }
        Ok(ready)
    }

    /// The events of a record that is not for the host to answer.
    fn known_events(&self, record: u64) -> Option<u64> {
        match self.descriptors.source(int(record).into()) {
            Ok(Source::Host) => None,
            Ok(Source::Server) => Some(record >> ASKED & (READABLE | WRITABLE)),
            Ok(Source::Random) => Some(record >> ASKED & READABLE),
            Err(_) if int(record).cast_signed() < 0 => Some(0),
            Err(_) => Some(POLLNVAL),
        }
    }
}
