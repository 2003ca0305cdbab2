//! Which memory was refused. A store that cannot open returns only a null, so this says why.

use core::fmt;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use ringfort_base::Pages;

/// For each kind of memory: the size of the latest request if it failed, and otherwise zero.
pub static TRUSTED: AtomicUsize = AtomicUsize::new(0);
pub static UNTRUSTED: AtomicUsize = AtomicUsize::new(0);

/// Notes the answer to a request for `size` bytes, and passes it on.
pub fn note(kind: &AtomicUsize, size: usize, memory: *mut u8) -> *mut u8 {
    kind.store(if memory.is_null() { size } else { 0 }, Relaxed);
    memory
}

/// Why a store has just failed to open.
pub fn reason() -> impl fmt::Display {
    let refused = [&TRUSTED, &UNTRUSTED].map(|kind| Pages::holding(kind.load(Relaxed) as u64));
    fmt::from_fn(move |f| match refused {
        [Pages(0), Pages(0)] => f.write_str("its `open` failed"),
        [Pages(0), size] => write!(f, "backing_size= or the system refused {size} of backing"),
        [size, _] => write!(f, "the system refused {size} of trusted memory"),
    })
}
