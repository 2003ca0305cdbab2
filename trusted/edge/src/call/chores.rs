//! What is left to do when a callee returns.

use super::{Call, vectors};
use crate::memory::{Kept, Memory, UNBOUNDED, WORD};
use crate::wide::Unit;

/// A buffer as the program knows it and as the callee does.
#[derive(Clone, Copy)]
pub struct Lent {
    pub pointer: usize,
    pub plain: usize,
    pub size: usize,
}

impl Lent {
    /// The program's address for one of the callee's, if that is in the buffer or just past it.
    fn restore(self, address: usize) -> Option<usize> {
        let offset = address.wrapping_sub(self.plain);
        (offset <= self.size).then(|| self.pointer + offset)
    }
}

/// How much of a buffer the callee wrote. The numbers are an address and the size of an element.
#[derive(Clone, Copy)]
pub enum Written {
    Result(usize),
    At32(usize, usize),
    At64(usize, usize),
    String(Unit),
}

/// A string that `scanf` allocates: null or its address, where it belongs, the size of a character,
/// and null or the next such record. They are in the format's order, as two may share a buffer.
pub type Scanned = [usize; 4];
/// The offset of the link in a [`Scanned`].
pub const NEXT_SCANNED: usize = 3 * WORD;

#[derive(Clone, Copy)]
pub enum Chore {
    /// The result may point into this.
    Result(Lent),
    /// So may any word of the `size` plain bytes `at`.
    Pointers { at: usize, size: usize, lent: Lent },
    /// `cell` stood in for the pointer at `home`.
    Cursor { home: usize, cell: usize, lent: Lent },
    /// The buffer is a copy.
    CopyBack(Lent, Written),
    /// The first of the [`Scanned`] strings is at this address.
    Adopt(usize),
    /// `copy` stood in for the message headers at `home`.
    Messages { home: usize, copy: usize, many: Option<usize>, received: bool },
}

/// What [`end`] needs.
#[derive(Clone, Copy)]
pub enum Pending {
    /// Only the debts above this mark.
    Nothing(usize),
    /// Chores too.
    Chores(Kept<Node>),
}

/// A chore, and those that were listed before it.
#[derive(Clone, Copy)]
pub struct Node(Chore, Pending);

impl<M: Memory> Call<M> {
    /// Lists a chore. They are done newest first, and before any loan is returned.
    pub(super) fn defer(&mut self, chore: Chore) {
        self.pending = Pending::Chores(self.memory.keep(Node(chore, self.pending)));
    }
}

/// Finishes a call, and returns its result as the program should see it.
#[inline]
pub fn end(memory: impl Memory, mut pending: Pending, mut result: usize) -> usize {
    loop {
        match pending {
            Pending::Nothing(mark) => {
                memory.unwind(mark);
                return result;
            }
            Pending::Chores(node) => {
                let Node(chore, earlier) = memory.kept(node);
                result = finish(memory, chore, result);
                pending = earlier;
            }
        }
    }
}

fn finish(memory: impl Memory, chore: Chore, result: usize) -> usize {
    let count = if result.cast_signed() < 0 { 0 } else { result };
    match chore {
        Chore::Result(lent) => return lent.restore(result).unwrap_or(result),
        Chore::Pointers { at, size, lent } => {
            // A lone pointer may be in a packed structure. In a larger buffer, they are aligned.
            let first = if size == WORD { at } else { at.next_multiple_of(WORD) };
            for word in (first..(at + size).saturating_sub(WORD - 1)).step_by(WORD) {
                if let Some(pointer) = lent.restore(memory.load(word)) {
                    memory.store(word, pointer);
                }
            }
        }
        Chore::Cursor { home, cell, lent } => {
            let address = memory.load(cell);
            if address != lent.plain {
                memory.store(home, lent.restore(address).unwrap_or(address));
            }
        }
        Chore::CopyBack(lent, written) => {
            let size = match written {
                Written::Result(each) => count.saturating_mul(each),
                Written::At32(at, each) => (memory.load::<u32>(at) as usize).saturating_mul(each),
                Written::At64(at, each) => memory.load::<usize>(at).saturating_mul(each),
                Written::String(unit) => unit.extent(memory, lent.plain, lent.size / unit.size()),
            };
            memory.copy(lent.pointer, lent.plain, size.min(lent.size));
        }
        Chore::Adopt(mut record) => {
            while record != 0 {
                let [text, to, size, next]: Scanned = memory.load(record);
                if text != 0 {
                    let unit = if size == 1 { Unit::Byte } else { Unit::Wide };
                    memory.copy(to, text, unit.extent(memory, text, UNBOUNDED));
                    memory.free(text);
                }
                record = next;
            }
        }
        Chore::Messages { home, copy, many, received } => {
            if result.cast_signed() >= 0 {
                vectors::report(memory, home, copy, many.map(|most| most.min(count)), received);
            }
        }
    }
    result
}
