//! What happens at exit: the stores are closed, and the file of `stats=` is written.

use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::Relaxed;

use super::file::{Error, File, Result, complain, write_all};
use super::path::Path;
use super::process;
use crate::lock::Once;
use crate::stop::{Excerpt, refuse};
use crate::{start, stats};

static PATH: Once<Path> = Once::new();
/// The process that writes the file.
static WRITER: AtomicI32 = AtomicI32::new(0);

/// The lowest priority runs last: after `atexit` handlers and the program's own destructors.
#[cfg_attr(feature = "standalone", used, unsafe(link_section = ".fini_array.00000"))]
#[cfg_attr(not(feature = "standalone"), expect(dead_code, reason = "only for a program"))]
static AT_EXIT: extern "C" fn() = at_exit;

pub fn configure(path: Option<&[u8]>) {
    let Some(given) = path else { return };
    // A long run should not end with the news that its figures have nowhere to go.
    let checked = Path::absolute(given).and_then(|path| match path.kind() {
        _ if standard_stream(&path).is_some() => Ok(path),
        Ok(libc::S_IFDIR) => Err(Error(libc::EISDIR)),
        Ok(_) => Ok(path),
        Err(Error(libc::ENOENT)) => path.directory().kind().map(|_| path),
        Err(error) => Err(error),
    });
    PATH.call_once(|| checked.unwrap_or_else(|error| refuse!("stats={}: {error}", Excerpt(given))));
    WRITER.store(process(), Relaxed);
}

/// In a forked child, which may have its parent's number in another namespace.
pub fn disown() {
    WRITER.store(0, Relaxed);
}

extern "C" fn at_exit() {
    let thread = start::thread();
    match thread {
        // The handler of a fault in a store may call `exit`, and then that store cannot be asked.
        Some(thread) if thread.is_inside() => return,
        Some(thread) => start::close(thread),
        None => {}
    }
    if let Some(path) = PATH.get().filter(|_| WRITER.load(Relaxed) == process()) {
        let mut json = stats::json(thread);
        json.push(b'\n');
        if let Err(error) = write(path, &json) {
            complain(format_args!("stats={path}: {error}"));
        }
    }
}

fn standard_stream(path: &Path) -> Option<i32> {
    match path.bytes() {
        b"/dev/stdout" => Some(libc::STDOUT_FILENO),
        b"/dev/stderr" => Some(libc::STDERR_FILENO),
        _ => None,
    }
}

fn write(path: &Path, json: &[u8]) -> Result<()> {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    if let Some(descriptor) = standard_stream(path) {
        if descriptor == libc::STDOUT_FILENO {
            // SAFETY: the C library flushes and closes its streams only after this.
            unsafe { libc::fflush(stdout) };
        }
        return write_all(descriptor, json);
    }
    let is_descriptor =
        [&b"/dev/fd/"[..], b"/proc/"].iter().any(|in_| path.bytes().starts_with(in_));
    if is_descriptor || path.kind().is_ok_and(|kind| kind != libc::S_IFREG) {
        return write_all(File::open(path, libc::O_WRONLY | libc::O_APPEND, 0)?.0, json);
    }
    let path = path.resolved().unwrap_or_else(|_| path.clone());
    let temporary = path.temporary()?;
    let file = File::open(&temporary, libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL, 0o666)?;
    let written = write_all(file.0, json);
    drop(file);
    written.and_then(|()| temporary.rename(&path)).inspect_err(|_| temporary.unlink())
}
