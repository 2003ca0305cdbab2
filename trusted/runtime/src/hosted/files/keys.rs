//! Where the key of an encrypted file comes from, and which root the file must have.

use core::ffi::{c_char, c_void};

use ringfort_abi::calls::__ringfort_plan_v1 as PLAN;
use ringfort_vault::{Key, LONGEST_KEY_FILE, Root};

use super::names::matches;
use super::thread;
use crate::hosted::file::{Error, File, Result, complain};
use crate::hosted::path::Path;
use crate::lock::{Lock, Once};
use crate::memory::List;
use crate::options::Options;
use crate::stop::{Excerpt, refuse};

/// `ringfort_key_fn`.
pub type Callback = unsafe extern "C" fn(*const c_char, *mut [u8; 32], *mut c_void) -> usize;

static KEY_FILE: Once<Path> = Once::new();
static FIRST_PINS: Once<Options<'static>> = Once::new();
/// With its context.
static CALLBACK: Lock<Option<(Callback, usize)>> = Lock::new(None);

pub fn configure(options: &Options<'static>) {
    FIRST_PINS.call_once(|| *options);
    if let Some(given) = options.key_file {
        let normal = |path| Path::normal(libc::AT_FDCWD, path).ok();
        let is_key =
            |path| normal(path).zip(normal(given)).is_some_and(|(a, b)| a.bytes() == b.bytes());
        if options.backing.into_iter().chain(options.stats).any(is_key) {
            refuse!("key_file={}: backing= or stats= would overwrite it", Excerpt(given));
        }
        let refuse = |error| refuse!("key_file={}: {error}", Excerpt(given));
        KEY_FILE.call_once(|| Path::absolute(given).unwrap_or_else(refuse));
    }
}

pub fn set_callback(callback: Option<Callback>, context: usize) {
    // A fork waits for every volume, and so never finds this lock taken.
    if let Some(volume) = super::volumes().next() {
        volume.with(|_| *CALLBACK.lock() = callback.map(|callback| (callback, context)));
    }
}

/// The key for a file. It may call the program, so the thread must not be inside the runtime.
///
/// The key file is read each time, since an enclave may be given its key after it starts.
pub fn key(path: &Path, is_quiet: bool) -> Result<Key> {
    let fail = |why: core::fmt::Arguments<'_>| {
        if !is_quiet {
            complain(format_args!("{path}: {why}"));
        }
        Error(libc::ENOKEY)
    };
    let callback = super::volumes().next().and_then(|volume| volume.with(|_| *CALLBACK.lock()));
    if let Some((callback, context)) = callback {
        let mut bytes = [0; 32];
        // SAFETY: the program registered it for this.
        let length = unsafe { callback(path.as_c_str().as_ptr(), &raw mut bytes, context as _) };
        let key = bytes.get(..length).and_then(|bytes| Key::new(bytes).ok());
        return key.ok_or_else(|| fail(format_args!("the callback gave no key of 16 or 32 bytes")));
    }
    let Some(source) = KEY_FILE.get() else {
        let how =
            if PLAN.options_locked == 0 { "" } else { " at the link, since options are locked" };
        return Err(fail(format_args!(
            "no key: give the option key_file={how}, or call ringfort_file_keys"
        )));
    };
    let mut text = [0; LONGEST_KEY_FILE + 1];
    let length = thread()
        .enter(|_| File::open(source, libc::O_RDONLY, 0)?.read_all(&mut text))
        .map_err(|error| fail(format_args!("key_file={source}: {error}")))?;
    Key::parse(&text[..length]).map_err(|error| fail(format_args!("key_file={source}: {error}")))
}

/// The roots that files must have when they are opened.
pub struct Pins(List<Pin>);

struct Pin {
    name: Path,
    is_pattern: bool,
    root: Root,
}

impl Pins {
    /// Those of the options.
    pub fn new() -> Self {
        let mut pins = List::new();
        for &(pattern, root) in FIRST_PINS.get().iter().flat_map(|it| it.roots.iter().flatten()) {
            let name = Path::new(pattern).expect("an option's path is short enough");
            pins.push(Pin { name, is_pattern: true, root: Root(root) });
        }
        Self(pins)
    }

    pub fn set(&mut self, name: &Path, root: Root) {
        match self.0.iter_mut().find(|pin| !pin.is_pattern && pin.name.bytes() == name.bytes()) {
            Some(pin) => pin.root = root,
            None => self.0.push(Pin { name: name.clone(), is_pattern: false, root }),
        }
    }

    pub fn of(&self, path: &Path) -> Option<Root> {
        let applies = |pin: &&Pin| {
            if pin.is_pattern {
                matches(pin.name.as_c_str(), path)
            } else {
                pin.name.bytes() == path.bytes()
            }
        };
        self.0.iter().rfind(applies).map(|pin| pin.root)
    }

    /// After a commit, so that the program can open its own file again.
    pub fn follow(&mut self, from: Root, to: Root) {
        self.0.iter_mut().filter(|pin| pin.root == from).for_each(|pin| pin.root = to);
    }
}
