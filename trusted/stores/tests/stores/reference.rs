//! Random use of the store, beside a map of blocks in plain memory.

use std::collections::{BTreeMap, VecDeque};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use ringfort_abi::store::{CIPHER_AEGIS, CIPHER_AES_GCM};

use crate::rig::{MIB, Pin, SETUP, Setup, Store, TABLES};

#[derive(Clone, Debug)]
enum Step {
    Alloc {
        size: usize,
        align: usize,
        zeroed: bool,
        count: usize,
    },
    Free {
        block: Index,
        count: usize,
    },
    Resize(Index, usize),
    Write(Index, Index, u8),
    Check(Index),
    /// Leaves a page pinned for a while, as a TLB does, even if its block is freed.
    Hold(Index, bool),
    Flush,
    NewThread,
}

fn size() -> impl Strategy<Value = usize> {
    prop_oneof![4 => 1..300_usize, 3 => 1..5000_usize, 2 => 1..40_000_usize, 2 => 1..200_000_usize]
}

fn step() -> impl Strategy<Value = Step> {
    let align = prop_oneof![4 => Just(16), 1 => (4..19).prop_map(|shift| 1_usize << shift)];
    let index = any::<Index>;
    prop_oneof![
        8 => (size(), align, any::<bool>(), 1..60_usize).prop_map(|(size, align, zeroed, most)| {
            Step::Alloc { size, align, zeroed, count: most.min(1 + 50_000 / size.max(align)) }
        }),
        6 => (index(), 1..80_usize).prop_map(|(block, count)| Step::Free { block, count }),
        4 => (index(), size()).prop_map(|(block, size)| Step::Resize(block, size)),
        4 => (index(), index(), any::<u8>()).prop_map(|(block, at, byte)| Step::Write(block, at, byte)),
        4 => index().prop_map(Step::Check),
        3 => (index(), any::<bool>()).prop_map(|(block, write)| Step::Hold(block, write)),
        1 => Just(Step::Flush),
        1 => Just(Step::NewThread),
    ]
}

fn setup() -> impl Strategy<Value = Setup> {
    let gcm = if cfg!(feature = "fixed-cpu") { CIPHER_AEGIS } else { CIPHER_AES_GCM };
    let page_size = select(&[512, 2048, 4096, 16384, 1 << 17]);
    let backing_size = select(&[MIB, SETUP.backing_size]);
    (
        page_size,
        3..70_usize,
        select(&[0, 100, 9000]),
        0..9_u32,
        select(vec![CIPHER_AEGIS, gcm]),
        backing_size,
        select(&TABLES),
    )
        .prop_map(
            |(page_size, frames, reserved, prefetch, cipher, backing_size, table_size)| Setup {
                page_size,
                frames,
                reserved,
                prefetch,
                cipher,
                backing_size,
                // A tree would not fit in the small backing.
                table_size: if backing_size == MIB { SETUP.table_size } else { table_size },
                ..SETUP
            },
        )
}

struct Pair {
    setup: Setup,
    store: Store,
    blocks: BTreeMap<usize, Vec<u8>>,
    held: VecDeque<Pin>,
    serial: u8,
}

impl Pair {
    fn pick(&self, index: Index) -> Option<usize> {
        self.blocks.keys().nth(index.index(self.blocks.len().max(1))).copied()
    }

    fn check(&mut self, block: usize) {
        let bytes = &self.blocks[&block];
        assert!(self.store.read(block, bytes.len()) == *bytes, "the block at {block:#x} changed");
    }

    /// Checks where a block lies, and fills it from `kept` on.
    fn admit(&mut self, block: usize, size: usize, mut kept: Vec<u8>) {
        let (room, page) = (self.store.alloc_size(block), self.setup.page_size);
        assert!(room >= size && block >= self.setup.reserved);
        assert!(size > page || block / page == (block + size - 1) / page, "it straddles");
        assert!(size <= page.max(32 << 10) || block.is_multiple_of(page));
        let before = self.blocks.range(..block + room).next_back();
        assert!(before.is_none_or(|(start, bytes)| start + bytes.len() <= block), "it overlaps");

        self.serial = self.serial % 250 + 1;
        let from = kept.len().min(room);
        kept.resize(room, self.serial);
        self.store.write(block + from, &kept[from..]);
        self.blocks.insert(block, kept);
    }

    fn take(&mut self, step: &Step) -> Option<()> {
        match *step {
            Step::Alloc { size, align, zeroed, count } => {
                for _ in 0..count {
                    let block = self.store.try_alloc(size, align, zeroed);
                    assert!(block.is_some() || self.setup.backing_size == MIB);
                    assert!(block?.is_multiple_of(align));
                    self.admit(block?, size, vec![0; if zeroed { size } else { 0 }]);
                    self.check(block?);
                }
            }
            Step::Free { block, count } => {
                for _ in 0..count {
                    let block = self.pick(block)?;
                    self.check(block);
                    self.blocks.remove(&block);
                    self.store.free(block);
                }
            }
            Step::Resize(block, size) => {
                let block = self.pick(block)?;
                if self.store.resize(block, size) {
                    let kept = self.blocks.remove(&block)?;
                    self.admit(block, size, kept);
                }
            }
            Step::Write(block, at, byte) => {
                let block = self.pick(block)?;
                let bytes = self.blocks.get_mut(&block)?;
                let at = at.index(bytes.len());
                bytes[at] = byte;
                self.store.write(block + at, &[byte]);
            }
            Step::Check(block) => self.check(self.pick(block)?),
            Step::Hold(block, write) => {
                let page = self.pick(block)? / self.setup.page_size;
                self.held.push_back(self.store.pin(page, write).unwrap());
                if self.held.len() == self.store.layout().frames {
                    self.store.unpin(self.held.pop_front()?);
                }
            }
            Step::Flush => self.store.flush(0, usize::MAX),
            Step::NewThread => {
                let next = self.store.join();
                std::mem::replace(&mut self.store, next).exit();
            }
        }
        Some(())
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: ProptestConfig::default().cases * 3 / 4,
        ..ProptestConfig::default()
    })]

    #[test]
    fn blocks_are_well_placed_and_hold_what_plain_memory_would(
        setup in setup(),
        steps in prop::collection::vec(step(), 1..120),
    ) {
        let (blocks, held) = Default::default();
        let mut pair = Pair { setup, store: Store::open(setup), blocks, held, serial: 0 };
        for step in &steps {
            pair.take(step);
            let allocated: usize = pair.blocks.values().map(Vec::len).sum();
            prop_assert_eq!(pair.store.counter("allocated_bytes"), allocated);
        }
        prop_assert_eq!(pair.store.read(0, setup.reserved), vec![0; setup.reserved]);
        for (block, bytes) in std::mem::take(&mut pair.blocks) {
            prop_assert!(pair.store.read(block, bytes.len()) == bytes);
            pair.store.free(block);
        }
        // Nothing has leaked if the pieces join up again.
        if setup.backing_size == MIB {
            let most = pair.store.counter("backing_bytes").max(MIB / 2) * 31 / 32;
            let rest = (most / setup.page_size * setup.page_size)
                .saturating_sub(setup.reserved.next_multiple_of(setup.page_size.max(4096)));
            prop_assert!(pair.store.try_alloc(rest / 4096 * 4096, 16, false).is_some());
        }
    }
}
