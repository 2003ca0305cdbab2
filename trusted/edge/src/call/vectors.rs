//! Arrays and structures that hold pointers: `argv`, `struct iovec` and `struct msghdr`.
//!
//! The program's own array is never changed. The callee gets a copy that points to loans.

use ringfort_abi::calls::Loan;

use super::Call;
use super::chores::Chore;
use crate::memory::{Memory, UNBOUNDED, WORD, is_stored};
use crate::wide::Unit;

/// Linux's `UIO_MAXIOV`. The kernel refuses longer vectors without looking at them.
pub const MOST_PARTS: usize = 1024;
/// The size of a `struct iovec`, which is an address and a length.
pub const PART: usize = 2 * WORD;
/// The size of a `struct sockaddr_storage`. The kernel uses no more of a name.
pub const LONGEST_NAME: usize = 128;
/// The size of a `struct mmsghdr`, which is a header and a 32-bit length.
const NUMBERED_HEADER: usize = 8 * WORD;

/// A `struct msghdr`, by word. The name's length and the flags have only 32 bits.
pub type Header = [usize; 7];
pub const NAME: usize = 0;
pub const NAME_LENGTH: usize = 1;
pub const VECTOR: usize = 2;
pub const PARTS: usize = 3;
pub const CONTROL: usize = 4;
pub const CONTROL_LENGTH: usize = 5;
pub const FLAGS: usize = 6;

/// Lends a string to be read.
pub fn string(memory: impl Memory, unit: Unit, text: usize, limit: usize) -> usize {
    if is_stored(text) {
        memory.lend(text, unit.extent(memory, text, limit), Loan::Read)
    } else {
        text
    }
}

/// Lends an array of strings that ends with null.
pub fn strings(memory: impl Memory, array: usize) -> usize {
    let at = |index: usize| memory.load::<usize>(array + index * WORD);
    let count = (0..UNBOUNDED).take_while(|&index| at(index) != 0).count();
    if !is_stored(array) && !(0..count).map(at).any(is_stored) {
        return array;
    }
    let copy = memory.scratch((count + 1) * WORD);
    for index in 0..=count {
        memory.store(copy + index * WORD, string(memory, Unit::Byte, at(index), UNBOUNDED));
    }
    copy
}

/// Lends the arguments of `execl`, or of `execle` with its environment after the null.
pub fn string_arguments(memory: impl Memory, arguments: &mut [usize]) {
    let mut words = arguments.iter_mut();
    for word in words.by_ref().take_while(|word| **word != 0) {
        *word = string(memory, Unit::Byte, *word, UNBOUNDED);
    }
    if let Some(environment) = words.next().filter(|word| **word != 0) {
        *environment = strings(memory, *environment);
    }
}

/// Lends `count` of `struct iovec` with their buffers.
pub fn lend(memory: impl Memory, vector: usize, count: usize, loan: Loan) -> usize {
    if count > MOST_PARTS {
        return vector;
    }
    let copy = memory.scratch(count.max(1) * PART);
    memory.copy(copy, vector, count * PART);
    for part in (copy..copy + count * PART).step_by(PART) {
        let [base, length] = memory.load::<[usize; 2]>(part);
        if length < UNBOUNDED {
            memory.store(part, memory.lend(base, length, loan));
        }
    }
    copy
}

/// Lends the name and the control data of a header.
pub fn lend_envelope(memory: impl Memory, header: &mut Header, loan: Loan) {
    let name = (header[NAME_LENGTH] & 0xffff_ffff).min(LONGEST_NAME);
    header[NAME] = memory.lend(header[NAME], name, loan);
    if i32::try_from(header[CONTROL_LENGTH]).is_ok() {
        header[CONTROL] = memory.lend(header[CONTROL], header[CONTROL_LENGTH], loan);
    }
}

/// Copies back what the kernel wrote in one `struct msghdr`, or in `many` of `struct mmsghdr`.
pub fn report(memory: impl Memory, home: usize, copy: usize, many: Option<usize>, received: bool) {
    for header in (0..many.unwrap_or(1)).map(|index| index * NUMBERED_HEADER) {
        let field = |word: usize, size| {
            memory.copy(home + header + word * WORD, copy + header + word * WORD, size);
        };
        if received {
            field(NAME_LENGTH, size_of::<u32>());
            field(CONTROL_LENGTH, WORD);
            field(FLAGS, size_of::<u32>());
        }
        if many.is_some() {
            field(FLAGS + 1, size_of::<u32>());
        }
    }
}

impl<M: Memory> Call<M> {
    /// Lends one `struct msghdr`, or `many` of `struct mmsghdr`.
    pub(super) fn messages(&mut self, home: usize, many: Option<usize>, loan: Loan) -> usize {
        let memory = self.memory;
        let many = many.map(|count| count.min(MOST_PARTS));
        let size = many.map_or(size_of::<Header>(), |count| count * NUMBERED_HEADER);
        let copy = memory.scratch(size.max(1));
        memory.copy(copy, home, size);
        for at in (copy..copy + size).step_by(NUMBERED_HEADER) {
            let mut header: Header = memory.load(at);
            lend_envelope(memory, &mut header, loan);
            if header[VECTOR] != 0 {
                header[VECTOR] = lend(memory, header[VECTOR], header[PARTS], loan);
            }
            memory.store(at, header);
        }
        self.defer(Chore::Messages { home, copy, many, received: loan == Loan::Write });
        copy
    }

    /// Lends `getopt`'s array. The strings cannot be lent, as it keeps its place in them.
    pub(super) fn options(&self, array: usize, count: usize) -> usize {
        let plain = self.memory.lend(array, count * WORD, Loan::Write);
        if (0..count).any(|index| is_stored(self.memory.load(plain + index * WORD))) {
            self.stop("keeps pointers to its arguments, so they cannot be in a store");
        }
        plain
    }
}
