//! Does to a peer what `../stores/oram.c` does to `oram`, and prints the same two figures.
//!
//! The arguments are `rostl` or `meta`, the size of a block, and the number of blocks.

use std::hint::black_box;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use oram::{BlockValue, DefaultOram, Oram};
use rand::Rng;
use rostl_oram::circuit_oram::CircuitORAM;
use rostl_oram::recursive_oram::RecursivePositionMap;
use rostl_primitives::traits::{_Cmovbase, Cmov};
use rostl_primitives::{cmov_body, cxchg_body};

const FILLING: Duration = Duration::from_secs(5);
const BATCH: Duration = Duration::from_millis(150);
const BATCHES: usize = 8;

#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
struct Block<const SIZE: usize>([u8; SIZE]);

// SAFETY: it is only bytes.
unsafe impl<const SIZE: usize> Zeroable for Block<SIZE> {}
// SAFETY: it is only bytes.
unsafe impl<const SIZE: usize> Pod for Block<SIZE> {}

impl<const SIZE: usize> Default for Block<SIZE> {
    fn default() -> Self {
        Self([0; SIZE])
    }
}

impl<const SIZE: usize> Cmov for Block<SIZE> {
    #[inline]
    fn cmov(&mut self, other: &Self, choice: bool) {
        cmov_body!(self, other, choice);
    }

    #[inline]
    fn cxchg(&mut self, other: &mut Self, choice: bool) {
        cxchg_body!(self, other, choice);
    }
}

/// `access` fills a block with a byte if it is given one, and returns the block.
fn measure<const SIZE: usize>(
    blocks: usize,
    mut access: impl FnMut(usize, Option<u8>) -> [u8; SIZE],
) {
    let (mut shadow, start) = (vec![0; blocks], Instant::now());
    for block in (0..blocks).take_while(|_| start.elapsed() < FILLING) {
        shadow[block] = 1;
        access(block, Some(1));
    }
    let (mut state, mut least) = (1_u64, f64::INFINITY);
    for _ in 0..BATCHES {
        let (start, mut count) = (Instant::now(), 0.0);
        while start.elapsed() < BATCH {
            for turn in 0..32 {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                let (block, byte) = ((state >> 33) as usize % blocks, (state >> 25) as u8);
                if turn % 2 == 0 {
                    shadow[block] = byte;
                    access(block, Some(byte));
                } else {
                    assert_eq!(black_box(access(block, None))[SIZE - 1], shadow[block]);
                }
            }
            count += 32.0;
        }
        least = least.min(start.elapsed().as_secs_f64() * 1e9 / count);
    }
    let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    println!("{least:.0} {}", resident.expect("the kernel reports it").trim());
}

fn rostl<const SIZE: usize>(blocks: usize) {
    let mut tree = CircuitORAM::<Block<SIZE>>::new(blocks);
    let (mut map, mut random) = (RecursivePositionMap::new(blocks), rand::rng());
    measure(blocks, |block, byte| {
        let new = random.random_range(0..blocks as u32);
        let visit = |found: &mut Block<SIZE>| {
            byte.into_iter().for_each(|byte| found.0.fill(byte));
            found.0
        };
        tree.update(map.access_position(block, new), new, block, visit).1
    });
}

fn meta<const SIZE: usize>(blocks: usize) {
    let mut random = rand_for_meta::thread_rng();
    let mut oram = DefaultOram::<BlockValue<SIZE>>::new(blocks as u64, &mut random).unwrap();
    measure(blocks, |block, byte| {
        let visit = |old: &_| byte.map_or(*old, |byte| BlockValue::new([byte; SIZE]));
        oram.access(block as u64, visit, &mut random).unwrap().data
    });
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [peer, size, blocks] = &arguments[..] else { panic!("give a peer, a size and a count") };
    let run = match (peer.as_str(), size.as_str()) {
        ("rostl", "64") => rostl::<64>,
        ("rostl", "4096") => rostl::<4096>,
        ("meta", "64") => meta::<64>,
        ("meta", "4096") => meta::<4096>,
        _ => panic!("there is no {peer} for blocks of {size} bytes"),
    };
    run(blocks.parse().expect("the count is a number"));
}
