//! `oram`: the allocator over an oblivious array, which one thread at a time may use.

use core::num::NonZero;
use core::ops::Range;

use ringfort_oram::{Algorithm, Far, LINE, Line, Oram, Overflow, Platform, Settings, Vectors};

use crate::direct::{Direct, Storage};
use crate::heap::{Heap, Space};
use crate::paged::cipher::{Key, nonce};
use crate::raw::lock::Lock;
use crate::{Cipher, Counters, DirectStore, Fork, Host, Params, Untrusted};

/// The allocator's smallest page.
const SMALLEST_PAGE: usize = 512;
static ZEROS: [u8; 4096] = [0; _];

struct Machine {
    host: Host,
    /// The labels are its key stream.
    key: Key,
    draws: u64,
    trusted_bytes: usize,
}

impl Platform for Machine {
    type Far = Untrusted;

    fn lines(&mut self, count: usize) -> Option<&'static mut [Line]> {
        let memory = self.host.dense(count.checked_mul(LINE)?)?;
        self.trusted_bytes += memory.len();
        Some(ringfort_oram::lines_of(memory))
    }

    fn is_stacked(&self) -> bool {
        self.host.is_stacked()
    }

    fn far(&mut self, size: usize) -> Option<Untrusted> {
        self.host.untrusted(size)
    }

    fn random(&mut self) -> [u32; 16] {
        let mut words = [[0; 4]; 16];
        self.draws += 1;
        self.key.seal(nonce(0, self.draws), words.as_flattened_mut());
        words.map(u32::from_le_bytes)
    }
}

impl Far for Untrusted {
    fn read(&self, offset: usize, to: &mut [u8]) {
        Self::read(*self, offset, to);
    }

    fn write(&self, offset: usize, from: &[u8]) {
        Self::write(*self, offset, from);
    }
}

pub struct Array {
    params: Params,
    vectors: Vectors,
    oram: Lock<Oram<Machine>>,
}

impl Array {
    fn with<R>(&self, work: impl FnOnce(&mut Oram<Machine>) -> Result<R, Overflow>) -> R {
        let Params { host, name, .. } = self.params;
        let mut oram = self.oram.lock(host);
        work(&mut oram).unwrap_or_else(|Overflow| {
            host.stop(format_args!("store {name}: the stash overflowed, so a block was lost"))
        })
    }
}

impl Space for Array {
    fn reserve(&self, bytes: usize) -> bool {
        self.with(|oram| oram.reserve(bytes))
    }

    /// In aligned pieces, which take the fewest accesses.
    fn zero(&self, mut bytes: Range<usize>) {
        while !bytes.is_empty() {
            let end = (bytes.start + 1).next_multiple_of(ZEROS.len()).min(bytes.end);
            self.with(|oram| oram.write(bytes.start, &ZEROS[..end - bytes.start]));
            bytes.start = end;
        }
    }
}

impl Storage for Array {
    /// The settings are the algorithm's name, a space, and the size of the stash or nothing.
    fn open(params: &Params) -> Option<Heap<Self>> {
        let Params { host, page_size, settings, .. } = *params;
        let (algorithm, stash) = settings.split_once(' ').unwrap_or((settings, ""));
        let algorithm = if algorithm == "path" { Algorithm::Path } else { Algorithm::Circuit };
        let stash = stash.parse().map_or(algorithm.stash(), NonZero::get);
        let vectors = if cfg!(feature = "fixed-cpu") {
            Vectors::BASELINE
        } else {
            Vectors::available().next()?
        };
        let machine =
            Machine { host, key: Key::new(host, Cipher::Aegis), draws: 0, trusted_bytes: 0 };
        let oram =
            Oram::new(machine, Settings { algorithm, block_size: page_size, stash, vectors })?;
        let array = Self { params: *params, vectors, oram: Lock::new(oram) };
        Heap::new(&Params { page_size: page_size.max(SMALLEST_PAGE), ..*params }, array)
    }

    fn fork(&self, phase: Fork) {
        let host = self.params.host;
        self.oram.fork(host, phase);
        if phase == Fork::Child {
            self.oram.lock(host).platform().key = Key::new(host, Cipher::Aegis);
        }
    }

    fn counters(&self, report: &mut Counters) {
        let (accesses, blocks, trusted) =
            self.with(|oram| Ok((oram.accesses(), oram.blocks(), oram.platform().trusted_bytes)));
        report(c"accesses", accesses);
        report(c"misses", accesses);
        report(c"blocks", blocks as u64);
        report(c"page_size", self.params.page_size as u64);
        report(c"trusted_bytes", trusted as u64);
        report(c"vector_bits", self.vectors.bits().into());
    }
}

/// Hides which of its bytes are accessed. It does not hide `malloc` and `free`.
pub type Oblivious = Direct<Array>;

impl DirectStore for Oblivious {
    fn read(&self, offset: usize, to: &mut [u8]) {
        self.0.space().with(|oram| oram.read(offset, to));
    }

    fn write(&self, offset: usize, from: &[u8]) {
        self.0.space().with(|oram| oram.write(offset, from));
    }
}
