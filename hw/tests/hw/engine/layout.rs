//! Where the tests put the engine's metadata, and what each line of it is.

use ringfort_hw_model::engine::{
    Command, Keys, LINE_BYTES, META_ZONE_BYTES, METADATA_BYTES, PROTECTED, SUBTREE_SPAN, tag_of,
};

/// Just below a power of two, so that sums carry through every bit of an address.
pub const META_ZONE: u64 = (1 << 38) - 100 * LINE_BYTES;
/// The subtrees that are left alone, because the metadata is there.
pub const RESERVED: std::ops::Range<u64> = 65_535..65_535 + 200;
pub const INIT: Command = Command::Init { meta_zone: META_ZONE, stamp_limit: u64::MAX };

/// Subtrees that are in use together must differ in their remainders.
pub const PLACES: u64 = 1021;

/// The number of the first line of each level. A subtree has its tags where the root tree has its
/// lines of roots.
const LEVELS: [u64; 4] = [0, 1, 33, 1057];
const ROOT_TAGS: u64 = 1057 + 32_768;

pub fn keys(boot: u64) -> Keys {
    let mut rng = fastrand::Rng::with_seed(boot);
    Keys { cipher: rng.u128(..).to_le_bytes(), mac: rng.u128(..).to_le_bytes() }
}

pub fn metadata(subtree: u64) -> u64 {
    META_ZONE + META_ZONE_BYTES + subtree % PLACES * METADATA_BYTES
}

pub fn allocate(subtree: u64) -> Command {
    Command::Allocate { subtree, metadata: metadata(subtree) }
}

/// The protected address of a subtree's line.
pub fn line(subtree: u64, line: u64) -> u64 {
    PROTECTED | (subtree * SUBTREE_SPAN + line * LINE_BYTES)
}

/// What is at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// At this level, where 3 is the lines of roots.
    RootTree(usize),
    /// At this level, where 3 is the data.
    Subtree(usize),
    Tag,
}

impl Part {
    pub fn at(address: u64) -> Self {
        let level =
            |offset| LEVELS.iter().filter(|&&first| first <= offset / LINE_BYTES).count() - 1;
        match address.wrapping_sub(META_ZONE) {
            offset if offset < ROOT_TAGS * LINE_BYTES => Self::RootTree(level(offset)),
            offset if offset < META_ZONE_BYTES => Self::Tag,
            offset if offset < META_ZONE_BYTES + PLACES * METADATA_BYTES => {
                match level((offset - META_ZONE_BYTES) % METADATA_BYTES) {
                    3 => Self::Tag,
                    level => Self::Subtree(level),
                }
            }
            _ => Self::Subtree(3),
        }
    }
}

/// The start and the length of some bytes.
pub type Span = (u64, u64);

/// What is checked on the way to the line at a plain address: three nodes, the line and its tag.
pub fn path(address: u64) -> [Span; 5] {
    let (base, page) = (metadata(address / SUBTREE_SPAN), address % SUBTREE_SPAN / 4096);
    let node = |level: usize, index| (base + (LEVELS[level] + index) * LINE_BYTES, LINE_BYTES);
    [
        node(0, 0),
        node(1, page / 32),
        node(2, page),
        (address, LINE_BYTES),
        (tag_of(base, address), 8),
    ]
}

/// The same on the way to a subtree's root.
pub fn root_path(subtree: u64) -> [Span; 5] {
    let index = |level: usize| (subtree / 4) >> (15 - 5 * level);
    let line = |level| (META_ZONE + (LEVELS[level] + index(level)) * LINE_BYTES, LINE_BYTES);
    [line(0), line(1), line(2), line(3), (META_ZONE + ROOT_TAGS * LINE_BYTES + index(3) * 8, 8)]
}
