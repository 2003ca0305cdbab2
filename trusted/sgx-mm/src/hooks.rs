//! All that the library asks of the enclave's runtime, and its only uses of the pages themselves.
//!
//! These functions are sound because the pager decides what they are given: a page is accepted as
//! new only if it is not committed, and is read or wiped only if it is.

use core::arch::asm;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr;

use ringfort_base::{PAGE_SIZE, Page, PageRange};
use ringfort_sgx::SecInfo;

use crate::abi::{self, FaultInfo};
use crate::stack;

/// `sgx_mm_mutex`.
pub type Mutex = c_void;

/// `sec_info_t`, aligned as the processor wants it.
#[repr(C, align(64))]
struct Operand([u64; 8]);

#[repr(C, align(4096))]
struct Words([u64; 512]);

static ZEROES: Words = Words([0; 512]);

/// Linux can fail a fault that races with another on the same page, so one fault proves nothing.
const ATTEMPTS: usize = 3;

unsafe extern "C" {
    fn do_eaccept(info: *const Operand, page: u64) -> c_int;
    fn do_emodpe(info: *const Operand, page: u64) -> c_int;
    fn do_eacceptcopy(info: *const Operand, page: u64, source: u64) -> c_int;
    fn sgx_mm_alloc_ocall(address: u64, length: u64, page_type: u32, flags: u32) -> c_int;
    fn sgx_mm_modify_ocall(address: u64, length: u64, from: u32, to: u32) -> c_int;
    safe fn sgx_mm_is_within_enclave(address: u64, length: u64) -> bool;
    pub safe fn sgx_mm_register_pfhandler(
        handler: unsafe extern "C" fn(*const FaultInfo) -> c_int,
    ) -> bool;
    pub safe fn sgx_mm_mutex_create() -> *mut Mutex;
    pub fn sgx_mm_mutex_lock(mutex: *mut Mutex) -> c_int;
    pub fn sgx_mm_mutex_unlock(mutex: *mut Mutex) -> c_int;
    pub safe fn abort() -> !;
}

/// Why a page was not accepted.
pub enum Failure {
    /// The instruction kept faulting: the page is absent, and the kernel will not add it.
    Fault,
    /// The page is in another state.
    Mismatch,
}

fn operand(info: SecInfo) -> Operand {
    Operand([info.bits(), 0, 0, 0, 0, 0, 0, 0])
}

fn run(hook: *const (), info: SecInfo, pages: [Page; 2]) -> Result<(), Failure> {
    let operand = operand(info);
    // SAFETY: each hook takes these arguments, or the first two, and is one instruction that
    // changes nothing if it faults.
    let attempt = |_| unsafe { stack::attempt(hook, (&raw const operand).cast(), pages) };
    match (0..ATTEMPTS).find_map(attempt) {
        Some(0) => Ok(()),
        Some(_) => Err(Failure::Mismatch),
        None => Err(Failure::Fault),
    }
}

pub fn accept(expected: SecInfo, page: Page) -> Result<(), Failure> {
    run(do_eaccept as *const (), expected, [page, page])
}

pub fn accept_copy(state: SecInfo, page: Page, source: Page) -> Result<(), Failure> {
    run(do_eacceptcopy as *const (), state, [page, source])
}

/// Whether `page` is an ordinary, accepted one. `EMODPE` faults on any other, and has no result.
pub fn is_ordinary(page: Page) -> bool {
    !matches!(run(do_emodpe as *const (), SecInfo::empty(), [page, page]), Err(Failure::Fault))
}

pub fn extend(perm: SecInfo, page: Page) {
    // SAFETY: the instruction changes no memory.
    unsafe { do_emodpe(&operand(perm), page.address()) };
}

/// Returns whether the host says that it succeeded.
pub fn alloc_ocall(range: PageRange, flags: u32) -> bool {
    // SAFETY: the host can do as much unasked.
    unsafe {
        sgx_mm_alloc_ocall(range.start().address(), range.len().bytes(), abi::REG, flags) == 0
    }
}

/// Returns whether the host says that it succeeded.
pub fn modify_ocall(range: PageRange, from: u32, to: u32) -> bool {
    // SAFETY: the host can do as much unasked.
    unsafe { sgx_mm_modify_ocall(range.start().address(), range.len().bytes(), from, to) == 0 }
}

pub fn is_within(range: PageRange) -> bool {
    sgx_mm_is_within_enclave(range.start().address(), range.len().bytes())
}

pub fn pointer<T>(page: Page) -> *mut T {
    ptr::with_exposed_provenance_mut(size(page.address()))
}

#[expect(clippy::cast_possible_truncation, reason = "SGX is 64-bit")]
pub const fn size(bytes: u64) -> usize {
    bytes as usize
}

pub fn wipe(range: PageRange) {
    // SAFETY: the pages are committed and writable, and nobody's.
    unsafe { pointer::<u8>(range.start()).write_bytes(0, size(range.len().bytes())) }
}

pub fn is_zero(page: Page) -> bool {
    let words = pointer::<u64>(page);
    // SAFETY: the page is committed and readable. Other threads may be writing to it.
    (0..size(PAGE_SIZE / 8)).all(|index| unsafe { words.add(index).read_volatile() } == 0)
}

/// Reads from `page`, so that any fault on it comes now. The lock must not be held.
pub fn touch(page: Page) {
    // SAFETY: the program says that the page is readable, and gets the fault if it is not.
    unsafe { pointer::<u8>(page).read_volatile() };
}

/// A page of the library's own, which holds zeroes.
pub fn zero_page() -> Page {
    Page::containing((&raw const ZEROES).expose_provenance() as u64)
}

/// The text of `ringfort_mm_policy`, which is empty if the enclave does not define it.
pub fn policy() -> &'static [u8] {
    let text: *const c_char;
    // SAFETY: this loads the address of a weak symbol, which stable Rust cannot declare.
    unsafe {
        asm!(
            ".weak ringfort_mm_policy",
            ".hidden ringfort_mm_policy",
            "mov {}, qword ptr [rip + ringfort_mm_policy@GOTPCREL]",
            out(reg) text,
            options(nostack, readonly, preserves_flags),
        );
    }
    // SAFETY: the header declares it as a constant string.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}
