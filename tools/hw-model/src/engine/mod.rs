//! The reference for the tree engine in `hw/rtl/engine`: the same responses, and the same bits in
//! memory. `docs/tree-engine.md` is the manual of both.
//!
//! The counters are those of [`ringfort_mmt::Forest`], with a 64-byte line as the item.
//!
//! ```
//! use ringfort_hw_model::engine::{Command, Dram, Engine, Error, Keys, Memory, PROTECTED};
//!
//! let mut dram = Dram::default();
//! let mut engine = Engine::new(Keys { cipher: [1; 16], mac: [2; 16] });
//! engine.command(&mut dram, Command::Init { meta_zone: 1 << 30, stamp_limit: u64::MAX })?;
//! engine.command(&mut dram, Command::Allocate { subtree: 0, metadata: 2 << 30 })?;
//!
//! engine.write(&mut dram, PROTECTED | 0x1000, &[7; 64])?;
//! assert_eq!(engine.read(&mut dram, PROTECTED | 0x1000)?, [7; 64]);
//! assert_ne!(engine.read(&mut dram, 0x1000)?, [7; 64]);
//!
//! dram.write(0x1000, &[0; 64]);
//! assert_eq!(engine.read(&mut dram, PROTECTED | 0x1000), Err(Error::Tampered));
//! # Ok::<(), Error>(())
//! ```

mod interface;
mod memory;
mod registers;
mod seal;

use ringfort_mmt::{Forest, LEAF_ITEMS, SUBTREE_BYTES, SUBTREE_ITEMS, SUBTREES};

pub use self::interface::{Command, Error};
pub use self::memory::{Dram, Memory};
pub use self::registers::{Mode, Registers};
pub use self::seal::Keys;
use self::seal::Sealer;

/// The unit of encryption and integrity.
pub type Line = [u8; LINE_BYTES as usize];

/// The size of a [`Line`]. Every address that the engine is given must be a multiple of it.
pub const LINE_BYTES: u64 = 64;
/// The memory under one leaf, which [`Command::Clear`] wipes.
pub const PAGE_BYTES: u64 = LEAF_ITEMS * LINE_BYTES;
/// The memory that one subtree protects: subtree `n` has the addresses from `n` times this.
pub const SUBTREE_SPAN: u64 = SUBTREE_ITEMS * LINE_BYTES;
/// The end of physical memory.
pub const MEMORY_BYTES: u64 = SUBTREES * SUBTREE_SPAN;
/// The memory that [`Command::Allocate`] needs: the subtree's nodes, then a tag for each line.
pub const METADATA_BYTES: u64 = SUBTREE_BYTES + SUBTREE_ITEMS * TAG_BYTES;
/// The memory that [`Command::Init`] needs.
pub const META_ZONE_BYTES: u64 = ringfort_mmt::META_ZONE_BYTES;
/// The bit of an address that asks for protection. See [`Registers::protects`].
pub const PROTECTED: u64 = 1 << 63;

const TAG_BYTES: u64 = 8;

type Result<T> = std::result::Result<T, Error>;

/// All that the engine keeps on the chip. A reset is a new engine, with new keys.
///
/// A refused request changes no line and no subtree, though it may have mounted a root. After
/// [`Error::Tampered`] or [`Error::Exhausted`], every request gets that same error.
#[derive(Clone)]
pub struct Engine {
    sealer: Sealer,
    forest: Option<Forest>,
    locked: Option<Error>,
}

impl Engine {
    /// An engine that has just left reset.
    pub fn new(keys: Keys) -> Self {
        Self { sealer: Sealer::new(keys), forest: None, locked: None }
    }

