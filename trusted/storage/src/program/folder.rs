//! The [`World`] of the real server: a folder of the host's.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;
use std::time::SystemTime;

use ring::rand::{SecureRandom, SystemRandom};
use ringfort_requests::Errno;
use ringfort_storage::{Caller, StoreName, World};
use ringfort_vault::{Disk, Root};

use crate::gate;

#[derive(Clone)]
pub struct Folder {
    pub path: Rc<Path>,
    pub prints_roots: bool,
}

pub struct HostFile {
    file: File,
    notes: Vec<u8>,
}

/// Tells whoever runs the server. Its other callers go on even if nobody listens.
fn say(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

#[expect(clippy::needless_pass_by_value, reason = "it is for `map_err`")]
fn errno(error: io::Error) -> Errno {
    say(&format!("ringfort-storage: cannot use a store's file: {error}"));
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Errno::NOSPC,
        _ => Errno::IO,
    }
}

impl Folder {
    fn file(&self, name: &str, is_new: bool) -> io::Result<HostFile> {
        let mut options = File::options();
        options.read(true).write(true).create(is_new).truncate(is_new);
        Ok(HostFile { file: options.open(self.path.join(name))?, notes: Vec::new() })
    }
}

impl World for Folder {
    type File = HostFile;

    fn open(&self, name: &str) -> Result<Option<HostFile>, Errno> {
        match self.file(name, false) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => file.map(Some).map_err(errno),
        }
    }

    fn create(&self, name: &str) -> Result<HostFile, Errno> {
        self.file(name, true).map_err(errno)
    }

    fn rename(&self, from: &str, to: &str) -> Result<(), Errno> {
        let renamed = fs::rename(self.path.join(from), self.path.join(to));
        renamed.and_then(|()| File::open(&self.path)?.sync_all()).map_err(errno)
    }

    fn now(&self) -> [u64; 2] {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        [now.as_secs(), now.subsec_nanos().into()]
    }

    fn is_alive(&self, caller: Caller) -> bool {
        gate::is_alive(caller)
    }

    fn closed(&self, name: StoreName, root: Root) {
        if self.prints_roots {
            say(&format!("{name}:{root}"));
        }
    }
}

impl Disk for HostFile {
    type Error = Errno;

    fn length(&mut self) -> Result<u64, Errno> {
        Ok(self.file.metadata().map_err(errno)?.len())
    }

    fn read(&mut self, offset: u64, to: &mut [u8]) -> Result<bool, Errno> {
        match self.file.read_exact_at(to, offset) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
            read => read.map(|()| true).map_err(errno),
        }
    }

    fn write(&mut self, offset: u64, from: &[u8]) -> Result<(), Errno> {
        self.file.write_all_at(from, offset).map_err(errno)
    }

    fn truncate(&mut self, length: u64) -> Result<(), Errno> {
        self.file.set_len(length).map_err(errno)
    }

    fn sync(&mut self) -> Result<(), Errno> {
        self.file.sync_data().map_err(errno)
    }

    fn random(&mut self, bytes: &mut [u8]) {
        SystemRandom::new().fill(bytes).expect("the runtime serves `getrandom` itself");
    }

    fn notes(&mut self, size: usize) -> &mut [u8] {
        self.notes.resize(self.notes.len().max(size), 0);
        &mut self.notes
    }
}
