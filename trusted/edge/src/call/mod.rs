//! Follows a recipe around a call of uninstrumented code.
//!
//! [`begin`] swaps store pointers for loans and copies, and lists the chores that the callee's
//! return will leave. [`end`] does them. Plain pointers, null among them, pass as they are.

mod chores;
pub mod format;
mod numeral;
mod requests;
mod variadic;
pub(crate) mod vectors;

use ringfort_abi::calls::Loan;

use self::chores::{Chore, Lent, Written};
pub use self::chores::{Node, Pending, end};
use self::format::Family;
use crate::memory::{Memory, UNBOUNDED, WORD, address_of, is_stored};
use crate::recipe::{Action, Factor, Length, NOTES, STEP_BYTES, Step, Unit};
use crate::search;

/// glibc's `MB_LEN_MAX`.
const LONGEST_CHARACTER: usize = 16;

/// Prepares the `arguments` of the function whose name is the C string at `name`.
#[inline]
pub fn begin(
    memory: impl Memory,
    steps: &[[u8; STEP_BYTES]],
    name: usize,
    arguments: &mut [usize],
) -> Pending {
    let mut call = Call::new(memory, name);
    for step in steps {
        let Some(step) = Step::decode(step) else { call.stop("has a damaged summary") };
        // A variadic function may have been given fewer, and a summary may be wrong.
        if step.action == Action::Returns || usize::from(step.argument) < arguments.len() {
            call.take(step, arguments);
        }
    }
    call.pending
}

/// A call that is being prepared.
pub(crate) struct Call<M> {
    memory: M,
    name: usize,
    pub(crate) pending: Pending,
    notes: [Option<Lent>; NOTES as usize],
}

impl<M: Memory> Call<M> {
    #[inline]
    pub(crate) fn new(memory: M, name: usize) -> Self {
        Self { memory, name, pending: Pending::Nothing(memory.mark()), notes: [None; _] }
    }

    #[inline]
    fn take(&mut self, step: Step, arguments: &mut [usize]) {
        let (memory, index) = (self.memory, usize::from(step.argument));
        let noted = || self.notes.get(usize::from(step.other)).copied().flatten();
        match step.action {
            Action::Returns => noted().into_iter().for_each(|lent| self.defer(Chore::Result(lent))),
            Action::Points => {
                let (at, size) = (arguments[index], self.length(step.length, arguments));
                if let (Some(lent), Some(size), 1..) = (noted(), size, at) {
                    self.defer(Chore::Pointers { at, size, lent });
                }
            }
            Action::Print | Action::PrintList => self.format(Family::Print, step, arguments),
            Action::Scan | Action::ScanList => self.format(Family::Scan, step, arguments),
            Action::StringArguments => vectors::string_arguments(memory, &mut arguments[index..]),
            _ if arguments[index] == 0 => {}
            _ if step.indirect => {
                let home = arguments[index];
                let lent = self.buffer(step, memory.load(home), arguments);
                let cell = memory.keep(lent.plain).address();
                self.defer(Chore::Cursor { home, cell, lent });
                arguments[index] = cell;
            }
            _ => arguments[index] = self.buffer(step, arguments[index], arguments).plain,
        }
    }