    /// Runs a command.
    ///
    /// # Errors
    /// Any but [`Error::Unsupported`].
    pub fn command(&mut self, memory: &mut impl Memory, command: Command) -> Result<()> {
        self.unless_locked(|Self { sealer, forest, .. }| {
            command.check()?;
            let on = &mut sealer.over(memory);
            match (command, forest) {
                (Command::Unknown(_), _) => return Err(Error::UnknownCommand),
                (Command::Init { meta_zone, stamp_limit }, forest @ None) => {
                    *forest = Some(Forest::new(meta_zone, stamp_limit));
                }
                (Command::Init { .. }, Some(_)) => return Err(Error::Initialised),
                (_, None) => return Err(Error::Uninitialised),
                (Command::Allocate { subtree, metadata }, Some(forest)) => {
                    forest.allocate(on, subtree, metadata)?;
                }
                (Command::Revoke { subtree }, Some(forest)) => {
                    forest.revoke(on, subtree)?;
                }
                (Command::Clear { page }, Some(forest)) => {
                    forest.clear_leaf(on, page * LEAF_ITEMS)?;
                }
            }
            Ok(())
        })
    }

    /// Reads a line. With [`PROTECTED`] it is checked and decrypted, and is zeros if it was never
    /// written. Without, it is whatever the memory holds.
    ///
    /// # Errors
    /// If the address is not a line's, if it is protected and has no subtree, or if a check fails.
    pub fn read(&mut self, memory: &mut impl Memory, address: u64) -> Result<Line> {
        self.unless_locked(|Self { sealer, forest, .. }| {
            let item = item_at(address)?;
            if address & PROTECTED == 0 {
                let mut line = [0; _];
                memory.read(address, &mut line);
                return Ok(line);
            }
            let forest = forest.as_mut().ok_or(Error::Uninitialised)?;
            let on = &mut sealer.over(memory);
            let metadata = forest.nodes(on, item / SUBTREE_ITEMS)?;
            let counter = forest.leaf(on, item)?.counter(item);
            on.load(item, tag_address(metadata, item), counter)
        })
    }

    /// Writes a line. With [`PROTECTED`] it is encrypted and tagged under a new counter.
    ///
    /// # Errors
    /// As [`read`](Self::read), or if the stamps are used up.
    pub fn write(&mut self, memory: &mut impl Memory, address: u64, line: &Line) -> Result<()> {
        self.unless_locked(|Self { sealer, forest, .. }| {
            let item = item_at(address)?;
            if address & PROTECTED == 0 {
                memory.write(address, line);
                return Ok(());
            }
            let forest = forest.as_mut().ok_or(Error::Uninitialised)?;
            let on = &mut sealer.over(memory);
            let metadata = forest.nodes(on, item / SUBTREE_ITEMS)?;
            let advanced = forest.advance(on, item)?;
            on.store(item, tag_address(metadata, item), advanced.counter(), *line);
            advanced.displaced().try_for_each(|(item, old, new)| {
                let line = on.load(item, tag_address(metadata, item), old)?;
                on.store(item, tag_address(metadata, item), new, line);
                Ok(())
            })
        })
    }

    /// The error that locked the engine, if one has.
    pub fn locked(&self) -> Option<Error> {
        self.locked
    }

    /// How often a root has been brought into the mount table.
    pub fn mountings(&self) -> u64 {
        self.forest.as_ref().map_or(0, Forest::mountings)
    }

    fn unless_locked<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.locked.map_or(Ok(()), Err)?;
        let outcome = work(self);
        if let Err(error @ (Error::Tampered | Error::Exhausted)) = outcome {
            self.locked = Some(error);
        }
        outcome
    }
}

/// Where the tag of the line at `address` is, in a subtree that was given this metadata.
pub fn tag_of(metadata: u64, address: u64) -> u64 {
    tag_address(metadata, address / LINE_BYTES)
}

fn tag_address(metadata: u64, item: u64) -> u64 {
    metadata + SUBTREE_BYTES + item % SUBTREE_ITEMS * TAG_BYTES
}

fn item_at(address: u64) -> Result<u64> {
    let address = address & !PROTECTED;
    interface::check_range(address, LINE_BYTES).map(|()| address / LINE_BYTES)
}
