//! The model's one state. It is changed on a stack of its own, since neither an instruction nor the
//! kernel uses the enclave's.

use std::arch::asm;
use std::sync::{Mutex, OnceLock};
use std::{panic, process};

use ringfort_base::{PageRange, Pages, Perm};

use crate::host::Host;
use crate::machine::{Fault, Machine};
use crate::memory;

/// `MODEL_VIOLATION`.
const VIOLATION: i32 = 70;

pub type Action = extern "C" fn();

/// The enclave's fault handlers, in the order in which they are tried.
#[derive(Clone, Copy, Default)]
pub struct Handlers {
    pub first_phase: Option<extern "C" fn(u64) -> bool>,
    pub library: Option<extern "C" fn(&Fault) -> i32>,
    pub last_resort: Option<extern "C" fn(&Fault)>,
}

#[derive(Default)]
pub struct Script {
    pub host: Host,
    pub handlers: Handlers,
    pub handler_calls: u64,
    pub instructions: u64,
    pub returns_errors: bool,
    /// Each with the number of the call or the instruction that it is for.
    pub during_call: Option<(Action, u64)>,
    pub before_instruction: Option<(Action, u64)>,
    pub false_faults: Option<(u32, u64)>,
    /// What the host can read during the ocall in progress.
    pub exposed: Option<PageRange>,
}

pub struct World {
    pub machine: Machine,
    pub script: Script,
    stack: PageRange,
}

static WORLD: OnceLock<Mutex<World>> = OnceLock::new();

pub fn create(machine: Machine) {
    // An abort would pass for the enclave's own.
    panic::set_hook(Box::new(|panic| violation(&panic.to_string())));
    let world =
        World { machine, script: Script::default(), stack: memory::map(Pages(256), Perm::RW) };
    assert!(WORLD.set(Mutex::new(world)).is_ok(), "there is an enclave already");
}

pub fn with<T>(work: impl FnOnce(&mut Machine, &mut Script) -> T) -> T {
    let mut world = WORLD.get().expect("model_create comes first").lock().expect("a panic exits");
    let World { machine, script, stack } = &mut *world;
    let (mut work, mut result) = (Some(work), None);
    // SAFETY: the lock keeps the stack for this thread.
    unsafe { run_on(*stack, || result = work.take().map(|work| work(machine, script))) };
    result.expect("the work has run")
}

/// # Safety
///
/// Nothing else is using `stack`.
unsafe fn run_on<F: FnMut()>(stack: PageRange, mut work: F) {
    extern "C" fn call<F: FnMut()>(work: &mut F) {
        work();
    }
    let (top, work) = (stack.end().address(), &raw mut work);
    // SAFETY: the caller's promise, and `r12` survives the call.
    unsafe {
        asm!(
            "xchg r12, rsp; call {}; xchg r12, rsp",
            sym call::<F>,
            in("rdi") work,
            inout("r12") top => _,
            clobber_abi("C"),
        );
    }
}

/// Ends the process, because the enclave has broken a rule.
pub fn violation(rule: &str) -> ! {
    eprintln!("violation: {rule}");
    process::exit(VIOLATION)
}
