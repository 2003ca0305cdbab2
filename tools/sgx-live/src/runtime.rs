//! The hooks of `sgx_mm_primitives.h` and `sgx_mm_rt_abstraction.h`, and the delivery of faults.
//!
//! A handler may leave by `longjmp`, so no frame that calls one has anything to drop.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::{mem, process, ptr};

use ringfort_base::{PAGE_SIZE, Page, PageRange, Pages, Perm};

use crate::host::{self, Call, Plan, Request};
use crate::machine::{FETCH, Fault, Leaf, WRITE};
use crate::memory;
use crate::world::{self, violation};

const COMMIT_NOW: i32 = 2;
const CONTINUE_EXECUTION: i32 = -1;

thread_local! {
    static IN_FIRST_PHASE: Cell<bool> = const { Cell::new(false) };
}

/// Has this thread take its faults, nested ones too, on a stack outside the enclave.
pub fn attach_thread() {
    let stack = memory::map(Pages(256), Perm::RW);
    let (ss_sp, ss_size) = (memory::pointer(stack.start()), stack.len().bytes() as usize);
    // SAFETY: the stack is never unmapped, and the handler has the signature that the flags say.
    unsafe {
        libc::sigaltstack(&libc::stack_t { ss_sp, ss_flags: 0, ss_size }, ptr::null_mut());
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = (on_signal as *const ()).addr();
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER;
        libc::sigaction(libc::SIGSEGV, &raw const action, ptr::null_mut());
    }
}

extern "C" fn on_signal(_: i32, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    // SAFETY: the signal is `SIGSEGV`, which has an address.
    let page = Page::containing(unsafe { info.si_addr() }.addr() as u64);
    let register = |number: i32| context.uc_mcontext.gregs[number as usize] as u64;
    let kind = register(libc::REG_ERR) as u32 & (WRITE | FETCH);
    let outcome = world::with(|machine, _| {
        if !machine.memory.span().contains(page) {
            violation("a fault outside the enclave");
        }
        machine.access(page, kind)
    });
    if let Err(fault) = outcome {
        deliver(fault, register(libc::REG_RSP));
    }
}

/// Enters the enclave with a fault, and returns the library's answer.
pub fn offer(fault: Fault) -> i32 {
    let library = world::with(|_, script| {
        script.handler_calls += 1;
        script.handlers.library
    });
    library.map_or(0, |handler| handler(&fault))
}

/// Returns if the instruction should be tried again.
fn deliver(fault: Fault, stack: u64) {
    let first_phase = world::with(|_, script| script.handlers.first_phase);
    let outer = IN_FIRST_PHASE.replace(true);
    let handled = first_phase.is_some_and(|handler| handler(stack));
    IN_FIRST_PHASE.set(outer);
    if !handled && offer(fault) != CONTINUE_EXECUTION {
        if let Some(handler) = world::with(|_, script| script.handlers.last_resort) {
            handler(&fault);
        }
        process::abort();
    }
}

#[unsafe(no_mangle)]
extern "C" fn sgx_mm_register_pfhandler(handler: extern "C" fn(&Fault) -> i32) -> bool {
    world::with(|_, script| script.handlers.library.replace(handler).is_none())
}

#[unsafe(no_mangle)]
extern "C" fn sgx_mm_is_within_enclave(address: u64, length: u64) -> bool {
    let span = world::with(|machine, _| machine.memory.span());
    let fits = |end| end <= span.end().address();
    address >= span.start().address() && address.checked_add(length).is_some_and(fits)
}