    /// Lends what `pointer` points to.
    ///
    /// With a negative length it stays a store pointer: the callee refuses the length, or faults.
    #[inline]
    fn buffer(&mut self, step: Step, pointer: usize, arguments: &[usize]) -> Lent {
        let (memory, unit) = (self.memory, step.unit);
        let length = self.length(step.length, arguments);
        let limit = length.unwrap_or(UNBOUNDED);
        let borrow = |size, loan| Lent { pointer, plain: memory.lend(pointer, size, loan), size };
        let just = |plain| Lent { pointer, plain, size: 0 };
        let lent = match (step.action, length) {
            (Action::Strings, _) => just(vectors::strings(memory, pointer)),
            (Action::Options, Some(count)) => just(self.options(pointer, count)),
            (Action::ReadVector, Some(n)) => just(vectors::lend(memory, pointer, n, Loan::Read)),
            (Action::WriteVector, Some(n)) => just(vectors::lend(memory, pointer, n, Loan::Write)),
            (Action::Send, _) => just(self.messages(pointer, None, Loan::Read)),
            (Action::Receive, _) => just(self.messages(pointer, None, Loan::Write)),
            (Action::SendMany, _) => just(self.messages(pointer, Some(limit), Loan::Read)),
            (Action::ReceiveMany, _) => just(self.messages(pointer, Some(limit), Loan::Write)),
            (Action::Ioctl | Action::Fcntl | Action::Prctl | Action::SocketOption, _) => {
                just(self.operand(step, arguments, length))
            }
            _ if !is_stored(pointer) => return just(pointer),
            (Action::Read, Some(size)) => borrow(size, Loan::Read),
            (Action::Write, Some(size)) => borrow(size, Loan::Write),
            (Action::Share, Some(size)) => borrow(size, Loan::Shared),
            (Action::Bits, Some(bits)) => borrow(bits.div_ceil(8 * WORD) * WORD, Loan::Write),
            (Action::FillToResult | Action::FillToLength | Action::FillString, Some(length)) => {
                self.output(step, pointer, length * unit.size(), arguments)
            }
            (Action::ReadString, _) => borrow(unit.extent(memory, pointer, limit), Loan::Read),
            (Action::WriteString, _) => borrow(unit.extent(memory, pointer, limit), Loan::Write),
            (Action::Character, _) => {
                borrow(unit.extent(memory, pointer, limit.min(LONGEST_CHARACTER)), Loan::Read)
            }
            (Action::Integer, _) => numeral::lend(memory, unit, pointer, Some(limit)),
            (Action::Real, _) => numeral::lend(memory, unit, pointer, None),
            _ => just(pointer),
        };
        if let Some(note) = step.note {
            self.notes[usize::from(note)] = Some(lent);
        }
        lent
    }

    /// Lends a buffer of which only a part may be written. No more than that is copied back.
    fn output(&mut self, step: Step, pointer: usize, size: usize, arguments: &[usize]) -> Lent {
        let memory = self.memory;
        if size == 0 || memory.is_contiguous(pointer, size, true) {
            return Lent { pointer, plain: memory.lend(pointer, size, Loan::Write), size };
        }
        let lent = Lent { pointer, plain: memory.scratch(size), size };
        let [first, second] = step.length.factors;
        let each = Length { factors: [Factor::One, second], ..step.length };
        let each = if first == Factor::One { 1 } else { self.length(each, arguments).unwrap_or(0) };
        let cell = |index: u8| arguments.get(usize::from(index)).copied().unwrap_or(0);
        // A callee that fails writes nothing. Where that cannot be told, the old contents go in.
        let (written, old) = match (step.action, first) {
            (Action::FillString, _) => {
                let old = step.unit.extent(memory, pointer, size / step.unit.size());
                (Written::String(step.unit), old)
            }
            (Action::FillToLength, Factor::Behind32(at)) => (Written::At32(cell(at), each), size),
            (Action::FillToLength, Factor::Behind64(at)) => (Written::At64(cell(at), each), size),
            _ => (Written::Result(each), 0),
        };
        memory.copy(lent.plain, pointer, old);
        self.defer(Chore::CopyBack(lent, written));
        lent
    }

    /// `None` if it is negative or absurd.
    #[inline]
    fn length(&self, length: Length, arguments: &[usize]) -> Option<usize> {
        let argument = |index: u8| arguments.get(usize::from(index)).copied().unwrap_or(0);
        let mut product = length.scale as usize;
        for factor in length.factors {
            product = product.checked_mul(match factor {
                Factor::One => continue,
                Factor::Unbounded => return None,
                Factor::Argument(index) => argument(index),
                Factor::Behind32(index) | Factor::Behind64(index) if argument(index) == 0 => 0,
                Factor::Behind32(index) => {
                    usize::try_from(self.memory.load::<u32>(argument(index)).cast_signed()).ok()?
                }
                Factor::Behind64(index) => self.memory.load(argument(index)),
            })?;
        }
        (product < UNBOUNDED / Unit::Wide.size()).then_some(product)
    }

    /// Stops the program, with the callee's name before `problem`.
    #[cold]
    fn stop(&self, problem: &str) -> ! {
        const LONGEST_NAME: usize = 128;
        let mut message = [b' '; 256];
        let name = search::length(self.memory, self.name, LONGEST_NAME);
        self.memory.copy(address_of(&mut message), self.name, name);
        let end = message.len().min(name + 1 + problem.len());
        message[name + 1..end].copy_from_slice(&problem.as_bytes()[..end - name - 1]);
        self.memory.stop(&message[..end])
    }
}
