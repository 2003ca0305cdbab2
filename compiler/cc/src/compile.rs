//! The wrapper as a compiler: it keeps Ringfort's flags, and gives clang the rest.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::process::{Command, ExitCode};

use anyhow::Result;

use crate::request::{self, Request};
use crate::settings::{FLAG_PREFIX, Settings};
use crate::tree::{Language, Tree};
use crate::{WrongCall, anonymous, link, process, response};

/// What makes an object that only a link with the pass accepts. Unified bitcode has not been
/// vectorised or unrolled yet, so the pass sees loops as they were written.
const BITCODE: [&str; 2] = ["-flto=full", "-funified-lto"];

/// Flags that would undo ours. Those that end in `=` take any value.
const OVERRULED: &[&str] = &[
    "-flto",
    "-flto=",
    "-fno-lto",
    "-fno-unified-lto",
    "-ffat-lto-objects",
    "-fuse-ld=",
    "--ld-path=",
];

/// Flags whose next word is another tool's flag or a free text, and so may look like one of ours.
const QUOTING: &[&str] =
    &["-Xassembler", "-Xclang", "-Xlinker", "-Xpreprocessor", "-mllvm", "-MQ", "-MT", "-o"];

pub fn run(tree: &Tree, language: Language, arguments: Vec<OsString>) -> Result<ExitCode> {
    let mut clang = Command::new(tree.clang(language)?);
    // These select one of clang's inner tools, and only as the first argument.
    if arguments.first().is_some_and(|first| first.as_encoded_bytes().starts_with(b"-cc1")) {
        return process::hand_over(clang.args(arguments));
    }

    let mut sieve = Sieve::default();
    let mut kept = Vec::new();
    for argument in arguments {
        if let Some(mut words) = response::expand(&argument).map_err(WrongCall)? {
            // The words may be too many for a command line, so they go back into a file.
            words.retain(|word| sieve.passes(word));
            kept.push(joined("@", anonymous::holding(&response::join(&words))?));
        } else if sieve.passes(&argument) {
            kept.push(argument);
        }
    }
    let settings = Settings::from_flags(&sieve.ours).map_err(WrongCall)?;

    // Ours come first, where no `--` and no flag that lacks its value can swallow them.
    clang.arg("--start-no-unused-arguments").args(BITCODE).arg("-D__RINGFORT__=1");
    clang.arg(joined("-fpass-plugin=", tree.pass())).arg("-isystem").arg(tree.headers());
    clang.arg("-isystem").arg(tree.cxx_headers());
    clang.arg("-fuse-ld=lld").arg(joined("--ld-path=", tree.linker()?));
    clang.arg("--end-no-unused-arguments").args(kept);
    clang.env(request::VARIABLE, Request::for_compiling(&settings).publish()?);
    clang.env(link::SETTINGS, anonymous::holding(&serde_json::to_vec(&settings)?)?);
    // If clang is ccache in disguise, it would not know that the object depends on the request.
    clang.env("CCACHE_DISABLE", "1");

    let Some(postscript) = sieve.postscript else { return process::hand_over(&mut clang) };
    let succeeded = clang.status()?.success();
    // A reader such as `head` may have had enough.
    io::stdout().write_all(postscript.as_bytes()).ok();
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A flag with its value attached.
pub fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    [flag.as_ref(), value.as_ref()].into_iter().collect()
}

/// Sees each word of the command in turn, and holds back those that are not for clang.
#[derive(Default)]
struct Sieve {
    ours: Vec<OsString>,
    /// What to print after clang has answered `--help` or `--version`.
    postscript: Option<&'static str>,
    next: Next,
}

#[derive(Clone, Copy, Default)]
enum Next {
    #[default]
    Anything,
    Value,
    OnlyFiles,
}

impl Sieve {
    fn passes(&mut self, word: &OsStr) -> bool {
        let text = &*word.to_string_lossy();
        let names = |flag: &&str| text == *flag || (flag.ends_with('=') && text.starts_with(flag));
        match (self.next, text) {
            (Next::OnlyFiles, _) => {}
            (Next::Value, _) => self.next = Next::Anything,
            (_, "--") => self.next = Next::OnlyFiles,
            (_, "--help" | "-help") => self.postscript = Some(include_str!("help.txt")),
            (_, "--version") => {
                self.postscript = Some(concat!("Ringfort ", env!("CARGO_PKG_VERSION"), "\n"));
            }
            _ if QUOTING.contains(&text) => self.next = Next::Value,
            _ if OVERRULED.iter().any(names) => return false,
            _ if text.starts_with(FLAG_PREFIX) => {
                self.ours.push(word.into());
                return false;
            }
            _ => {}
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sift(command: &str) -> (String, Vec<OsString>) {
        let mut sieve = Sieve::default();
        let kept: Vec<_> = command.split(' ').filter(|word| sieve.passes(word.as_ref())).collect();
        (kept.join(" "), sieve.ours)
    }

    #[test]
    fn our_flags_and_those_that_would_undo_them_are_held_back() {
        let (kept, ours) = sift("-flto=thin -flto-jobs=2 -fringfort-heap=paged -fuse-ld=gold a.c");
        assert_eq!(kept, "-flto-jobs=2 a.c");
        assert_eq!(ours, ["-fringfort-heap=paged"]);
    }

    #[test]
    fn a_value_or_a_file_is_never_taken_for_a_flag() {
        let command = "-Xclang -flto -o -fringfort-x -MT -- -c -- -fno-lto";
        assert_eq!(sift(command), (command.into(), Vec::new()));
        assert_eq!(sift("-o -o -flto").0, "-o -o");
    }
}
