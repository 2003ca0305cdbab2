//! The socket to the model. A send waits while the model is behind, so nothing piles up.
//!
//! The program shares QEMU's descriptors, and may close ours or put a file of its own in its place.
//! So the socket has a number that programs seldom reach, and is checked before each use.

#![expect(unsafe_code, reason = "std has no type for a descriptor that others may close")]

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::plugin;

/// The lowest numbers to try for the descriptor.
const FLOORS: [RawFd; 3] = [1000, 200, 3];

/// The socket's inode, which has 32 bits, and then its descriptor. Zero before the first send.
static SOCKET: AtomicU64 = AtomicU64::new(0);

/// Drops the datagram if the model has gone. The program then runs on.
pub fn send(datagram: &[u8]) {
    let known = SOCKET.load(Ordering::Relaxed);
    let descriptor = Some((known as u32).cast_signed()).filter(|&it| identity(it) == Some(known));
    let Some(descriptor) = descriptor.or_else(reopen) else { return };
    let (start, length) = (datagram.as_ptr().cast(), datagram.len());
    // SAFETY: the pointer and the length are those of a slice.
    while unsafe { libc::send(descriptor, start, length, libc::MSG_NOSIGNAL) } < 0
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
}

/// Whether a new program in this process could reach the model. It would lose any capabilities.
pub fn survives_exec() -> bool {
    // SAFETY: this only reads a number.
    let user = unsafe { libc::geteuid() };
    plugin().setup.socket.metadata().is_ok_and(|it| it.uid() == user) && connect().is_some()
}

/// A new socket, if the model is still there and this process may reach it.
fn connect() -> Option<UnixDatagram> {
    let socket = UnixDatagram::unbound().ok()?;
    socket.connect(&plugin().setup.socket).ok().map(|()| socket)
}

fn reopen() -> Option<RawFd> {
    let socket = connect()?;
    // SAFETY: this only makes a new descriptor.
    let copy =
        |floor: RawFd| unsafe { libc::fcntl(socket.as_raw_fd(), libc::F_DUPFD_CLOEXEC, floor) };
    let descriptor = FLOORS.into_iter().map(copy).find(|&descriptor| descriptor >= 0)?;
    SOCKET.store(identity(descriptor)?, Ordering::Relaxed);
    Some(descriptor)
}

/// What [`SOCKET`] holds if this is the socket.
fn identity(descriptor: RawFd) -> Option<u64> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: a call that succeeds has filled in the status.
    let status = unsafe {
        (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init())?
    };
    let is_socket = status.st_mode & libc::S_IFMT == libc::S_IFSOCK;
    is_socket.then_some(status.st_ino << 32 | u64::from(descriptor.cast_unsigned()))
}
