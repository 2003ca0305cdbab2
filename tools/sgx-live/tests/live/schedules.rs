//! Every schedule of two threads that fault on one page, explored by loom.
//!
//! The shipped library is loaded afresh for each schedule. Threads can be switched at its lock, at
//! each `EACCEPT` and at each access. The host is hostile: it puts a new page under any `EACCEPT`
//! that is aimed at a live one, so a second accept would succeed and lose the data.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_void};
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use loom::sync::atomic::{AtomicUsize, Ordering};
use loom::sync::{Condvar, Mutex};
use loom::thread;
use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_sgx_model::{Access, Driver, Kernel, Machine};
use ringfort_tests::{Launch, checkout, library};

use crate::SOURCES;

const FIRST: Page = Page::containing(1 << 30);
const RESUME: i32 = -1;

struct World {
    machine: Machine,
    held: Mutex<bool>,
    released: Condvar,
    steps: AtomicUsize,
}

thread_local! {
    /// All of loom's threads run on one real thread.
    static WORLD: RefCell<Option<Rc<World>>> = const { RefCell::new(None) };
}

fn world() -> Rc<World> {
    WORLD.with_borrow(|world| world.clone().unwrap())
}

/// Lets loom switch threads, and then uses the hardware.
fn step<T>(action: impl FnOnce(&Machine) -> T) -> T {
    world().steps.fetch_add(1, Ordering::SeqCst);
    action(&world().machine)
}

extern "C" fn lock() {
    let world = world();
    let mut held = world.held.lock().unwrap();
    while mem::replace(&mut *held, true) {
        held = world.released.wait(held).unwrap();
    }
}

extern "C" fn unlock() {
    *world().held.lock().unwrap() = false;
    world().released.notify_one();
}

extern "C" fn accept(flags: u64, address: u64) -> i32 {
    let page = PageRange::single(Page::containing(address));
    let accept =
        |kernel: &mut Kernel| kernel.hardware.eaug(page).and(kernel.hardware.eaccept(page, flags));
    step(|machine| machine.with_kernel(accept)).map_or(19, |()| 0)
}

#[repr(C)]
struct Checker(extern "C" fn(), extern "C" fn(), extern "C" fn(u64, u64) -> i32);

/// One copy of the library, with the runtime of `scheduled.c`.
struct Loaded(*mut c_void);

impl Loaded {
    fn start(path: &CStr) -> Self {
        // SAFETY: the object has no constructors.
        let loaded = Self(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) });
        assert!(!loaded.0.is_null());
        // SAFETY: that is its type.
        let start = unsafe { loaded.function::<extern "C" fn(&Checker) -> i32>(c"start") };
        assert_eq!(start(&Checker(lock, unlock, accept)), 0);
        loaded
    }

    unsafe fn function<F>(&self, name: &CStr) -> F {
        // SAFETY: the caller says what the symbol is.
        unsafe { mem::transmute_copy(&libc::dlsym(self.0, name.as_ptr())) }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: every thread that used it has ended.
        unsafe { libc::dlclose(self.0) };
    }
}

/// Makes an access as the processor would, and returns how many faults it took.
fn access(fault: extern "C" fn(u64, u32) -> i32, page: Page, access: Access) -> u32 {
    let mut faults = 0;
    while let Err(info) = step(|machine| machine.access(PageRange::single(page), access)) {
        assert_eq!(fault(info.address, info.error_code), RESUME);
        faults += 1;
        assert_eq!(faults, 1, "a fault was not resolved");
    }
    faults
}

fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(1 << 16).spawn(work).unwrap()
}

/// One thread writes to the first page, while another reads `other`. Returns the faults of each.
fn race(path: &CStr, other: Page) -> [u32; 2] {
    let kernel = Kernel::load(PageRange::at(FIRST, Pages(2)), Pages::ZERO, Perm::RW, Driver::Stock);
    let (held, released, steps) = (Mutex::new(false), Condvar::new(), AtomicUsize::new(0));
    WORLD.set(Some(Rc::new(World { machine: Machine::new(kernel), held, released, steps })));
    let loaded = Loaded::start(path);
    // SAFETY: that is its type.
    let fault = unsafe { loaded.function(c"fault") };

    let writer = spawn(move || access(fault, FIRST, Access::Write(7)));
    let reader = spawn(move || access(fault, other, Access::Read));
    let faults = [writer, reader].map(|thread| thread.join().unwrap());

    let world = WORLD.take().unwrap();
    assert_eq!(world.machine.load(FIRST), Ok(7), "a write was lost");
    assert_eq!(world.machine.counts().eaccept, 2, "each page is accepted once");
    faults
}

#[test]
fn two_threads_that_fault_on_one_page_or_one_window_accept_it_once() {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("enclave.so");
    let cc =
        Launch::new("cc", checkout()).args(["-shared", "-fPIC", "-Iinclude", "-o"]).arg(&object);
    cc.arg(format!("{SOURCES}/scheduled.c")).arg(library("libsgx_mm.a")).run().ok();
    let path = Arc::new(CString::new(object.into_os_string().into_encoded_bytes()).unwrap());

    for other in [FIRST, FIRST + Pages(1)] {
        let outcomes = Arc::new(std::sync::Mutex::new(Vec::new()));
        let (path, record) = (path.clone(), outcomes.clone());
        loom::model(move || {
            let path = path.clone();
            let faults = spawn(move || race(&path, other)).join().unwrap();
            record.lock().unwrap().push(faults);
        });
        let outcomes = outcomes.lock().unwrap();
        println!("{} schedules", outcomes.len());
        let kinds: BTreeSet<_> = outcomes.iter().copied().collect();
        assert_eq!(
            kinds,
            [[0, 1], [1, 0], [1, 1]].into(),
            "either may come first, or both at once"
        );
    }
}
