//! The real instructions, for a runtime that has none of its own to make the `do_*` hooks from.
//!
//! Each is as safe as the leaf that it runs, and `info` points to the flags of a `SECINFO`.

use ringfort_base::Page;
use ringfort_sgx::SecInfo;
use ringfort_sgx::enclu::{self, Rejected};

fn code(verdict: Result<(), Rejected>) -> u32 {
    verdict.map_or_else(|Rejected(code)| code, |()| 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_mm_eaccept(info: &u64, page: u64) -> u32 {
    // SAFETY: the caller's promise is the leaf's.
    code(unsafe { enclu::eaccept(SecInfo::from_bits_retain(*info), Page::containing(page)) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_mm_eacceptcopy(info: &u64, page: u64, source: u64) -> u32 {
    let [page, source] = [page, source].map(Page::containing);
    // SAFETY: the caller's promise is the leaf's.
    code(unsafe { enclu::eacceptcopy(SecInfo::from_bits_retain(*info), page, source) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_mm_emodpe(info: &u64, page: u64) -> u32 {
    // SAFETY: the caller's promise is the leaf's.
    unsafe { enclu::emodpe(SecInfo::from_bits_retain(*info), Page::containing(page)) };
    0
}
