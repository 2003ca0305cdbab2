//! What the wrapper needs to know of a linker's command line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cpu::Cpu;
use crate::request::Output;
use crate::response;

/// Flags whose value is the next word, and may be a file that is not an input.
const WITH_VALUE: &[&str] = &["-e", "-h", "-plugin", "-rpath", "-soname", "--soname", "-u", "-z"];

const ALLOCATORS: [&str; 4] = ["jemalloc", "mimalloc", "snmalloc", "tcmalloc"];

#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "the flags are independent")]
pub struct Line {
    /// It asks for lld's version or help, and links nothing.
    pub is_query: bool,
    /// It makes an object, with `-r`.
    pub is_partial: bool,
    /// `None` if Ringfort does not know it.
    pub cpu: Option<Cpu>,
    is_shared: bool,
    /// It names no dynamic linker.
    pub is_static: bool,
    /// How hard to optimise: 2 or 3.
    pub level: u8,
    pub result: PathBuf,
    pub files: Vec<PathBuf>,
    /// The values of `-l`.
    pub libraries: Vec<OsString>,
    /// The values of `-L`.
    pub folders: Vec<PathBuf>,
}

impl Line {
    pub fn read(arguments: &[OsString]) -> Result<Self> {
        let mut words = Vec::new();
        for argument in arguments {
            words.extend(response::expand(argument)?.unwrap_or_else(|| vec![argument.clone()]));
        }
        let mut line = Self {
            is_query: false,
            is_partial: false,
            cpu: Some(Cpu::X86_64),
            is_shared: false,
            is_static: true,
            level: 2,
            result: "a.out".into(),
            files: Vec::new(),
            libraries: Vec::new(),
            folders: Vec::new(),
        };
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            line.note(word, || words.next().unwrap_or_default());
        }
        Ok(line)
    }

    fn note(&mut self, word: OsString, next: impl FnOnce() -> OsString) {
        let rest = |flag: &str| OsStr::from_bytes(&word.as_bytes()[flag.len()..]).to_owned();
        match &*word.to_string_lossy() {
            "--version" | "--help" => self.is_query = true,
            "-r" | "--relocatable" | "-relocatable" => self.is_partial = true,
            "-shared" | "--shared" | "-Bshareable" => self.is_shared = true,
            "-dynamic-linker" | "--dynamic-linker" => self.is_static = next().is_empty(),
            "-plugin-opt=O3" => self.level = 3,
            "-m" => self.cpu = Cpu::of_emulation(next().as_bytes()),
            "-o" => self.result = next().into(),
            "-l" | "--library" => self.libraries.push(next()),
            "-L" | "--library-path" => self.folders.push(next().into()),
            text if WITH_VALUE.contains(&text) => drop(next()),
            text if text.starts_with("--library=") => self.libraries.push(rest("--library=")),
            text if text.starts_with("--library-path=") => {
                self.folders.push(rest("--library-path=").into());
            }
            text if text.starts_with("-l") => self.libraries.push(rest("-l")),
            text if text.starts_with("-L") => self.folders.push(rest("-L").into()),
            text if text.starts_with('-') => {}
            _ => self.files.push(word.into()),
        }
    }

    /// A library among the inputs that gets its memory from the system, and not through `malloc`.
    pub fn allocator(&self) -> Option<&'static str> {
        let files =
            self.files.iter().filter_map(|file| file.file_name()?.to_str()?.strip_prefix("lib"));
        let mut names = self.libraries.iter().filter_map(|name| name.to_str()).chain(files);
        names.find_map(|name| ALLOCATORS.into_iter().find(|known| name.starts_with(known)))
    }

    /// Whether `libNAME` is among the inputs, however it is named, and whether by clang or the user.
    pub fn has_library(&self, name: &str) -> bool {
        let is_its_file = |file: &[u8]| {
            let ending =
                file.strip_prefix(b"lib").and_then(|rest| rest.strip_prefix(name.as_bytes()));
            matches!(ending, Some(b".a" | b".so" | b".so.6"))
        };
        let mut names = self.libraries.iter().map(|given| given.as_bytes());
        let mut files = self.files.iter().map(PathBuf::as_path).filter_map(Path::file_name);
        names.any(|given| {
            given == name.as_bytes() || given.strip_prefix(b":").is_some_and(is_its_file)
        }) || files.any(|file| is_its_file(file.as_bytes()))
    }

    /// A link is hosted if the C library is among its inputs.
    pub fn output(&self, freestanding: bool) -> Output {
        match (self.has_library("c") && !freestanding, self.is_shared) {
            (false, _) => Output::Freestanding,
            (true, false) => Output::Program,
            (true, true) => Output::Library,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str) -> Line {
        Line::read(&response::split(text.as_bytes())).unwrap()
    }

    #[test]
    fn a_link_is_hosted_however_it_names_the_c_library() {
        for libc in ["-lc", "-l c", "--library=c", "-l:libc.so.6", "/usr/lib/libc.a"] {
            assert_eq!(line(&format!("a.o {libc}")).output(false), Output::Program);
            assert_eq!(line(&format!("-shared a.o {libc}")).output(false), Output::Library);
            assert_eq!(line(&format!("a.o {libc}")).output(true), Output::Freestanding);
        }
        assert_eq!(line("-shared a.o -lcrypt -o libc.so").output(false), Output::Freestanding);
    }

    #[test]
    fn a_flags_value_is_neither_an_input_nor_a_flag() {
        let line = line("-o -r -dynamic-linker /lib/ld.so -m elf_i386 -L lib a.o -plugin-opt=O3");
        assert_eq!(line.files, [Path::new("a.o")]);
        assert_eq!((line.is_partial, line.cpu, line.level), (false, None, 3));
    }
}
