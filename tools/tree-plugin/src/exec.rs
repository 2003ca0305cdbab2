//! Follows `execve`. QEMU would hand the new program to Linux, to run natively and unseen, so the
//! plugin gets in first and starts QEMU on it.

#![expect(unsafe_code, reason = "std's exec would reset the program's signals")]

use std::ffi::{CString, OsString, c_char};
use std::fs::File;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::ptr;

use ringfort_tree_trace::{Launch, Program};

use crate::qemu::GUEST;
use crate::{channel, plugin};

/// More than Linux takes of arguments and variables together.
const MOST_BYTES: usize = 8 << 20;

/// Returns only if the call is left to QEMU, which fails it or runs the program natively. In the
/// second case it gives a sentence for the user.
pub fn follow([path, arguments, environment]: [u64; 3]) -> Option<String> {
    let guest = GUEST.get()?;
    let Some(file) = File::open("/proc/self/mem").ok().filter(|_| channel::survives_exec()) else {
        return Some(
            "cannot trace a program that was started after a change of user or root".into(),
        );
    };
    let mut memory = Memory { file, base: guest.base, allowance: MOST_BYTES };
    let mut path = PathBuf::from(memory.string(path)?);
    let (arguments, environment) = (memory.list(arguments)?, memory.list(environment)?);
    drop(memory);

    if path.ends_with("exe") && path.read_link().is_ok_and(|file| file == plugin().qemu) {
        path.clone_from(&guest.file);
    }
    let beside = |name: &str| Some(plugin().qemu.with_file_name(name)).filter(|it| it.is_file());
    match Program::resolve(&path, arguments, beside) {
        Ok(program) => {
            execute(plugin().setup.launch(program, environment));
            None
        }
        Err(refusal) => refusal.obstacle.may_run().then(|| refusal.to_string()),
    }
}

fn execute(Launch { arguments, environment }: Launch) {
    let strings = [arguments, environment].map(|list| {
        list.into_iter().filter_map(|it| CString::new(it.into_vec()).ok()).collect::<Vec<_>>()
    });
    let [arguments, environment]: [Vec<*const c_char>; 2] = strings
        .each_ref()
        .map(|list| list.iter().map(|it| it.as_ptr()).chain([ptr::null()]).collect());
    // SAFETY: both lists end in a null pointer, their strings are alive, and the first is QEMU's.
    unsafe { libc::execve(arguments[0], arguments.as_ptr(), environment.as_ptr()) };
}

/// The program's memory, read through a file so that a bad pointer is only an error.
struct Memory {
    file: File,
    base: u64,
    /// The bytes that may still be read.
    allowance: usize,
}

impl Memory {
    fn string(&mut self, address: u64) -> Option<OsString> {
        let (mut text, mut piece) = (Vec::new(), [0; 256]);
        loop {
            let at = self.base.wrapping_add(address).wrapping_add(text.len() as u64);
            let read = self.file.read_at(&mut piece, at).ok().filter(|&read| read > 0)?;
            let length = piece[..read].iter().position(|&byte| byte == 0).unwrap_or(read);
            self.allowance = self.allowance.checked_sub(length + 1)?;
            text.extend(&piece[..length]);
            if length < read {
                return Some(OsString::from_vec(text));
            }
        }
    }

    /// Linux takes a null pointer for an empty list.
    fn list(&mut self, address: u64) -> Option<Vec<OsString>> {
        let (mut list, mut pointer) = (Vec::new(), [0; 8]);
        if address == 0 {
            return Some(list);
        }
        loop {
            let at = self.base.wrapping_add(address).wrapping_add(8 * list.len() as u64);
            self.file.read_exact_at(&mut pointer, at).ok()?;
            match u64::from_le_bytes(pointer) {
                0 => return Some(list),
                string => list.push(self.string(string)?),
            }
        }
    }
}
