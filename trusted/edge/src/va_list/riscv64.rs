//! Variadic arguments in RISC-V's LP64D. They all use the integer registers, which the callee saves
//! just below those on the stack. So a `va_list` is a pointer to the next one, passed by value.

use super::{Class, advance};
use crate::memory::Memory;

/// As `va_copy`.
pub fn copy(_: impl Memory, list: usize) -> usize {
    list
}

/// The list, in plain memory. It points to the stack, wherever the program keeps it.
pub fn plain(_: impl Memory, list: usize) -> usize {
    list
}

/// Copies arguments from a list, which it leaves as it is, to a new one.
pub struct Mover<M> {
    memory: M,
    next: usize,
    area: usize,
    end: usize,
}

impl<M: Memory> Mover<M> {
    /// With room for `count` arguments.
    pub fn new(memory: M, list: usize, count: usize) -> Self {
        let area = memory.scratch(count * Class::LongDouble.size());
        Self { memory, next: list, area, end: area }
    }

    /// Copies one more, and returns its new address.
    pub fn next(&mut self, class: Class) -> usize {
        let from = advance(&mut self.next, class.size());
        let to = advance(&mut self.end, class.size());
        self.memory.copy(to, from, class.size());
        to
    }

    /// The new list.
    pub fn list(self) -> usize {
        self.area
    }
}

/// Exports a variadic function that calls `$twin` with its `$fixed` arguments, from two to seven,
/// and a `va_list` of the rest. Stable Rust cannot define one.
#[cfg(feature = "hosted")]
macro_rules! variadic {
    ($name:ident, $fixed:tt, $twin:ident) => {
        #[unsafe(naked)]
        #[unsafe(export_name = concat!("__ringfort_", stringify!($name)))]
        unsafe extern "C" fn $name() {
            // The frame holds the return address, and then a2 to a7.
            core::arch::naked_asm!(
                ".cfi_startproc",
                "addi sp, sp, -64",
                ".cfi_def_cfa_offset 64",
                "sd ra, 8(sp)",
                ".cfi_offset ra, -56",
                ".irp n, 2, 3, 4, 5, 6, 7",
                "sd a\\n, 8 * \\n(sp)",
                ".endr",
                concat!("addi a", $fixed, ", sp, 8 * ", $fixed),
                "call {twin}",
                "ld ra, 8(sp)",
                ".cfi_restore ra",
                "addi sp, sp, 64",
                ".cfi_def_cfa_offset 0",
                "ret",
                ".cfi_endproc",
                twin = sym $twin,
            )
        }
    };
}
#[cfg(feature = "hosted")]
pub(crate) use variadic;
