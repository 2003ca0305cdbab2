//! The instructions with which an enclave confirms a change to its pages: three leaves of `ENCLU`
//! (Intel SDM volume 3D, "SGX Instruction References").
//!
//! Each takes its leaf in `EAX`, a `SECINFO` in `RBX` and the page in `RCX`. Outside an enclave
//! they fault, which is how they are tested.

use core::arch::asm;

use ringfort_base::Page;

use crate::SecInfo;

const EACCEPT: u32 = 5;
const EMODPE: u32 = 6;
const EACCEPTCOPY: u32 = 7;

/// The processor's reason for not accepting a page. It is never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rejected(pub u32);

impl Rejected {
    /// `SGX_NOT_TRACKED`: some thread may still see the page's old state.
    pub const NOT_TRACKED: Self = Self(11);
    /// `SGX_PAGE_ATTRIBUTES_MISMATCH`: the page is not in the expected state.
    pub const MISMATCH: Self = Self(19);
}

/// `SECINFO` as the processor reads it: 64 bytes, so aligned, and zero after the flags.
#[repr(C, align(64))]
struct Operand([u64; 8]);

/// `EACCEPT`: confirms that `page` is in the state `expected`. If the page is absent the
/// instruction faults, Linux adds the page, and the instruction runs again.
///
/// # Errors
///
/// The page is in another state, and stays in it.
///
/// # Safety
///
/// The caller runs in an enclave, on a stack inside it. If `expected` is `PENDING`, no accepted
/// page is at that address; if it takes a permission away, nothing still relies on that.
pub unsafe fn eaccept(expected: SecInfo, page: Page) -> Result<(), Rejected> {
    // SAFETY: the caller's promise is the leaf's.
    verdict(unsafe { enclu(EACCEPT, expected, page, 0) })
}

/// `EMODPE`: adds the permissions in `more` to those of `page`. It has no result: it faults unless
/// the page is an ordinary, accepted one.
///
/// # Safety
///
/// The caller runs in an enclave, on a stack inside it.
pub unsafe fn emodpe(more: SecInfo, page: Page) {
    // SAFETY: the caller's promise is the leaf's, which changes no memory.
    unsafe { enclu(EMODPE, more, page, 0) };
}

/// `EACCEPTCOPY`: fills the pending `page` from `source`, and accepts it with the type and the
/// permissions in `state`.
///
/// # Errors
///
/// The page is not a pending one, and is unchanged.
///
/// # Safety
///
/// The caller runs in an enclave, on a stack inside it. No accepted page is at the address of
/// `page`, and `source` is a readable page of the enclave.
pub unsafe fn eacceptcopy(state: SecInfo, page: Page, source: Page) -> Result<(), Rejected> {
    // SAFETY: the caller's promise is the leaf's.
    verdict(unsafe { enclu(EACCEPTCOPY, state, page, source.address()) })
}

fn verdict(code: u32) -> Result<(), Rejected> {
    if code == 0 { Ok(()) } else { Err(Rejected(code)) }
}

/// Returns `EAX`.
///
/// # Safety
///
/// That of the leaf.
unsafe fn enclu(leaf: u32, info: SecInfo, page: Page, rdx: u64) -> u32 {
    let operand = Operand([info.bits(), 0, 0, 0, 0, 0, 0, 0]);
    let code;
    // SAFETY: these leaves write only `RAX`, the flags and the page, and the block is a barrier for
    // memory. LLVM keeps `RBX` for itself, so it is borrowed and put back.
    unsafe {
        asm!(
            "xchg rsi, rbx",
            "enclu",
            "xchg rsi, rbx",
            inout("eax") leaf => code,
            in("rsi") operand.0.as_ptr(),
            in("rcx") page.address(),
            in("rdx") rdx,
            options(nostack),
        );
    }
    code
}
