//! Three things that the library does to the stack, all because of how the SDK handles faults.

use core::arch::{asm, naked_asm};
use core::cell::UnsafeCell;
use core::hint::black_box;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};

use ringfort_base::Page;

/// The page of the stack that the caller is on.
#[expect(clippy::inline_always, reason = "it speaks of the caller's frame")]
#[inline(always)]
pub fn here() -> Page {
    let pointer;
    // SAFETY: it reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    Page::containing(pointer)
}

/// Uses `BYTES` of stack, which is under a page, so that any growth comes now.
#[inline(never)]
pub fn probe<const BYTES: usize>() {
    let mut frame = MaybeUninit::<[u8; BYTES]>::uninit();
    // SAFETY: the first byte of a local.
    unsafe { black_box(&mut frame).as_mut_ptr().cast::<u8>().write_volatile(0) };
}

#[repr(C, align(16))]
struct Spare(UnsafeCell<[u8; 8192]>);

// SAFETY: only the thread that holds the manager runs on it.
unsafe impl Sync for Spare {}

static SPARE: Spare = Spare(UnsafeCell::new([0; _]));

/// Runs `work` on a stack of the library's own. The SDK grows a thread's stack from the first phase
/// of its exception handler, which has 1 KiB.
///
/// # Safety
///
/// The caller holds the manager, and `work` neither calls the host nor comes here again.
pub unsafe fn on_spare<F: FnMut()>(mut work: F) {
    extern "C" fn call<F: FnMut()>(work: &mut F) {
        work();
    }
    // SAFETY: the spare stack is unused and aligned, and `r12` survives the call.
    unsafe {
        asm!(
            "xchg rsp, r12",
            "call {call}",
            "mov rsp, r12",
            call = sym call::<F>,
            inout("r12") SPARE.0.get().add(1) => _,
            in("rdi") &raw mut work,
            clobber_abi("C"),
        );
    }
}

/// The stack pointer of the attempt in progress, or zero.
static RECOVERY: AtomicUsize = AtomicUsize::new(0);
/// The pages on which it may fault.
static OPERANDS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

/// Calls `hook(operand, pages[0], pages[1])`. Returns `None` if it faults on either page.
///
/// When the EPC is full, the only sign is a fault on `EACCEPT` that the kernel passes on. Intel's
/// interface lets a fault handler leave by `longjmp`, and this is one.
///
/// # Safety
///
/// The caller holds the manager. The call is sound, and may be abandoned at such a fault.
pub unsafe fn attempt(hook: *const (), operand: *const (), pages: [Page; 2]) -> Option<u32> {
    OPERANDS.iter().zip(pages).for_each(|(slot, page)| slot.store(page.0, Relaxed));
    // SAFETY: the caller's promise.
    let outcome = unsafe { enter(operand, pages[0].address(), pages[1].address(), hook) };
    u32::try_from(outcome).ok()
}

/// Whether an attempt is in progress on `page`. The caller holds the runtime's lock.
pub fn is_attempting(page: Page) -> bool {
    RECOVERY.load(Relaxed) != 0 && OPERANDS.iter().any(|slot| slot.load(Relaxed) == page.0)
}

#[unsafe(naked)]
unsafe extern "C" fn enter(operand: *const (), page: u64, source: u64, hook: *const ()) -> i64 {
    naked_asm!(
        "push rbx; push rbp; push r12; push r13; push r14; push r15; push rax",
        "mov [rip + {recovery}], rsp",
        "call rcx",
        "mov edi, eax",
        "jmp {leave}",
        recovery = sym RECOVERY,
        leave = sym leave,
    )
}

/// Ends the attempt in progress, with `outcome`: the hook's result, or a negative number.
///
/// # Safety
///
/// This thread is making one, and no frame since has anything to drop.
#[unsafe(naked)]
pub unsafe extern "C" fn leave(outcome: i64) -> ! {
    naked_asm!(
        "mov rsp, [rip + {recovery}]",
        "mov qword ptr [rip + {recovery}], 0",
        "pop rax; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx",
        "mov rax, rdi",
        "ret",
        recovery = sym RECOVERY,
    )
}
