//! A cache as one list of entries, and a stream of numbers that has hot ones.

use ringfort_tree_model::Shape;

pub fn shape(entries: usize, ways: usize) -> Shape {
    Shape::new(entries, ways).unwrap()
}

/// Keys with their sets and whether they were written, from the least recent.
pub struct Lru<K> {
    pub entries: Vec<(K, u64, bool)>,
    shape: Shape,
}

impl<K: Copy + PartialEq> Lru<K> {
    pub fn new(shape: Shape) -> Self {
        Self { entries: Vec::new(), shape }
    }

    /// A miss is an error, with the written key that left. `index` chooses the set.
    pub fn access(&mut self, key: K, index: u64, write: bool) -> Result<(), Option<K>> {
        let set = index % (self.shape.entries() / self.shape.ways()) as u64;
        if let Some(at) = self.entries.iter().position(|entry| entry.0 == key) {
            let (_, _, written) = self.entries.remove(at);
            self.entries.push((key, set, written || write));
            return Ok(());
        }
        self.entries.push((key, set, write));
        let in_set: Vec<_> =
            (0..self.entries.len()).filter(|&at| self.entries[at].1 == set).collect();
        let left = (in_set.len() > self.shape.ways()).then(|| self.entries.remove(in_set[0]));
        Err(left.filter(|entry| entry.2).map(|entry| entry.0))
    }
}

/// Lines below `limit`, in clusters that share leaves, and nodes at every level above.
pub fn clustered(generator: &mut fastrand::Rng, limit: u64, count: usize) -> Vec<u64> {
    let mut lines = vec![generator.u64(..limit)];
    while lines.len() < count {
        let near = lines[generator.usize(..lines.len())];
        let reach = 2 << generator.u32(..limit.ilog2());
        lines.push((near ^ generator.u64(..reach)) % limit);
    }
    lines
}
