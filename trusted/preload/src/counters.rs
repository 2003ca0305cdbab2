//! What the library has done, for the program itself and for the file that `RINGFORT_STATS` names.

use core::ffi::CStr;
use core::fmt;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ringfort_base::Pages;
use spin::Once;

use crate::pages;
use crate::runtime::{self, Errno, Outcome};
use crate::text::Line;

/// In the order of `struct ringfort_preload_counters`.
const NAMES: [&str; 10] = [
    "live_bytes",
    "peak_bytes",
    "kept_bytes",
    "limit_bytes",
    "added_bytes",
    "reused_bytes",
    "removed_bytes",
    "bypassed_calls",
    "bypassed_bytes",
    "outside_bytes",
];

const APPEND: i32 = libc::O_WRONLY | libc::O_CREAT | libc::O_APPEND;

static BYPASSED_CALLS: AtomicU64 = AtomicU64::new(0);
static BYPASSED_BYTES: AtomicU64 = AtomicU64::new(0);
/// A copy, and absolute, because servers overwrite their environment and change their folder.
static PATH: Once<[u8; 1024]> = Once::new();

/// Counts an anonymous mapping that the cache did not serve.
pub fn bypass(len: Pages) {
    BYPASSED_CALLS.fetch_add(1, Relaxed);
    BYPASSED_BYTES.fetch_add(len.bytes(), Relaxed);
}

pub fn read() -> [u64; NAMES.len()] {
    let (ledger, limit) = pages::ledger();
    [
        ledger.live.bytes(),
        ledger.peak.bytes(),
        ledger.kept.bytes(),
        limit.bytes(),
        ledger.added.bytes(),
        ledger.reused.bytes(),
        ledger.removed.bytes(),
        BYPASSED_CALLS.load(Relaxed),
        BYPASSED_BYTES.load(Relaxed),
        mapped().unwrap_or_default().saturating_sub(ledger.live + ledger.kept).bytes(),
    ]
}

/// Has [`publish`] write to `path`.
pub fn publish_to(path: &CStr) -> Outcome<()> {
    let (mut absolute, name) = ([0; 1024], path.to_bytes_with_nul());
    let mut folder = 0;
    if name[0] != b'/' {
        folder = runtime::current_folder(&mut absolute[..1023])? + 1;
        absolute[folder - 1] = b'/';
    }
    let end = absolute.get_mut(folder..folder + name.len());
    end.ok_or(Errno(libc::ENAMETOOLONG))?.copy_from_slice(name);
    runtime::with_file(path, APPEND, drop)?;
    PATH.call_once(|| absolute);
    Ok(())
}

/// Appends a line of JSON. It is one write, so any number of processes can share the file.
pub fn publish() {
    let Some(Ok(path)) = PATH.get().map(|path| CStr::from_bytes_until_nul(path)) else { return };
    let (id, values) = (runtime::process_id(), read());
    let fields = fmt::from_fn(|f| {
        NAMES.iter().zip(values).try_for_each(|(name, value)| write!(f, ",\"{name}\":{value}"))
    });
    let line = Line::new(format_args!("{{\"format\":1,\"pid\":{id}{fields}}}"));
    _ = runtime::with_file(path, APPEND, |file| runtime::write(file, line.as_bytes()));
}

/// All that the process has mapped. Only this shows what glibc and the loader map for themselves.
fn mapped() -> Option<Pages> {
    let mut text = [0; 24];
    runtime::with_file(c"/proc/self/statm", libc::O_RDONLY, |file| runtime::read(file, &mut text))
        .ok()?;
    str::from_utf8(&text).ok()?.split(' ').next()?.parse().ok().map(Pages)
}
