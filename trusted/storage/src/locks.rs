//! The advisory locks of `fcntl` and `flock`, between the copies of one program.

use std::ops::Range;

use ringfort_requests::Errno;

use crate::node::Id;
use crate::{Caller, Result, require};

/// The most that a store has at once.
const MAX_LOCKS: usize = 16_384;

/// The end of a lock that reaches any size.
pub const NO_END: u64 = 1 << 63;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Holder {
    pub caller: Caller,
    /// For `flock`, which of the caller's open files. Those locks never meet the others.
    pub opening: Option<u64>,
}

#[derive(Clone)]
pub struct Lock {
    pub node: Id,
    pub holder: Holder,
    pub bytes: Range<u64>,
    pub is_exclusive: bool,
}

#[derive(Default)]
pub struct Locks(Vec<Lock>);

impl Lock {
    fn meets(&self, other: &Self) -> bool {
        self.node == other.node
            && self.holder.opening.is_some() == other.holder.opening.is_some()
            && self.bytes.start < other.bytes.end
            && other.bytes.start < self.bytes.end
    }
}

impl Locks {
    /// Another holder's lock that is in the way.
    pub fn conflict(&self, wanted: &Lock) -> Option<&Lock> {
        self.0.iter().find(|held| {
            held.holder != wanted.holder
                && held.meets(wanted)
                && (held.is_exclusive || wanted.is_exclusive)
        })
    }

    /// Takes a lock that has no conflict, in place of what its holder had there.
    pub fn take(&mut self, lock: Lock) -> Result<()> {
        self.give(&lock).map(|()| self.0.push(lock))
    }

    /// Frees what the holder has of these bytes, which may split a lock in two.
    pub fn give(&mut self, freed: &Lock) -> Result<()> {
        let is_touched = |held: &Lock| held.holder == freed.holder && held.meets(freed);
        let remains = self.0.iter().filter(|held| is_touched(held)).flat_map(|held| {
            let sides = [held.bytes.start..freed.bytes.start, freed.bytes.end..held.bytes.end];
            let sides = sides.into_iter().filter(|bytes| !bytes.is_empty());
            sides.map(move |bytes| Lock { bytes, ..*held })
        });
        let kept: Vec<_> =
            self.0.iter().filter(|it| !is_touched(it)).cloned().chain(remains).collect();
        require(kept.len() < MAX_LOCKS || kept.len() < self.0.len(), Errno::NOLCK)?;
        self.0 = kept;
        Ok(())
    }

    pub fn give_all(&mut self, node: Id, holder: Holder) {
        self.0.retain(|held| held.node != node || held.holder != holder);
    }

    /// The caller of each lock.
    pub fn callers(&self) -> impl Iterator<Item = Caller> {
        self.0.iter().map(|held| held.holder.caller)
    }
}
