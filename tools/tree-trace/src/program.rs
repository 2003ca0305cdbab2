//! Decides what QEMU is to run for a file, as Linux's `execve` would: QEMU loads only ELF files.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fmt, iter};

/// Linux follows no more scripts than this, and reads no more of a first line.
const SCRIPTS: usize = 5;
const FIRST_LINE: usize = 256;

/// A processor whose programs can be traced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// x86-64.
    X86_64,
    /// 64-bit RISC-V.
    Riscv64,
}

impl Architecture {
    /// The program that emulates it.
    pub fn qemu(self) -> &'static str {
        match self {
            Self::X86_64 => "qemu-x86_64",
            Self::Riscv64 => "qemu-riscv64",
        }
    }
}

/// What the start of an executable file says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind<'a> {
    /// It is a program for this processor.
    Elf(Architecture),
    /// It is a script, with this interpreter and perhaps one argument.
    Script(&'a OsStr, Option<&'a OsStr>),
}

impl<'a> Kind<'a> {
    /// Reads the start of a file.
    ///
    /// # Errors
    /// If it is neither kind.
    pub fn of(head: &'a [u8]) -> Result<Self, Obstacle> {
        let head = &head[..head.len().min(FIRST_LINE)];
        if let Some(rest) = head.strip_prefix(b"#!") {
            let line = rest.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
            let mut words = trimmed(line).splitn(2, is_blank).map(trimmed).map(OsStr::from_bytes);
            let interpreter = words.next().filter(|word| !word.is_empty());
            return Ok(Self::Script(interpreter.ok_or(Obstacle::NotProgram)?, words.next()));
        }
        let header = head.first_chunk::<20>().filter(|header| header.starts_with(b"\x7fELF"));
        let &[_, _, _, _, class, order, .., kind, _, low, high] =
            header.ok_or(Obstacle::NotProgram)?;
        // The class is 2 for 64 bits, and the order 1 for little-endian. Kinds 2 and 3 can be run.
        match (class, order, u16::from_le_bytes([low, high])) {
            (_, 1, _) if !matches!(kind, 2 | 3) => Err(Obstacle::NotProgram),
            (2, 1, 62) => Ok(Self::Elf(Architecture::X86_64)),
            (2, 1, 243) => Ok(Self::Elf(Architecture::Riscv64)),
            _ => Err(Obstacle::Foreign),
        }
    }
}

/// Not a carriage return, which Linux takes as part of a name.
#[expect(clippy::trivially_copy_pass_by_ref, reason = "the methods of slices pass a reference")]
fn is_blank(byte: &u8) -> bool {
    b" \t".contains(byte)
}

fn trimmed(text: &[u8]) -> &[u8] {
    let end = text.iter().rposition(|byte| !is_blank(byte)).map_or(0, |last| last + 1);
    &text[text.iter().position(|byte| !is_blank(byte)).unwrap_or(0)..end]
}

/// Why a file cannot be traced.
#[derive(Debug)]
pub enum Obstacle {
    /// There is no such file.
    Missing,
    /// It is no plain file, or has no permission to run.
    NotExecutable,
    /// QEMU has to read it.
    Unreadable(io::Error),
    /// It is neither an ELF program nor a script.
    NotProgram,
    /// It is for some other processor.
    Foreign,
    /// QEMU would run it without its privileges.
    Privileged,
    /// Its interpreters are scripts, further than Linux follows.
    TooDeep,
    /// The emulator that it needs is not installed.
    NoQemu(Architecture),
}

impl Obstacle {
    /// Whether Linux may run the file all the same.
    pub fn may_run(&self) -> bool {
        matches!(self, Self::Unreadable(_) | Self::Foreign | Self::Privileged | Self::NoQemu(_))
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => write!(f, "was not found"),
            Self::NotExecutable => write!(f, "is not an executable file"),
            Self::Unreadable(error) => write!(f, "cannot be read: {error}"),
            Self::NotProgram => write!(f, "is neither an ELF program nor a script with a #! line"),
            Self::Foreign => write!(f, "is built for neither x86-64 nor 64-bit RISC-V"),
            Self::Privileged => write!(f, "is set-user-ID or set-group-ID, which QEMU ignores"),
            Self::TooDeep => write!(f, "is a script, and Linux follows only {SCRIPTS} of those"),
            Self::NoQemu(architecture) => write!(
                f,
                "needs {}, which was not found; on Debian, run `apt-get install qemu-user`",
                architecture.qemu()
            ),
        }
    }
}

/// A program that cannot be traced. Its text may hold any character that a path can.
#[derive(Debug)]
pub struct Refusal {
    /// As it was asked for.
    pub program: PathBuf,
    /// The file at fault, if that is another.
    pub interpreter: Option<PathBuf>,
    /// What is wrong.
    pub obstacle: Obstacle,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (program, obstacle) = (self.program.display(), &self.obstacle);
        match self.interpreter.as_deref().map(Path::display) {
            Some(file) => write!(f, "cannot trace {program}: its interpreter {file} {obstacle}"),
            None => write!(f, "cannot trace {program}: it {obstacle}"),
        }
    }
}

impl std::error::Error for Refusal {}

/// An ELF file to run, and the emulator for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// What it is built for.
    pub architecture: Architecture,
    /// The emulator.
    pub qemu: PathBuf,
    /// The ELF file.
    pub file: PathBuf,
    /// Its arguments, from its own name on.
    pub arguments: Vec<OsString>,
}

impl Program {
    /// Follows `path` through any scripts. `find` gives the path of an emulator from its name.
    ///
    /// # Errors
    /// If it cannot be traced.
    pub fn resolve(
        path: &Path,
        mut arguments: Vec<OsString>,
        find: impl FnOnce(&str) -> Option<PathBuf>,
    ) -> Result<Self, Refusal> {
        let (mut file, mut scripts) = (path.to_owned(), 0);
        let obstacle = loop {
            let (head, privileged) = match head_of(&file) {
                Ok(found) => found,
                Err(obstacle) => break obstacle,
            };
            match Kind::of(&head) {
                Err(obstacle) => break obstacle,
                Ok(Kind::Elf(_)) if privileged => break Obstacle::Privileged,
                Ok(Kind::Elf(architecture)) => match find(architecture.qemu()) {
                    Some(qemu) => return Ok(Self { architecture, qemu, file, arguments }),
                    None => break Obstacle::NoQemu(architecture),
                },
                Ok(Kind::Script(..)) if scripts == SCRIPTS => break Obstacle::TooDeep,
                Ok(Kind::Script(interpreter, argument)) => {
                    let front = iter::once(interpreter).chain(argument).chain([file.as_os_str()]);
                    arguments.splice(..arguments.len().min(1), front.map(OsString::from));
                    (file, scripts) = (interpreter.into(), scripts + 1);
                }
            }
        };
        Err(Refusal { program: path.into(), interpreter: (scripts > 0).then_some(file), obstacle })
    }
}

/// The start of an executable file, and whether it asks for privileges.
fn head_of(path: &Path) -> Result<(Vec<u8>, bool), Obstacle> {
    let status = path.metadata().map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => Obstacle::NotExecutable,
        _ => Obstacle::Missing,
    })?;
    if !status.is_file() || status.mode() & 0o111 == 0 {
        return Err(Obstacle::NotExecutable);
    }
    let mut head = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(FIRST_LINE as u64).read_to_end(&mut head));
    read.map_err(Obstacle::Unreadable)?;
    Ok((head, status.mode() & 0o6000 != 0))
}
