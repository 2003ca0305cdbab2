//! Whether the preload library can serve a program, judged from the program's file.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian, ReadCache};
use rustix::fs::{Access, access};

/// Linux follows no more scripts than this, and reads no more of a first line.
const SCRIPTS: usize = 5;
const FIRST_LINE: u64 = 256;

/// Why the library does not serve a program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    Static,
    Go,
    Privileged,
    /// The library must not even be offered to it.
    OtherPlatform,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Static => "is statically linked",
            Self::Go => "is written in Go, which maps its heap without the C library",
            Self::Privileged => "is set-user-ID or set-group-ID, so the loader ignores LD_PRELOAD",
            Self::OtherPlatform => "is not built for glibc on x86-64",
        })
    }
}

/// What stands in the way of `command`, and in which file. A file that cannot be found or read
/// has nothing in its way: running it will tell.
pub fn obstacle(command: &OsStr) -> Option<(PathBuf, Obstacle)> {
    let mut path = locate(command)?;
    for _ in 0..=SCRIPTS {
        let (mut file, mut head) = (File::open(&path).ok()?, Vec::new());
        (&file).take(FIRST_LINE).read_to_end(&mut head).and_then(|_| file.rewind()).ok()?;
        let Some(script) = head.strip_prefix(b"#!") else {
            return Some((path, head.starts_with(&elf::ELFMAG).then(|| judge(file))??));
        };
        let mut words = script.split(|&byte| byte == b'\n').next()?.split(u8::is_ascii_whitespace);
        let mut next = || locate(OsStr::from_bytes(words.find(|word| !word.is_empty())?));
        path = next()?;
        if path.ends_with("bin/env") {
            path = next()?;
        }
    }
    None
}

/// The file that a shell would run for `command`.
pub fn locate(command: &OsStr) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    if command.as_bytes().contains(&b'/') {
        return Some(Path::new(command).into()).filter(runs);
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(command)).find(runs)
}

fn judge(file: File) -> Option<Obstacle> {
    let (owner, data) = (file.metadata().ok()?, &ReadCache::new(file));
    let header = FileHeader64::<LittleEndian>::parse(data).ok();
    let Some(header) = header.filter(|it| it.e_machine(LittleEndian) == elf::EM_X86_64) else {
        return Some(Obstacle::OtherPlatform);
    };
    let segments = header.program_headers(LittleEndian, data).ok()?;
    let loader =
        segments.iter().find_map(|segment| segment.interpreter(LittleEndian, data).ok()?);
    let changes_user =
        owner.mode() & 0o4000 != 0 && owner.uid() != rustix::process::getuid().as_raw();
    let changes_group =
        owner.mode() & 0o2000 != 0 && owner.gid() != rustix::process::getgid().as_raw();
    match loader {
        None => Some(Obstacle::Static),
        Some(loader) if !loader.ends_with(b"ld-linux-x86-64.so.2") => Some(Obstacle::OtherPlatform),
        Some(_) if changes_user || changes_group => Some(Obstacle::Privileged),
        Some(_) => {
            let sections = header.sections(LittleEndian, data).ok()?;
            sections.section_by_name(LittleEndian, b".go.buildinfo").map(|_| Obstacle::Go)
        }
    }
}
