//! Debts. A program without stores has none.

use ringfort_abi::calls::Loan;

use crate::heap::Scope;
use crate::start;
use crate::thread::Thread;

fn thread_with_stores() -> &'static Thread {
    start::thread().expect("a program that names a store has a thread block")
}

#[unsafe(no_mangle)]
pub extern "C" fn __ringfort_mark() -> usize {
    start::thread().map_or(0, |thread| thread.height.get())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn __ringfort_unwind(mark: usize) {
    if let Some(thread) = start::thread() {
        // SAFETY: the caller's promise.
        unsafe { thread.unwind(mark) }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn __ringfort_lend(address: usize, size: usize, loan: Loan) -> usize {
    // SAFETY: the caller's promise.
    start::thread().map_or(address, |thread| unsafe { thread.lend(address, size, loan) })
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_scratch(size: usize) -> usize {
    start::thread().and_then(|thread| thread.scratch(size)).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_local(
    store: usize,
    size: usize,
    align: usize,
    key: usize,
    mark: usize,
) -> usize {
    let thread = thread_with_stores();
    // SAFETY: the caller's promise.
    unsafe { thread.local(thread.runtime().store(store), (size, align), key, mark) }
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_scope(store: usize) -> usize {
    let thread = thread_with_stores();
    let mark = thread.height.get();
    thread.open_scope(Scope::Store(thread.runtime().store(store)));
    mark
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_plain_scope() -> usize {
    let thread = thread_with_stores();
    let mark = thread.height.get();
    thread.open_scope(Scope::Plain);
    mark
}
