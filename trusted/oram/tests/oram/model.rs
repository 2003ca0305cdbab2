//! Circuit ORAM's moves, plainly and with no data. It is quick enough to simulate deep trees.

/// A block's number and its label.
type Slot = Option<(u32, u32)>;

pub struct Model {
    levels: usize,
    stash: Vec<Slot>,
    /// Level by level, from index one.
    buckets: Vec<[Slot; 2]>,
    labels: Vec<u32>,
    next_path: u32,
}

/// A slot: its level, or `None` for the stash, and its index there.
type Place = (Option<usize>, usize);

impl Model {
    pub fn new(leaves: usize, blocks: usize) -> Self {
        Self {
            levels: leaves.ilog2() as usize + 1,
            stash: Vec::new(),
            buckets: vec![[None; 2]; 2 * leaves],
            labels: vec![0; blocks],
            next_path: 0,
        }
    }

    /// Gives the block a new label, and returns how large a stash that needed.
    pub fn access(&mut self, block: usize, label: u32) -> usize {
        for _ in 0..3 {
            self.evict(self.next_path);
            self.next_path = self.next_path.wrapping_add(1);
        }
        let old = std::mem::replace(&mut self.labels[block], label);
        for level in (0..self.levels).rev().map(Some).chain([None]) {
            let wanted = Some((block as u32, old));
            if let Some(slot) = self.slots(level, old).iter_mut().find(|slot| **slot == wanted) {
                *slot = None;
                break;
            }
        }
        match self.stash.iter_mut().find(|slot| slot.is_none()) {
            Some(slot) => *slot = Some((block as u32, label)),
            None => self.stash.push(Some((block as u32, label))),
        }
        self.stash.iter().flatten().count()
    }

    /// The blocks in the root's bucket.
    pub fn in_root(&self) -> usize {
        self.buckets[1].iter().flatten().count()
    }

    fn slots(&mut self, level: Option<usize>, path: u32) -> &mut [Slot] {
        match level {
            Some(level) => &mut self.buckets[(1 << level) + path as usize % (1 << level)],
            None => &mut self.stash,
        }
    }

    /// From the leaf up, a bucket with room takes the block above it that can go deepest. It then
    /// is the turn of the bucket that gave the block.
    fn evict(&mut self, path: u32) {
        // For each level: how many levels the best block above it may lie at, and where it is.
        let (levels, mut above) = (self.levels, [(0, (None, 0)); 32]);
        let mut best: (usize, Place) = above[0];
        for (next, above) in above[..levels].iter_mut().enumerate() {
            let level = next.checked_sub(1);
            for (index, slot) in self.slots(level, path).iter().enumerate() {
                let shared = |(_, label): (u32, u32)| (label ^ path).trailing_zeros() as usize + 1;
                let reach = slot.map_or(0, shared).min(levels);
                best = if reach > best.0 { (reach, (level, index)) } else { best };
            }
            *above = best;
        }
        let (mut turn, mut vacated) = (Some(levels - 1), None);
        while let Some(level) = turn {
            let (reach, (source, index)) = above[level];
            let room = vacated.or_else(|| self.slots(turn, path).iter().position(Option::is_none));
            (turn, vacated) = match room.filter(|_| reach > level) {
                Some(room) => {
                    self.slots(turn, path)[room] = self.slots(source, path)[index].take();
                    (source, Some(index))
                }
                None => (level.checked_sub(1), None),
            };
        }
    }
}
