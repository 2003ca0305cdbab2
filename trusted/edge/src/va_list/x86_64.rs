//! Variadic arguments in the System V ABI for x86-64, section 3.5.7.

use super::{Class, advance};
use crate::memory::{Memory, WORD, is_stored};

/// Where the saved integer registers end, and the vector registers after them.
const INTEGERS_END: usize = 6 * WORD;
const VECTORS_END: usize = INTEGERS_END + 8 * 16;

/// Two 32-bit offsets into the saved registers, the next argument on the stack, and the registers.
type List = [usize; 3];

/// As `va_copy`, into scratch memory.
pub fn copy(memory: impl Memory, list: usize) -> usize {
    memory.keep(memory.load::<List>(list)).address()
}

/// The list, in plain memory.
pub fn plain(memory: impl Memory, list: usize) -> usize {
    if is_stored(list) { copy(memory, list) } else { list }
}

/// Copies arguments from a list, which it leaves as it is, to a new one.
pub struct Mover<M> {
    memory: M,
    integer: usize,
    vector: usize,
    stack: usize,
    registers: usize,
    area: usize,
    end: usize,
}

impl<M: Memory> Mover<M> {
    /// With room for `count` arguments.
    pub fn new(memory: M, list: usize, count: usize) -> Self {
        let [offsets, stack, registers] = memory.load::<List>(list);
        let area = memory.scratch(count * Class::LongDouble.size());
        let (integer, vector) = (offsets & 0xffff_ffff, offsets >> 32);
        Self { memory, integer, vector, stack, registers, area, end: area }
    }

    /// Copies one more, and returns its new address.
    pub fn next(&mut self, class: Class) -> usize {
        let from = match class {
            Class::Word if self.integer < INTEGERS_END => {
                self.registers + advance(&mut self.integer, WORD)
            }
            Class::Double if self.vector < VECTORS_END => {
                self.registers + advance(&mut self.vector, 16)
            }
            _ => advance(&mut self.stack, class.size()),
        };
        let to = advance(&mut self.end, class.size());
        self.memory.copy(to, from, class.size());
        to
    }

    /// The new list, whose registers are all used up.
    pub fn list(self) -> usize {
        self.memory.keep::<List>([VECTORS_END << 32 | INTEGERS_END, self.area, 0]).address()
    }
}

/// Exports a variadic function that calls `$twin` with its `$fixed` arguments, five at most, and a
/// `va_list` of the rest. Stable Rust cannot define one.
#[cfg(feature = "hosted")]
macro_rules! variadic {
    (@register 2) => { "rdx" };
    (@register 3) => { "rcx" };
    (@register 4) => { "r8" };
    (@register 5) => { "r9" };
    ($name:ident, $fixed:tt, $twin:ident) => {
        #[unsafe(naked)]
        #[unsafe(export_name = concat!("__ringfort_", stringify!($name)))]
        unsafe extern "C" fn $name() {
            // The frame holds the 176 bytes of registers, then the list.
            core::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, 200",
                ".cfi_adjust_cfa_offset 200",
                "mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx",
                "mov [rsp + 32], r8",
                "mov [rsp + 40], r9",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "movaps [rsp + 48 + 16 * \\n], xmm\\n",
                ".endr",
                "mov dword ptr [rsp + 176], {offset}",
                "mov dword ptr [rsp + 180], 48",
                "lea rax, [rsp + 208]",
                "mov [rsp + 184], rax",
                "mov [rsp + 192], rsp",
                concat!("lea ", variadic!(@register $fixed), ", [rsp + 176]"),
                "call {twin}",
                "add rsp, 200",
                ".cfi_adjust_cfa_offset -200",
                "ret",
                ".cfi_endproc",
                offset = const 8 * $fixed,
                twin = sym $twin,
            )
        }
    };
}
#[cfg(feature = "hosted")]
pub(crate) use variadic;
