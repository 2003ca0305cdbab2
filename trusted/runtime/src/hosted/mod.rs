//! The system beneath a program that has glibc: Linux, a library OS such as Gramine, or the runtime
//! of a RISC-V enclave.

mod backing;
mod cpu;
mod file;
mod files;
mod fork;
mod path;
pub mod plain;
mod report;
mod signals;
mod threads;

use core::ffi::{CStr, c_void};
use core::ptr::null_mut;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

pub use backing::untrusted_alloc;
pub use signals::unblock_signals;
pub use threads::watch_thread;

use self::cpu::{enclave, thread_pointer};
use crate::options::Options;
use crate::thread::Thread;

// The linker decides what to export before the pass defines this, and a library that is loaded
// later must find it. In a program without stores, this null stands.
#[cfg(feature = "standalone")]
core::arch::global_asm!(".weak __ringfort_active", ".set __ringfort_active, 0");

/// From the thread pointer to the thread block, or zero before the start.
static BLOCK_OFFSET: AtomicUsize = AtomicUsize::new(0);

/// The calling thread's block without a call, once [`learn_thread`] has run in any thread. The
/// block is in the executable's static TLS, and so as far from the thread pointer in every thread.
#[inline]
pub fn known_thread() -> Option<&'static Thread> {
    let offset = BLOCK_OFFSET.load(Relaxed);
    // SAFETY: see above.
    (offset != 0).then(|| unsafe {
        let block = thread_pointer().wrapping_add(offset);
        core::hint::assert_unchecked(block != 0);
        Thread::from_block(block as _)
    })?
}

pub fn learn_thread(thread: &Thread) {
    let block = core::ptr::from_ref(thread).expose_provenance();
    if BLOCK_OFFSET.load(Relaxed) == 0 {
        BLOCK_OFFSET.store(block.wrapping_sub(thread_pointer()), Relaxed);
    }
}

/// One thread's `errno`.
pub struct Errno(*mut i32);

impl Errno {
    pub fn of_this_thread() -> Self {
        // SAFETY: it has no preconditions.
        Self(unsafe { libc::__errno_location() })
    }

    #[inline]
    pub fn get(&self) -> i32 {
        // SAFETY: `Errno` is not `Send`, so its thread is running.
        unsafe { *self.0 }
    }

    #[inline]
    pub fn set(&self, value: i32) {
        // SAFETY: as above.
        unsafe { *self.0 = value }
    }
}

pub fn set_errno(value: i32) {
    Errno::of_this_thread().set(value);
}

fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    let before = Errno::of_this_thread().get();
    let result = work();
    set_errno(before);
    result
}

/// What an allocation returns when it fails.
#[cold]
pub fn out_of_memory() -> usize {
    set_errno(libc::ENOMEM);
    0
}

/// `RINGFORT_OPTIONS`, unless the program is more privileged than whoever set it. A RISC-V enclave
/// tells glibc so, but here it is like any other enclave, whose options can be locked at the link.
pub fn environment() -> &'static [u8] {
    unsafe extern "C" {
        fn secure_getenv(name: *const libc::c_char) -> *mut libc::c_char;
    }
    // SAFETY: the result is null or a C string, which the start copies from before it ends.
    unsafe {
        let get = if enclave().is_some() { libc::getenv } else { secure_getenv };
        let value = get(c"RINGFORT_OPTIONS".as_ptr());
        if value.is_null() { &[] } else { CStr::from_ptr(value).to_bytes() }
    }
}

/// The options that suit this system, where no others are given.
pub fn defaults() -> Options<'static> {
    // A RISC-V enclave's memory is taken from its host, which cannot swap it.
    Options { cache: enclave().map(|_| 8 << 20), ..Options::default() }
}

/// Acts on the options that name files, and hooks the runtime into the C library.
pub fn configure(options: &Options<'static>, has_stores: bool) {
    keeping_errno(|| {
        files::configure(options);
        report::configure(options.stats);
        if has_stores {
            backing::configure(options.backing);
            threads::install();
            fork::install();
        }
    });
}

pub fn trusted_alloc(size: usize) -> *mut u8 {
    anonymous(size, 0)
}

fn anonymous(size: usize, flags: i32) -> *mut u8 {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | flags);
    // SAFETY: a new mapping disturbs nothing.
    let memory = keeping_errno(|| unsafe { libc::mmap(null_mut(), size, access, kind, -1, 0) });
    if memory == libc::MAP_FAILED { null_mut() } else { memory.cast() }
}

/// # Safety
/// It is all of one mapping of ours, which is not used again.
pub unsafe fn trusted_free(memory: *mut u8, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(memory.cast(), size) };
}

/// Frames are used densely and at random, which is what huge pages are for.
pub fn prefer_huge_pages(start: usize, size: usize) {
    if start != 0 && size >= 4 << 20 {
        // SAFETY: this advice changes no contents, and may fail.
        keeping_errno(|| unsafe { libc::madvise(start as _, size, libc::MADV_HUGEPAGE) });
    }
}

/// Gramine answers `getrandom` inside the enclave, from the CPU.
///
/// # Safety
/// There is room for `size` bytes at `bytes`.
pub unsafe fn random(bytes: *mut u8, size: usize) -> bool {
    let mut done = 0;
    while done < size {
        // SAFETY: the caller's promise.
        match file::retry(|| unsafe {
            libc::syscall(libc::SYS_getrandom, bytes.add(done), size - done, 0)
        }) {
            Ok(0) | Err(_) => return false,
            Ok(count) => done += count,
        }
    }
    true
}

fn process() -> i32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::getpid() }
}

pub fn pause() {
    // SAFETY: it has no preconditions.
    unsafe { libc::sched_yield() };
}

/// The exported name of a function, if it has one.
pub fn name_of(code: *const c_void) -> Option<&'static CStr> {
    // SAFETY: `dladdr` takes any address, and leaves the name null or makes it a C string.
    unsafe {
        let mut found: libc::Dl_info = core::mem::zeroed();
        libc::dladdr(code, &raw mut found);
        (!found.dli_sname.is_null()).then(|| CStr::from_ptr(found.dli_sname))
    }
}

/// The program's handler for `SIGABRT` does not run: it could wait for a lock that this thread
/// has, or jump back and carry on after tampering.
pub fn stop(line: &[u8]) -> ! {
    signals::silence();
    _ = file::write_all(libc::STDERR_FILENO, line);
    // SAFETY: it has no preconditions.
    unsafe { libc::abort() }
}

pub fn refuse(line: &[u8]) -> ! {
    _ = file::write_all(libc::STDERR_FILENO, line);
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(2) }
}
