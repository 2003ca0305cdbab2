//! The functions of `ringfort.h` that concern files.

use core::ffi::c_int;

use ringfort_vault::Root;

use super::super::contents::Keeping;
use super::super::descriptors::Handle;
use super::super::keys::{Callback, set_callback};
use super::super::names::claim;
use super::super::shelf::Shelf;
use super::{INVALID, answer, done, io};
use crate::exports::{read, text, write};
use crate::hosted::file::{Error, Result};
use crate::start;

#[unsafe(no_mangle)]
extern "C" fn ringfort_file_keys(callback: Option<Callback>, context: usize) {
    start::thread();
    set_callback(callback, context);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_file_root(descriptor: c_int, to: usize) -> c_int {
    let root = Handle::of(descriptor).ok_or(INVALID).and_then(|it| io::synced(it, Shelf::root));
    // SAFETY: the caller has room for a root.
    answer(done(root.map(|Root(root)| unsafe { write(to, &root) })))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_file_pin(path: usize, root: usize) -> c_int {
    let mut copy = [0; libc::PATH_MAX as usize];
    let mut pin = || -> Result<()> {
        // SAFETY: the caller passes a C string and a root. The copy has the string's null.
        unsafe {
            text(path, &mut copy).ok_or(Error(libc::ENAMETOOLONG))?;
            let name = claim(libc::AT_FDCWD, copy.as_ptr().cast()).ok_or(INVALID)??;
            let Keeping::Encrypted(_) = name.volume.keeping else { return Err(INVALID) };
            let root = Root(read(root));
            name.volume.with(|shelf| shelf.pins.set(&name.absolute, root));
        }
        Ok(())
    };
    answer(done(pin()))
}
