//! The narrow counters of one level of a tree, under the rules of `ringfort-mmt`.
//!
//! Zero means never written. A counter that is full renews its node: each written child starts again
//! from one, and all but the one being written must be sealed again.

use crate::Map;

/// The shape of a level's nodes.
#[derive(Clone, Copy)]
pub struct Node {
    /// A power of two. It is 16, 32 or 64 if the counters can fill.
    pub children: u64,
    /// The bits of each child's own counter, unless those are too many ever to fill.
    pub bits: Option<u32>,
    /// Whether the first child to fill its counter may go on in a wide one.
    pub hybrid: bool,
}

/// A node's counters, in equal lanes that are wider than they need be.
type Lanes = [u32; 16];

pub struct Counters {
    node: Node,
    /// Only nodes that have been written.
    nodes: Map<u64, Lanes>,
    /// For a node whose extra counter is in use, the child that has it. Its 38 bits never fill.
    owners: Map<u64, u64>,
}

impl Counters {
    pub fn new(node: Node) -> Self {
        Self { node, nodes: Map::default(), owners: Map::default() }
    }

    /// Counts a write of a child, numbered across the level. At an overflow, returns how many other
    /// children must be sealed again.
    pub fn raise(&mut self, child: u64) -> Option<u64> {
        let most = (1 << self.node.bits?) - 1;
        let children_bits = self.node.children.ilog2();
        let (node, child) = (child >> children_bits, child & (self.node.children - 1));
        let lane = |child: u64| {
            let start = child * (512 >> children_bits);
            ((start / 32) as usize, start % 32)
        };
        let lanes = self.nodes.entry(node).or_default();
        let (word, shift) = lane(child);
        if lanes[word] >> shift & most < most {
            lanes[word] += 1 << shift;
            return None;
        }
        if self.node.hybrid && *self.owners.entry(node).or_insert(child) == child {
            return None;
        }
        self.owners.remove(&node);
        let (old, mut written) = (std::mem::take(lanes), 0);
        for (word, shift) in (0..self.node.children).map(lane) {
            if old[word] >> shift & most != 0 {
                lanes[word] |= 1 << shift;
                written += 1;
            }
        }
        Some(written - 1)
    }
}
