//! Gives a forked child a snapshot of every store.
//!
//! These handlers are installed before any of the program's, so they are the last to prepare and
//! the first to run afterwards, and the program's own may use the stores. The locks are taken in
//! the order of their nesting: the twins, the stores, the backing file.

use core::mem::forget;

use ringfort_abi::store::{FORK_CHILD, FORK_PARENT, FORK_PREPARE};

use super::backing::{BACKING, Backing};
use super::{files, keeping_errno, report};
use crate::start;
use crate::stop::refuse;
use crate::thread::Thread;

pub fn install() {
    // SAFETY: the handlers last as long as the program.
    if unsafe { libc::pthread_atfork(Some(prepare), Some(parent), Some(child)) } != 0 {
        refuse!("no memory is left for a fork handler");
    }
}

extern "C" fn prepare() {
    let Some(thread) = start::thread() else { return };
    let runtime = thread.runtime();
    thread.shield();
    thread.lock();
    keeping_errno(|| {
        forget(runtime.twins.0.lock());
        runtime.stores().for_each(|store| store.fork(FORK_PREPARE));
        let mut backing = BACKING.lock();
        backing.as_mut().map(Backing::take_snapshot);
        forget(backing);
    });
}

extern "C" fn parent() {
    let Some(thread) = start::thread() else { return };
    resume(thread, FORK_PARENT, Backing::drop_snapshot);
    thread.unshield();
}

extern "C" fn child() {
    let Some(thread) = start::thread() else { return };
    report::disown();
    resume(thread, FORK_CHILD, Backing::adopt_snapshot);
    thread.enter(|state| state.repin());
    files::disown();
    thread.runtime().twins.keep_only(thread);
    thread.unshield();
}

fn resume(thread: &'static Thread, phase: u32, with_snapshot: fn(&mut Backing)) {
    let runtime = thread.runtime();
    // SAFETY: `prepare` took both locks in this thread, and forgot their guards.
    keeping_errno(|| unsafe {
        BACKING.force_unlock();
        BACKING.lock().as_mut().map(with_snapshot);
        runtime.stores().rev().for_each(|store| store.fork(phase));
        runtime.twins.0.force_unlock();
    });
    thread.unlock();
}
