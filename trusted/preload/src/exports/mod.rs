//! The library's symbols. Each behaves as its page in the manual of Linux or glibc says.
//!
//! Pointers cross as numbers, which the C calling convention passes alike. Only the build with the
//! feature `standalone` gives the functions their C names.

#![expect(unsafe_code, reason = "the C interface")]

/// Defines functions of the library. The caller of each keeps the contract of its namesake.
macro_rules! export {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[doc = concat!("`", stringify!($name), "`.\n\n# Safety\n\nAs in C.")]
        #[cfg_attr(feature = "standalone", unsafe(no_mangle))]
        pub unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? $body
    )*};
}

pub mod malloc;
pub mod memory;
pub mod process;
