//! Lends what a format names, among a call's own arguments or in a `va_list`.

use ringfort_abi::calls::Loan;

use super::chores::{Chore, NEXT_SCANNED, Scanned};
use super::format::{Amount, Conversion, Family, Format, Use};
use super::{Call, LONGEST_CHARACTER, vectors};
use crate::memory::{Memory, UNBOUNDED, WORD, address_of, is_stored};
use crate::recipe::{Action, Step};
use crate::va_list::{self, Class};
use crate::wide::Unit;

/// A format that names an argument beyond this one is left for the callee to refuse.
const MOST_ARGUMENTS: usize = 1 << 20;

impl<M: Memory> Call<M> {
    pub(super) fn format(&mut self, family: Family, step: Step, arguments: &mut [usize]) {
        let (index, first) = (usize::from(step.argument), usize::from(step.other));
        let format = arguments[index];
        let rest = arguments.get_mut(first..).unwrap_or_default();
        arguments[index] = match (step.action, rest) {
            _ if format == 0 => 0,
            (Action::PrintList | Action::ScanList, [list, ..]) => {
                self.format_list(family, step.unit, format, list)
            }
            (_, rest) => {
                let format = vectors::string(self.memory, step.unit, format, UNBOUNDED);
                let slot = |index| rest.get_mut(index).map(address_of);
                self.operands(family, step.unit, format, slot)
            }
        };
    }

    /// Returns the format for the callee, and makes `list` a `va_list` of loans.
    pub(crate) fn format_list(
        &mut self,
        family: Family,
        unit: Unit,
        format: usize,
        list: &mut usize,
    ) -> usize {
        let memory = self.memory;
        let format = vectors::string(memory, unit, format, UNBOUNDED);
        let conversions = Format::new(family, unit, |index| unit.at(memory, format, index));
        let (mut count, mut follows_pointers) = (0, false);
        for Conversion { operand, width, precision, .. } in conversions.clone() {
            for amount in [width, precision] {
                if let Amount::Argument(index) = amount {
                    count = count.max(index + 1);
                }
            }
            if let Some((index, usage)) = operand {
                count = count.max(index + 1);
                follows_pointers |= !matches!(usage, Use::Value(_));
            }
        }
        if !follows_pointers || count > MOST_ARGUMENTS {
            *list = va_list::plain(memory, *list);
            return format;
        }

        // The caller may use its list again, so the arguments move to a new one. Each word of the
        // table holds an argument's class, until it holds the argument's new address.
        let table = memory.scratch(count * WORD);
        let entry = |index: usize| table + index * WORD;
        (0..count).for_each(|index| memory.store(entry(index), Class::Word as usize));
        for (index, usage) in conversions.filter_map(|conversion| conversion.operand) {
            if let Use::Value(class) = usage {
                memory.store(entry(index), class as usize);
            }
        }
        let mut mover = va_list::Mover::new(memory, *list, count);
        for index in 0..count {
            let class = Class::ALL[memory.load::<usize>(entry(index))];
            memory.store(entry(index), mover.next(class));
        }
        *list = mover.list();
        self.operands(family, unit, format, |index| Some(memory.load(entry(index))))
    }

    /// Lends the operands of a plain format, given the address of each argument that exists.
    /// Returns the format for the callee.
    fn operands(
        &mut self,
        family: Family,
        unit: Unit,
        format: usize,
        mut slot: impl FnMut(usize) -> Option<usize>,
    ) -> usize {
        let memory = self.memory;
        let conversions = Format::new(family, unit, |index| unit.at(memory, format, index));
        let (mut rewrite, mut last_scanned) = (None, None);
        for conversion in conversions.clone() {
            let Some((index, usage)) = conversion.operand else { continue };
            let Some(at) = slot(index) else { continue };
            let pointer = memory.load(at);
            let plain = match usage {
                Use::Value(_) => continue,
                _ if !is_stored(pointer) => continue,
                Use::Write(size) => memory.lend(pointer, size, Loan::Write),
                Use::ReadString(width) => {
                    let mut limit = |conversion: Conversion| match conversion.precision {
                        Amount::Unstated => UNBOUNDED,
                        Amount::Fixed(limit) => limit,
                        Amount::Argument(index) => slot(index)
                            .and_then(|at| memory.load::<u32>(at).cast_signed().try_into().ok())
                            .unwrap_or(UNBOUNDED),
                    };
                    let mut most = limit(conversion);
                    if conversion.positional {
                        let same = |other: &Conversion| other.operand == conversion.operand;
                        most = conversions.clone().filter(same).map(limit).fold(most, usize::max);
                    }
                    if (unit, width) == (Unit::Wide, Unit::Byte) {
                        most = most.saturating_mul(LONGEST_CHARACTER);
                    }
                    vectors::string(memory, width, pointer, most)
                }
                // Nothing says how large the buffer is. With `m`, libc allocates one that fits.
                Use::WriteString(width, modifier) => {
                    rewrite.get_or_insert_with(|| Rewrite::new(memory, unit, format)).add(modifier);
                    let record = memory.keep::<Scanned>([0, pointer, width.size(), 0]).address();
                    match last_scanned.replace(record) {
                        Some(last) => memory.store(last + NEXT_SCANNED, record),
                        None => self.defer(Chore::Adopt(record)),
                    }
                    record
                }
            };
            memory.store(at, plain);
        }
        rewrite.map_or(format, Rewrite::finish)
    }
}

/// A copy of a format that is gaining `m` modifiers, from left to right.
struct Rewrite<M> {
    memory: M,
    unit: usize,
    format: usize,
    size: usize,
    copy: usize,
    read: usize,
    written: usize,
}

impl<M: Memory> Rewrite<M> {
    fn new(memory: M, unit: Unit, format: usize) -> Self {
        let size = unit.extent(memory, format, UNBOUNDED);
        let copy = memory.scratch(2 * size + size_of::<u32>());
        Self { memory, unit: unit.size(), format, size, copy, read: 0, written: 0 }
    }

    fn copy_to(&mut self, end: usize) {
        self.memory.copy(self.copy + self.written, self.format + self.read, end - self.read);
        self.written += end - self.read;
        self.read = end;
    }

    fn add(&mut self, index: usize) {
        self.copy_to(index * self.unit);
        // Little-endian, so this serves for either width.
        self.memory.store(self.copy + self.written, u32::from(b'm'));
        self.written += self.unit;
    }

    fn finish(mut self) -> usize {
        self.copy_to(self.size);
        self.copy
    }
}
