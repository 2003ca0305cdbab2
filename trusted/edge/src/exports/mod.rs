//! The functions that instrumented code calls. Each is exported as `__ringfort_` and its name.
//!
//! A replacement has the signature and the contract of the function that it replaces, with `usize`
//! for a pointer that may be a store's. It takes plain pointers too.

use core::ffi::{c_int, c_void};
use core::{ptr, slice};

use ringfort_abi::calls::{self, Loan};

use crate::call::{self, Pending};
use crate::memory::{Kept, Memory, Piece};
use crate::sort;

/// Defines exported functions. The first name in brackets is bound to the program's [`Memory`].
macro_rules! export {
    ($(fn $name:ident($memory:pat_param $(, $argument:ident: $type:ty)* $(,)?) $(-> $result:ty)?
        $body:block)*) => {$(
        #[unsafe(export_name = concat!("__ringfort_", stringify!($name)))]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            let $memory = $crate::exports::Runtime(());
            $body
        }
    )*};
}

#[cfg(feature = "hosted")]
mod checked;
#[cfg(feature = "hosted")]
mod descriptors;
#[cfg(feature = "hosted")]
mod heap;
#[cfg(feature = "hosted")]
mod libc;
#[cfg(feature = "hosted")]
mod network;
#[cfg(feature = "hosted")]
mod stdio;
mod strings;
#[cfg(feature = "hosted")]
mod text;

/// The real runtime. Only `export!` makes one, for a caller that keeps the function's contract.
#[derive(Clone, Copy)]
struct Runtime(());

// SAFETY: see the type. Each method is the runtime's call of that name.
unsafe impl Memory for Runtime {
    #[inline]
    fn piece(self, address: usize, slot: usize) -> Option<Piece> {
        let mut length = 0;
        let at = calls::__ringfort_piece(address, false, slot, &mut length).expose_provenance();
        (at != 0).then_some(Piece { at, length })
    }

    #[inline]
    fn extent(self, address: usize, size: usize) -> Option<usize> {
        Some(calls::__ringfort_extent(address, size, false).expose_provenance())
            .filter(|&at| at != 0)
    }

    #[inline]
    fn is_contiguous(self, address: usize, size: usize, write: bool) -> bool {
        !calls::__ringfort_span(address, size, write).is_null()
    }

    #[inline]
    fn transfer(self, to: usize, from: usize, size: usize) {
        // SAFETY: `self` vouches for the addresses.
        unsafe { calls::__ringfort_memmove(to, from, size) };
    }

    #[inline]
    fn fill(self, to: usize, byte: u8, size: usize) {
        // SAFETY: `self` vouches for the address.
        unsafe { calls::__ringfort_memset(to, byte.into(), size) };
    }

    #[inline]
    fn mark(self) -> usize {
        calls::__ringfort_mark()
    }

    #[inline]
    fn unwind(self, mark: usize) {
        // SAFETY: the mark was taken in this call, so only its own debts are above it.
        unsafe { calls::__ringfort_unwind(mark) }
    }

    #[inline]
    fn borrow(self, address: usize, size: usize, loan: Loan) -> usize {
        // SAFETY: `self` vouches for the address.
        unsafe { calls::__ringfort_lend(address, size, loan) }.expose_provenance()
    }

    #[inline]
    fn scratch(self, size: usize) -> usize {
        match calls::__ringfort_scratch(size).expose_provenance() {
            0 => self.stop(b"out of trusted memory for the arguments of a library call"),
            at => at,
        }
    }

    fn local(self, store: usize, size: usize) -> usize {
        // SAFETY: the number is from a valid store pointer, and with no key nothing is replaced.
        unsafe { calls::__ringfort_local(store, size, 64, 0, self.mark()) }
    }

    fn free(self, block: usize) {
        // SAFETY: `self` vouches for the block.
        unsafe { calls::__ringfort_free(block) }
    }

    fn stop(self, message: &[u8]) -> ! {
        // SAFETY: the address and the length are a slice's.
        unsafe { calls::__ringfort_stop(message.as_ptr(), message.len()) }
    }
}

type Comparator = unsafe extern "C" fn(usize, usize) -> c_int;
type ComparatorWith = unsafe extern "C" fn(usize, usize, usize) -> c_int;

export! {
    fn call_begin(memory, recipe: *const u8, name: usize, words: *mut usize, count: usize)
        -> *mut c_void
    {
        // SAFETY: a recipe is a count and that many steps, and the pass gives `count` words.
        let (steps, arguments) = unsafe {
            let steps = slice::from_raw_parts(recipe.add(1).cast(), recipe.read().into());
            (steps, slice::from_raw_parts_mut(words, count))
        };
        ptr::with_exposed_provenance_mut(match call::begin(memory, steps, name, arguments) {
            Pending::Nothing(mark) => mark << 1 | 1,
            Pending::Chores(node) => node.address(),
        })
    }

    fn call_end(memory, token: *mut c_void, result: usize) -> usize {
        let pending = match token.expose_provenance() {
            odd if odd & 1 == 1 => Pending::Nothing(odd >> 1),
            // SAFETY: `call_begin` made the token, and its debts are still open.
            even => Pending::Chores(unsafe { Kept::at(even) }),
        };
        call::end(memory, pending, result)
    }

    fn qsort(memory, base: usize, count: usize, size: usize, compare: Comparator) {
        // SAFETY: the comparator is the program's, and gets elements of its array.
        sort::sort(memory, base, count, size, |left, right| unsafe { compare(left, right) });
    }

    fn qsort_r(memory, base: usize, count: usize, size: usize, by: ComparatorWith, with: usize) {
        // SAFETY: as for `qsort`.
        sort::sort(memory, base, count, size, |left, right| unsafe { by(left, right, with) });
    }
}
