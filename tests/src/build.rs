//! Builds a small program from texts, in a folder of its own.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::{Compiler, Launch, Run, checkout};

const PATIENCE: Duration = Duration::from_mins(10);

/// A program's sources and flags.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `link`"]
pub struct Build {
    cxx: bool,
    files: Vec<File>,
    flags: Vec<String>,
}

#[derive(Clone, Debug)]
struct File {
    name: String,
    text: String,
    role: Role,
}

#[derive(Clone, Copy, Debug)]
enum Role {
    Source,
    Native,
    Data,
}

impl Build {
    /// A C program whose first file, `main.c`, holds `text`.
    pub fn c(text: &str) -> Self {
        Self { cxx: false, files: Vec::new(), flags: Vec::new() }.source("main.c", text)
    }

    /// A C++ program whose first file, `main.cpp`, holds `text`.
    pub fn cxx(text: &str) -> Self {
        Self { cxx: true, files: Vec::new(), flags: Vec::new() }.source("main.cpp", text)
    }

    /// Adds a source file. A header is only written beside the others.
    pub fn source(self, name: &str, text: &str) -> Self {
        let is_header = Path::new(name).extension().is_some_and(|extension| extension == "h");
        self.with(name, text, if is_header { Role::Data } else { Role::Source })
    }

    /// Adds a source file that plain clang compiles, so that its code is not instrumented.
    pub fn native(self, name: &str, text: &str) -> Self {
        self.with(name, text, Role::Native)
    }

    /// Adds a file that is not compiled, such as a config. Flags can name it as `name`.
    pub fn file(self, name: &str, text: &str) -> Self {
        self.with(name, text, Role::Data)
    }

    /// Adds flags. They follow the sources, so they may name libraries.
    pub fn flags(mut self, flags: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.flags.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        self
    }

    /// Builds the program with Ringfort, or panics with the compiler's messages.
    #[track_caller]
    pub fn link(&self) -> Program {
        self.must(Compiler::Ringfort)
    }

    /// Builds the program with Ringfort.
    ///
    /// # Errors
    ///
    /// The compiler's messages, if it fails.
    pub fn try_link(&self) -> Result<Program, String> {
        self.build(Compiler::Ringfort)
    }

    /// Builds the same sources with plain clang, without the `-fringfort-` flags.
    #[track_caller]
    pub fn plain(&self) -> Program {
        self.must(Compiler::Plain)
    }

    fn with(mut self, name: &str, text: &str, role: Role) -> Self {
        self.files.push(File { name: name.into(), text: text.into(), role });
        self
    }

    #[track_caller]
    fn must(&self, compiler: Compiler) -> Program {
        match self.build(compiler) {
            Ok(program) => program,
            Err(messages) => panic!("the build failed:\n{messages}"),
        }
    }

    fn build(&self, compiler: Compiler) -> Result<Program, String> {
        let folder = TempDir::new().unwrap();
        for file in &self.files {
            let path = folder.path().join(&file.name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, &file.text).unwrap();
        }
        let start = |compiler: Compiler, cxx: bool| {
            let command = if cxx { compiler.cxx() } else { compiler.cc() };
            let launch = Launch::new(command, folder.path()).patience(PATIENCE);
            match compiler {
                Compiler::Plain => launch.arg("-isystem").arg(checkout().join("include")),
                Compiler::Ringfort => launch,
            }
        };

        let mut link = start(compiler, self.cxx).args(["-o", Program::NAME]);
        for File { name, role, .. } in &self.files {
            match role {
                Role::Source => link = link.arg(name),
                Role::Native => {
                    let object = format!("{name}.o");
                    let flags = ["-c", "-O2", "-fPIC", name, "-o", &object];
                    messages(start(Compiler::Plain, false).args(flags).run())?;
                    link = link.arg(object);
                }
                Role::Data => {}
            }
        }
        let wanted =
            |flag: &&String| compiler != Compiler::Plain || !flag.starts_with("-fringfort");
        let messages = messages(link.args(self.flags.iter().filter(wanted)).run())?;
        Ok(Program { messages, path: folder.path().join(Program::NAME), folder })
    }
}

fn messages(run: Run) -> Result<String, String> {
    let messages = run.stdout + &run.stderr;
    if run.status.success() { Ok(messages) } else { Err(messages) }
}

/// A linked program. Its folder goes when this does.
#[derive(Debug)]
pub struct Program {
    /// What the compiler printed.
    pub messages: String,
    path: PathBuf,
    folder: TempDir,
}

impl Program {
    const NAME: &str = "program";

    /// The executable.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that holds the program and its sources, and in which it runs.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A command that starts the program, for a test that must talk to it while it runs.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.current_dir(self.folder()).env_remove("RINGFORT_OPTIONS");
        command
    }

    /// Prepares a run.
    pub fn launch(&self) -> Launch {
        self.command().into()
    }

    /// Prepares a run with this `RINGFORT_OPTIONS`.
    pub fn options(&self, options: impl AsRef<OsStr>) -> Launch {
        self.launch().options(options)
    }

    /// Prepares a run with these arguments.
    pub fn args(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Launch {
        self.launch().args(arguments)
    }

    /// Runs the program as it is.
    pub fn run(&self) -> Run {
        self.launch().run()
    }
}
