//! The program's memory, plain and stored, as the rest of the crate sees it.

use core::ffi::{c_char, c_int, c_void};
use core::marker::PhantomData;
use core::ptr;

use ringfort_abi::calls::Loan;
use ringfort_abi::pointer;

/// A limit that no object reaches.
pub const UNBOUNDED: usize = usize::MAX / 4;

/// The size of a pointer, and of each argument of a call.
pub const WORD: usize = size_of::<usize>();

/// Whether `address` is a store pointer.
#[inline]
pub const fn is_stored(address: usize) -> bool {
    pointer::split(address).is_some()
}

/// Bytes at a plain address. They may run past the end of the object that is being read.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// The first byte.
    pub at: usize,
    /// How many there are.
    pub length: usize,
}

/// The runtime's calls, each as `ringfort_abi::calls` describes it, and access built on them.
///
/// # Safety
///
/// A value of the type stands for the promise that a C caller makes: that its arguments are valid
/// for the function called. So the type must not be constructible in safe code. Its methods
/// must behave as the runtime's do.
pub unsafe trait Memory: Copy {
    /// `__ringfort_piece`, for reading. `None` in a direct store.
    fn piece(self, address: usize, slot: usize) -> Option<Piece>;
    /// `__ringfort_extent`, for reading.
    fn extent(self, address: usize, size: usize) -> Option<usize>;
    /// Whether `__ringfort_span` finds the bytes usable in place.
    fn is_contiguous(self, address: usize, size: usize, write: bool) -> bool;
    /// `__ringfort_memmove`.
    fn transfer(self, to: usize, from: usize, size: usize);
    /// `__ringfort_memset`.
    fn fill(self, to: usize, byte: u8, size: usize);
    /// `__ringfort_mark`.
    fn mark(self) -> usize;
    /// `__ringfort_unwind`.
    fn unwind(self, mark: usize);
    /// `__ringfort_lend`.
    fn borrow(self, address: usize, size: usize, loan: Loan) -> usize;
    /// `__ringfort_scratch`, but it stops the program if there is no memory.
    fn scratch(self, size: usize) -> usize;
    /// `__ringfort_local`.
    fn local(self, store: usize, size: usize) -> usize;
    /// `__ringfort_free`.
    fn free(self, block: usize);
    /// `__ringfort_stop`.
    fn stop(self, message: &[u8]) -> !;

    /// A plain address for the bytes, which is a debt if they are in a store.
    #[inline]
    fn lend(self, address: usize, size: usize, loan: Loan) -> usize {
        match (is_stored(address), size) {
            (false, _) => address,
            // The address may be just past an allocation. It must still not become null.
            (true, 0) => self.scratch(1),
            (true, _) => self.borrow(address, size, loan),
        }
    }

    /// Runs `work`, and settles the debts that it ran up.
    #[inline]
    fn settled<T>(self, work: impl FnOnce() -> T) -> T {
        let mark = self.mark();
        let result = work();
        self.unwind(mark);
        result
    }

    /// As `memmove`. Between plain addresses it leaves the runtime, and so all pieces, alone.
    #[inline]
    fn copy(self, to: usize, from: usize, size: usize) {
        if size == 0 {
        } else if is_stored(to) || is_stored(from) {
            self.transfer(to, from, size);
        } else {
            // SAFETY: both are plain, and `self` vouches for them.
            unsafe { ptr::copy(raw::<u8>(from), raw(to), size) }
        }
    }

    /// The value at any address, aligned or not.
    #[inline]
    fn load<T: Bits>(self, address: usize) -> T {
        let mut value = T::default();
        if is_stored(address) {
            self.transfer(address_of(&mut value), address, size_of::<T>());
            return value;
        }
        // SAFETY: the address is plain, `self` vouches for it, and any bytes are a `T`.
        unsafe { raw::<T>(address).read_unaligned() }
    }

    /// Writes a value at any address, aligned or not.
    #[inline]
    fn store<T: Bits>(self, address: usize, mut value: T) {
        self.copy(address, address_of(&mut value), size_of::<T>());
    }

    /// Moves a value into scratch memory.
    #[inline]
    fn keep<T: Copy>(self, value: T) -> Kept<T> {
        const { assert!(align_of::<T>() <= 64) };
        let at = self.scratch(size_of::<T>());
        // SAFETY: the scratch memory is new, large enough and aligned to 64.
        unsafe { raw::<T>(at).write(value) };
        Kept(at, PhantomData)
    }

    /// The value that was kept, whose debt must not have been settled.
    #[inline]
    fn kept<T: Copy>(self, kept: Kept<T>) -> T {
        // SAFETY: `keep` wrote a `T` there.
        unsafe { raw::<T>(kept.0).read() }
    }

    /// The offset and value of the first byte that is wanted. It reads no further than that.
    #[inline]
    fn first_where(self, piece: Piece, mut wanted: impl FnMut(u8) -> bool) -> Option<(usize, u8)> {
        // SAFETY: a piece is plain, and readable up to what is looked for.
        let byte = |offset| unsafe { raw::<u8>(piece.at.wrapping_add(offset)).read() };
        (0..piece.length).map(|offset| (offset, byte(offset))).find(|&(_, byte)| wanted(byte))
    }

