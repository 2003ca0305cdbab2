//! Typed trusted memory. None of it is ever freed, so every reference to it is `'static`.

use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, AtomicUsize};

use super::host::{HOST_PAGE, Host, prefetch_at};

/// A type of which all zeros is a value. Fresh memory can hold it without being touched.
///
/// # Safety
/// All zeros must be a valid value.
pub unsafe trait Zeroed: Sync + 'static {}

// SAFETY: zero is a number.
unsafe impl Zeroed for AtomicU8 {}
// SAFETY: zero is a number.
unsafe impl Zeroed for AtomicU64 {}
// SAFETY: zero is a number.
unsafe impl Zeroed for AtomicUsize {}
// SAFETY: all zeros is the empty link.
unsafe impl<T: Sync> Zeroed for Link<T> {}
// SAFETY: an array is nothing but its elements.
unsafe impl<T: Zeroed, const N: usize> Zeroed for [T; N] {}

/// Defines a structure that is [`Zeroed`] because each of its fields is.
macro_rules! zeroed {
    ($(#[$meta:meta])* $public:vis struct $name:ident $(<$parameter:ident>)? {
        $($(#[$field_meta:meta])* $field_public:vis $field:ident: $type:ty,)*
    }) => {
        $(#[$meta])* $public struct $name $(<$parameter>)? {
            $($(#[$field_meta])* $field_public $field: $type,)*
        }

        #[allow(unsafe_code)]
        // SAFETY: the bounds require it of every field.
        unsafe impl $(<$parameter: Sync + 'static>)? $crate::raw::memory::Zeroed
            for $name $(<$parameter>)?
        where
            $($type: $crate::raw::memory::Zeroed,)*
        {
        }
    };
}
pub(crate) use zeroed;

impl Host {
    /// Moves a value into trusted memory of its own, for ever.
    pub fn keep<T>(self, value: T) -> Option<&'static mut T> {
        let mut place = self.room::<T>(1)?;
        // SAFETY: the memory is ours alone for ever, and `room` made it fit a `T`.
        unsafe {
            place.write(value);
            Some(place.as_mut())
        }
    }

    /// `count` values that start as zeros.
    pub(crate) fn zeros<T: Zeroed>(self, count: usize) -> Option<&'static [T]> {
        let values = NonNull::slice_from_raw_parts(self.room::<T>(count)?, count);
        // SAFETY: the memory is ours for ever and holds zeros, which are values of `T`.
        Some(unsafe { values.as_ref() })
    }

    fn room<T>(self, count: usize) -> Option<NonNull<T>> {
        const { assert!(align_of::<T>() <= HOST_PAGE) };
        self.trusted_raw(size_of::<T>().checked_mul(count)?).map(NonNull::cast)
    }
}

/// Starts to bring a value into the CPU's cache.
#[inline]
pub fn prefetch<T: ?Sized>(value: &T) {
    prefetch_at(ptr::from_ref(value).cast(), size_of_val(value));
}

/// An `Option<&'static T>` that threads can share. It publishes what it points to.
pub struct Link<T: 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T> Link<T> {
    pub const fn empty() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only `set` stores a pointer, and it takes a reference that lasts for ever.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline]
    pub fn set(&self, to: Option<&'static T>) {
        self.0.store(to.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
    }
}
