//! A platform on the test's own heap.

use std::cell::RefCell;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use ringfort_oram::{Algorithm, Far, Line, Platform, Settings, Vectors};

pub const ALGORITHMS: [Algorithm; 2] = [Algorithm::Circuit, Algorithm::Path];

pub type Oram = ringfort_oram::Oram<Rig>;

pub struct Rig {
    pub random: ChaCha8Rng,
    pub stacked: bool,
    /// If set, `random` always gives this.
    pub stuck: Option<[u32; 16]>,
    /// The largest piece of memory that it gives.
    pub most_lines: usize,
    lent: Vec<*mut [Line]>,
}

pub struct Distant(RefCell<Vec<u8>>);

impl Far for Distant {
    fn read(&self, offset: usize, to: &mut [u8]) {
        to.copy_from_slice(&self.0.borrow()[offset..][..to.len()]);
    }

    fn write(&self, offset: usize, from: &[u8]) {
        self.0.borrow_mut()[offset..][..from.len()].copy_from_slice(from);
    }
}

#[expect(unsafe_code, reason = "takes back memory that was lent for ever")]
impl Platform for Rig {
    type Far = Distant;

    fn lines(&mut self, count: usize) -> Option<&'static mut [Line]> {
        if count > self.most_lines {
            return None;
        }
        self.lent.push(Box::into_raw(vec![Line::default(); count].into_boxed_slice()));
        // SAFETY: it is new, and is freed only with the `Oram` that owns this platform.
        self.lent.last().map(|&lines| unsafe { &mut *lines })
    }

    fn is_stacked(&self) -> bool {
        self.stacked
    }

    fn far(&mut self, size: usize) -> Option<Distant> {
        Some(Distant(vec![0xa5; size].into()))
    }

    fn random(&mut self) -> [u32; 16] {
        self.stuck.unwrap_or_else(|| [(); 16].map(|()| self.random.next_u32()))
    }
}

#[expect(unsafe_code, reason = "takes back memory that was lent for ever")]
impl Drop for Rig {
    fn drop(&mut self) {
        // SAFETY: see `lines`.
        self.lent.iter().for_each(|&lines| drop(unsafe { Box::from_raw(lines) }));
    }
}

pub fn rig(seed: u64) -> Rig {
    Rig {
        random: ChaCha8Rng::seed_from_u64(seed),
        stacked: false,
        stuck: None,
        most_lines: usize::MAX,
        lent: Vec::new(),
    }
}

pub fn settings(algorithm: Algorithm, block_size: usize) -> Settings {
    let vectors = Vectors::available().next().unwrap();
    Settings { algorithm, block_size, stash: algorithm.stash(), vectors }
}

/// With every block written once.
pub fn filled(settings: Settings, blocks: usize) -> Oram {
    let mut oram = Oram::new(rig(1), settings).unwrap();
    assert_eq!(oram.reserve(blocks * settings.block_size), Ok(true));
    oram.write(0, &vec![1; blocks * settings.block_size]).unwrap();
    oram
}

pub fn is_full() -> bool {
    std::env::var_os("RINGFORT_FULL_TESTS").is_some()
}