    /// The offset of the first `byte`. Like `memchr`, it reads no further than that.
    #[inline]
    fn first(self, piece: Piece, byte: u8) -> Option<usize> {
        if cfg!(feature = "hosted") {
            // SAFETY: a piece is readable up to what is looked for.
            let found = unsafe { memchr(raw(piece.at), byte.into(), piece.length) };
            (!found.is_null()).then(|| found.addr() - piece.at)
        } else {
            (0..piece.length).find(|offset| self.load::<u8>(piece.at + offset) == byte)
        }
    }

    /// The offset of the last `byte` in a piece that is all within its object.
    #[inline]
    fn last(self, piece: Piece, byte: u8) -> Option<usize> {
        if cfg!(feature = "hosted") {
            // SAFETY: the whole piece is readable.
            let found = unsafe { memrchr(raw(piece.at), byte.into(), piece.length) };
            (!found.is_null()).then(|| found.addr() - piece.at)
        } else {
            (0..piece.length).rfind(|offset| self.load::<u8>(piece.at + offset) == byte)
        }
    }

    /// The offset of the first `needle` in `haystack`. Both are all within their objects.
    fn find(self, haystack: Piece, needle: Piece) -> Option<usize> {
        if cfg!(feature = "hosted") {
            // SAFETY: both pieces are readable.
            let found =
                unsafe { memmem(raw(haystack.at), haystack.length, raw(needle.at), needle.length) };
            (!found.is_null()).then(|| found.addr() - haystack.at)
        } else {
            (0..=haystack.length.checked_sub(needle.length)?).find(|offset| {
                self.compare(Order::Bytes, haystack.at + offset, needle.at, needle.length) == 0
            })
        }
    }

    /// Compares up to `length` bytes at two plain addresses.
    #[inline]
    fn compare(self, order: Order, left: usize, right: usize, length: usize) -> c_int {
        match order {
            // SAFETY: both are readable for `length` bytes.
            Order::Bytes => unsafe { memcmp(raw(left), raw(right), length) },
            #[cfg(feature = "hosted")]
            // SAFETY: both are readable for `length` bytes, or up to a terminator.
            Order::Text => unsafe { strncmp(raw(left), raw(right), length) },
            #[cfg(not(feature = "hosted"))]
            Order::Text => (0..length)
                .map(|offset| (self.load::<u8>(left + offset), self.load::<u8>(right + offset)))
                .find(|&(left, right)| left != right || left == 0)
                .map_or(0, |(left, right)| c_int::from(left) - c_int::from(right)),
            #[cfg(feature = "hosted")]
            // SAFETY: as for `strncmp`.
            Order::Folded => unsafe { strncasecmp(raw(left), raw(right), length) },
        }
    }
}

/// How bytes are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// As by `memcmp`.
    Bytes,
    /// As by `strncmp`.
    Text,
    /// As by `strncasecmp`.
    #[cfg(feature = "hosted")]
    Folded,
}

/// A type without padding, of which any bytes are a value.
///
/// # Safety
///
/// That must be so.
pub unsafe trait Bits: Copy + Default {}
// SAFETY: an integer.
unsafe impl Bits for u8 {}
// SAFETY: an integer.
unsafe impl Bits for u32 {}
// SAFETY: an integer.
unsafe impl Bits for usize {}
// SAFETY: arrays have no padding.
unsafe impl<const N: usize> Bits for [usize; N] where Self: Default {}

/// A value in scratch memory, whose address is even.
#[derive(Clone, Copy)]
pub struct Kept<T>(usize, PhantomData<T>);

impl<T> Kept<T> {
    /// Where it is.
    pub const fn address(self) -> usize {
        self.0
    }

    /// The reverse of [`Self::address`].
    ///
    /// # Safety
    ///
    /// The address must have come from there.
    pub const unsafe fn at(address: usize) -> Self {
        Self(address, PhantomData)
    }
}

/// The address of one of our own variables, for [`Memory`] or C to use.
#[inline]
pub fn address_of<T>(value: &mut T) -> usize {
    ptr::from_mut(value).expose_provenance()
}

#[inline]
fn raw<T>(address: usize) -> *mut T {
    ptr::with_exposed_provenance_mut(address)
}

// Without a C library, only `memcmp` is ever called.
unsafe extern "C" {
    fn memcmp(left: *const c_void, right: *const c_void, length: usize) -> c_int;
    fn memchr(bytes: *const c_void, byte: c_int, length: usize) -> *const c_char;
    fn memrchr(bytes: *const c_void, byte: c_int, length: usize) -> *const c_char;
    fn memmem(bytes: *const c_void, length: usize, part: *const c_void, n: usize) -> *const c_char;
    #[cfg(feature = "hosted")]
    fn strncmp(left: *const c_char, right: *const c_char, length: usize) -> c_int;
    #[cfg(feature = "hosted")]
    fn strncasecmp(left: *const c_char, right: *const c_char, length: usize) -> c_int;
}