fn instruction(leaf: Leaf, info: &[u64; 8], address: u64) -> i32 {
    let aligned =
        ptr::from_ref(info).addr().is_multiple_of(64) && address.is_multiple_of(PAGE_SIZE);
    if !aligned || info[1..] != [0; 7] {
        violation("an instruction's operands are malformed");
    }
    let (action, false_faults, returns_errors) = world::with(|_, script| {
        let number = script.instructions;
        script.instructions += 1;
        let action = script.before_instruction.take_if(|(_, at)| *at == number);
        let faults = script.false_faults.as_mut().filter(|(left, at)| *left > 0 && *at <= number);
        (action, faults.map(|(left, _)| *left -= 1), script.returns_errors)
    });
    if let Some((action, _)) = action {
        action();
    }
    let stack = (&raw const false_faults).addr() as u64;
    if false_faults.is_some() {
        deliver(Fault::new(address, 0), stack);
    }
    loop {
        match world::with(|machine, _| machine.execute(leaf, info[0], Page::containing(address))) {
            Ok(code) if code == 0 || returns_errors => return code,
            Ok(_) => process::abort(),
            Err(fault) => deliver(fault, stack),
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn do_eaccept(info: &[u64; 8], page: u64) -> i32 {
    instruction(Leaf::Accept, info, page)
}

#[unsafe(no_mangle)]
extern "C" fn do_eacceptcopy(info: &[u64; 8], page: u64, source: u64) -> i32 {
    instruction(Leaf::AcceptCopy(Page::containing(source)), info, page)
}

/// The instruction leaves its own number in `EAX`.
#[unsafe(no_mangle)]
extern "C" fn do_emodpe(info: &[u64; 8], page: u64) -> i32 {
    instruction(Leaf::Extend, info, page);
    6
}

fn pages(address: u64, length: u64) -> PageRange {
    PageRange::at(Page::containing(address), Pages::holding(length))
}

/// The function of this name in the SDK's host library, which only maps the range.
#[unsafe(no_mangle)]
extern "C" fn enclave_alloc(address: u64, length: u64, _: i32, flags: i32, _: *mut u32) -> u32 {
    world::with(|machine, script| {
        machine.map(pages(address, length), Perm::RW);
        script.exposed = (flags & COMMIT_NOW != 0).then_some(pages(address, length));
        script.exposed.inspect(|&range| machine.expose(range));
    });
    0
}

/// Returns whether the call succeeded.
fn perform(Call { range, request }: Call) -> bool {
    type Allocator = extern "C" fn(u64, u64, i32, i32, *mut u32) -> u32;
    if range.is_empty() || !world::with(|machine, _| machine.memory.span().covers(range)) {
        return false;
    }
    match request {
        Request::Modify { from, to, tracks } => {
            world::with(|machine, _| host::modify(machine, range, [from, to], tracks))
        }
        Request::Alloc { page_type, flags } => {
            // SAFETY: the name is that of the function above, or of a hook that stands before it.
            let allocate = world::with(|_, _| unsafe {
                let found = libc::dlsym(libc::RTLD_DEFAULT, c"enclave_alloc".as_ptr());
                mem::transmute::<*mut c_void, Allocator>(found)
            });
            let (address, length) = (range.start().address(), range.len().bytes());
            let code = allocate(address, length, page_type, flags, ptr::null_mut());
            world::with(|machine, script| {
                script.exposed.take().map(|range| machine.add_touched(range))
            });
            code == 0
        }
    }
}

fn ocall(range: PageRange, request: Request) -> i32 {
    if IN_FIRST_PHASE.get() {
        violation("an ocall from the first phase of the exception handler");
    }
    let (action, Plan { now, afterwards, claim }) = world::with(|_, script| {
        let action = script.during_call.take_if(|(_, at)| *at == script.host.calls);
        (action, script.host.plan(Call { range, request }))
    });
    if let Some((action, _)) = action {
        action();
    }
    let succeeded = now.is_some_and(perform);
    afterwards.map(perform);
    if claim.unwrap_or(succeeded) { 0 } else { libc::EFAULT }
}

#[unsafe(no_mangle)]
extern "C" fn sgx_mm_alloc_ocall(address: u64, length: u64, page_type: i32, flags: i32) -> i32 {
    ocall(pages(address, length), Request::Alloc { page_type, flags })
}

#[unsafe(no_mangle)]
extern "C" fn sgx_mm_modify_ocall(address: u64, length: u64, from: i32, to: i32) -> i32 {
    ocall(pages(address, length), Request::Modify { from, to, tracks: true })
}

/// A recursive spin lock, as the SDK's is.
struct Mutex {
    owner: AtomicU64,
    depth: AtomicUsize,
}

#[unsafe(no_mangle)]
extern "C" fn sgx_mm_mutex_create() -> &'static Mutex {
    static MUTEX: Mutex = Mutex { owner: AtomicU64::new(0), depth: AtomicUsize::new(0) };
    &MUTEX
}

#[unsafe(no_mangle)]
extern "C" fn sgx_mm_mutex_lock(mutex: &Mutex) -> i32 {
    // SAFETY: it has no preconditions.
    let thread = unsafe { libc::pthread_self() };
    while mutex
        .owner
        .compare_exchange(0, thread, Acquire, Relaxed)
        .is_err_and(|owner| owner != thread)
    {
        std::thread::yield_now();
    }
    mutex.depth.fetch_add(1, Relaxed);
    0
}

#[unsafe(no_mangle)]
extern "C" fn sgx_mm_mutex_unlock(mutex: &Mutex) -> i32 {
    if mutex.depth.fetch_sub(1, Relaxed) == 1 {
        mutex.owner.store(0, Release);
    }
    0
}
