//! The page manager's back end: the monitor's calls, in batches.
//!
//! The monitor owns the tables, so the host has no say but to withhold memory. Any other refusal
//! means that the enclave has pages which the runtime does not know of, and ends it.

use core::iter;

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_calls::{Error, MAX_BATCH};
use ringfort_pages::{Backend, Refused};
use ringfort_requests::Ending;

use crate::{Change, Machine};

const BLOCK: usize = 256;

pub struct Monitor<M> {
    pub machine: M,
    /// Until the first page is added: the loader's pages that the manager has yet to hear of. It
    /// commits and protects those as it would any others, but the loader has done both.
    pub loaded: Option<Pages>,
}

fn batches(mut range: PageRange) -> impl Iterator<Item = PageRange> {
    iter::from_fn(move || {
        let batch = range.first(Pages(MAX_BATCH));
        range = range.from_page(batch.end());
        (!batch.is_empty()).then_some(batch)
    })
}

fn blocks(range: PageRange) -> impl Iterator<Item = u64> {
    (range.start().address()..range.end().address()).step_by(BLOCK)
}

/// Makes a change that the monitor has no reason to refuse.
pub fn insist(machine: impl Machine, change: Change, range: PageRange, perm: Perm) {
    if batches(range).any(|batch| machine.pages(change, batch, perm).is_err()) {
        machine.end(Ending::RuntimeFailed);
    }
}

impl<M: Machine> Backend for Monitor<M> {
    fn announce(&mut self, _: PageRange) {}

    fn commit(&mut self, range: PageRange) -> Pages {
        self.loaded = self.loaded.filter(|&left| left > Pages::ZERO).map(|left| left - range.len());
        if self.loaded.is_some() {
            return range.len();
        }
        for batch in batches(range) {
            match self.machine.pages(Change::Map, batch, Perm::RW) {
                Ok(()) => {}
                Err(Error::OverLimit) => return batch.start() - range.start(),
                Err(_) => self.machine.end(Ending::RuntimeFailed),
            }
        }
        range.len()
    }

    fn release(&mut self, range: PageRange) -> Pages {
        insist(self.machine, Change::Unmap, range, Perm::NONE);
        range.len()
    }

    fn restrict(&mut self, range: PageRange, _: Perm, to: Perm) -> Result<(), Refused> {
        self.extend(range, to);
        Ok(())
    }

    fn extend(&mut self, range: PageRange, to: Perm) {
        if self.loaded.is_none() {
            insist(self.machine, Change::Protect, range, to);
        }
    }

    fn wipe(&mut self, range: PageRange) {
        blocks(range).for_each(|address| self.machine.write(address, &[0; BLOCK]));
    }

    fn is_zero(&mut self, page: Page) -> bool {
        let mut block = [0; BLOCK];
        blocks(PageRange::single(page)).all(|address| {
            self.machine.read(address, &mut block);
            block == [0; BLOCK]
        })
    }

    fn stop(&mut self, _: &'static str) -> ! {
        self.machine.end(Ending::RuntimeFailed)
    }
}
