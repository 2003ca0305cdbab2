//! The traffic of a counter tree behind a cache of its nodes.
//!
//! A cached node is trusted, so a read climbs only as far as the first. A write raises a counter at
//! every level, as in `ringfort-mmt`, and a changed node goes to memory when it leaves the cache.

use ringfort_tree_trace::{Cache, Lookup, Shape};

use crate::counters::{Counters, Node};
use crate::{Tally, Traffic};

/// What is in a line.
#[derive(Clone, Copy)]
pub enum Content {
    Node,
    RootNode,
    /// Four roots. As with data, there is no room for the tag.
    Roots,
    Data,
}

impl Content {
    const ALL: [Self; 4] = [Self::Node, Self::RootNode, Self::Roots, Self::Data];

    /// The accesses that move it, tag and all.
    fn accesses(self) -> u64 {
        match self {
            Self::Node | Self::RootNode => 1,
            Self::Roots | Self::Data => 2,
        }
    }

    fn account(self, tally: &mut Tally) -> &mut Traffic {
        match self {
            Self::Node | Self::Data => &mut tally.nodes,
            Self::RootNode | Self::Roots => &mut tally.mounting,
        }
    }
}

/// The metadata cache of one scheme, and what the scheme has done.
pub struct Controller {
    cache: Cache,
    pub tally: Tally,
}

impl Controller {
    pub fn new(cache: Shape) -> Self {
        Self { cache: Cache::new(cache), tally: Tally::default() }
    }

    /// Checks or stores the tag of a line of data. Those tags are not cached.
    pub fn tag(&mut self, write: bool) {
        self.tally.tags += Traffic { reads: (!write).into(), writes: write.into(), hashes: 1 };
    }

    /// Returns whether the line was cached.
    fn touch(&mut self, content: Content, height: usize, index: u64, write: bool) -> bool {
        // With the height added, the first lines of the levels do not all fall in one set.
        let key = (content as u64) << 48 | (height as u64) << 40 | (index + height as u64);
        let Lookup::Miss { write_back } = self.cache.access(key, write) else { return true };
        *content.account(&mut self.tally) +=
            Traffic { reads: content.accesses(), writes: 0, hashes: 1 };
        if let Some(old) = write_back.map(|key| Content::ALL[(key >> 48) as usize]) {
            *old.account(&mut self.tally) +=
                Traffic { reads: 0, writes: old.accesses(), hashes: 1 };
        }
        false
    }
}

struct Level {
    content: Content,
    children_bits: u32,
    counters: Counters,
}

/// Levels of nodes in memory, from the lowest. What is above the highest is on the chip.
pub struct Tree(Vec<Level>);

impl Tree {
    pub fn new(levels: impl IntoIterator<Item = (Content, Node)>) -> Self {
        let level = |(content, node): (_, Node)| Level {
            content,
            children_bits: node.children.ilog2(),
            counters: Counters::new(node),
        };
        Self(levels.into_iter().map(level).collect())
    }

    /// Finds the counter of an item, or gives it its next.
    pub fn access(&mut self, controller: &mut Controller, item: u64, write: bool) {
        let (mut child, mut below) = (item, Content::Data);
        for (height, level) in self.0.iter_mut().enumerate() {
            let index = child >> level.children_bits;
            let cached = controller.touch(level.content, height, index, write);
            if cached && !write {
                return;
            }
            if write && let Some(others) = level.counters.raise(child) {
                let each = Traffic { reads: below.accesses(), writes: below.accesses(), hashes: 2 };
                controller.tally.overflows += 1;
                controller.tally.resealing += each * others;
            }
            (child, below) = (index, level.content);
        }
    }
}
