//! The cache, a core's caches and TLBs, and the pager.

use std::collections::VecDeque;

use proptest::collection::vec;
use proptest::prelude::*;
use ringfort_tree_model::{CoreShape, Pager, Shape};
use ringfort_tree_trace::{Cache, Core, Lookup, Miss};

use crate::reference::{Lru, shape};

fn shapes() -> impl Strategy<Value = Shape> {
    (1..6_u32, 0..4_u32).prop_map(|(entries, ways)| shape(1 << entries, 1 << ways))
}

proptest! {
    #[test]
    fn a_cache_is_a_list_for_each_set(
        shape in shapes(),
        steps in vec((0..80_u64, 0..21_u8), 0..400),
    ) {
        let (mut cache, mut reference) = (Cache::new(shape), Lru::new(shape));
        for (step, (key, what)) in steps.into_iter().enumerate() {
            if what == 20 {
                let keys = key..key + step as u64 % 40;
                cache.forget(&keys);
                reference.entries.retain(|entry| !keys.contains(&entry.0));
            } else {
                let expected = reference.access(key, key, what % 2 == 0);
                let expected = expected.map_or_else(|write_back| Lookup::Miss { write_back }, |()| Lookup::Hit);
                prop_assert_eq!(cache.access(key, what % 2 == 0), expected);
            }
        }
    }

    #[test]
    fn a_core_lets_out_just_the_misses_of_its_caches_and_tlbs(
        cache in shapes(),
        tlb in shapes(),
        steps in vec((0..12_u64, 0..3_u64, 0..31_u8), 0..400),
    ) {
        let mut core = Core::new(CoreShape { cache, tlb });
        let sizes = [cache, shape(cache.entries() / 2, cache.ways())];
        let mut sides = sizes.map(|cache| (Lru::new(tlb), Lru::new(cache)));
        for (page, offset, what) in steps {
            let (line, write, fetch) = (page * 64 + offset, what % 3 == 1, what % 3 == 2);
            if what == 30 {
                core.forget(&(page..page + 2));
                for (tlb, cache) in &mut sides {
                    tlb.entries.retain(|entry| !(page..page + 2).contains(&entry.0));
                    cache.entries.retain(|entry| !(page..page + 2).contains(&(entry.0 / 64)));
                }
                continue;
            }
            let (tlb, cache) = &mut sides[usize::from(fetch)];
            let mut expected = Vec::from_iter(tlb.access(page, page, false).err().map(|_| Miss::Walk(page)));
            if let Err(left) = cache.access(line, line, write) {
                expected.extend([Miss::Read(line)].into_iter().chain(left.map(Miss::Write)));
            }
            let mut found = Vec::new();
            let mut out = |miss| found.push(miss);
            if fetch { core.fetch(line, &mut out) } else { core.access(line, write, &mut out) }
            prop_assert_eq!(found, expected);
        }
    }

    #[test]
    fn the_pager_is_a_queue_with_second_chances(room in 1..12_usize, pages in vec(0..20_u64, 0..300)) {
        let (mut pager, mut queue) = (Pager::new(room), VecDeque::<(u64, u64, bool)>::new());
        for page in pages {
            let place = pager.bring(page);
            let mut swaps = 0;
            if let Some(entry) = queue.iter_mut().find(|entry| entry.0 == page) {
                prop_assert_eq!(entry.1, place);
                entry.2 = true;
            } else {
                while queue.len() == room {
                    match queue.pop_front().unwrap() {
                        (page, place, true) => queue.push_back((page, place, false)),
                        _ => swaps += 1,
                    }
                }
                prop_assert!(place < room as u64 && queue.iter().all(|entry| entry.1 != place));
                queue.push_back((page, place, true));
            }
            prop_assert_eq!(pager.take(), swaps);
        }
    }
}

#[test]
fn a_freed_page_makes_room_without_a_swap() {
    let mut pager = Pager::new(4);
    let places = [0, 1, 2, 3].map(|page| pager.bring(page));
    pager.release(2);
    assert_eq!((pager.find(2), pager.bring(9), pager.take()), (None, places[2], 0));
    pager.bring(10);
    assert_eq!(pager.take(), 1);
}
