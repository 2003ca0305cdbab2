//! A folder to work in, the programs to run there, and ways to look at what `ringfort` says.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use ringfort_base::Pages;
use serde_json::Value;
use tempfile::TempDir;

pub const MIB: u64 = 1 << 20;

pub const MANIFEST: &str = "# A manifest.\nlibos.entrypoint = \"/app\"\nsgx.debug = true\n";

pub const OCCLUM: &str = r#"{
  "resource_limits": {
    "kernel_space_heap_size": "32MB",
    "kernel_space_stack_size": "1MB",
    "user_space_size": "300MB",
    "max_num_of_threads": 32
  },
  "process": {
    "default_stack_size": "4MB",
    "default_heap_size": "32MB",
    "default_mmap_size": "100MB"
  },
  "feature": {}
}
"#;

pub const FORTANIX: &str =
    "[package]\nname = \"app\"\n\n[package.metadata.fortanix-sgx]\nthreads = 4\n";

/// An Intel SDK config with these tags.
pub fn sdk_config(tags: &[(&str, &str)]) -> String {
    let lines: Vec<_> =
        tags.iter().map(|(tag, value)| format!("  <{tag}>{value}</{tag}>\n")).collect();
    format!("<EnclaveConfiguration>\n{}</EnclaveConfiguration>\n", lines.concat())
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name)
}

/// Compiles one of `tests/programs`, and returns the path of the result, which is called `name`.
pub fn compiled(compiler: &[&str], file: &str, name: &str) -> PathBuf {
    // Another test process may be running the program, so it is replaced by a rename.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let scratch = tempfile::tempdir_in(folder).unwrap();
    let (fresh, program) = (scratch.path().join(name), folder.join(name));
    let mut cc = Command::new(compiler[0]);
    cc.args(&compiler[1..]).args(["-O1", "-D_GNU_SOURCE", "-pthread", "-o"]);
    assert!(cc.arg(&fresh).arg(source(file)).status().unwrap().success());
    std::fs::rename(fresh, &program).unwrap();
    program
}

static SCENES: LazyLock<PathBuf> = LazyLock::new(|| compiled(&["cc"], "scenes.c", "scenes"));

/// A new folder, which holds the program `./scenes`.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(&*SCENES, desk.path("scenes")).unwrap();
        desk
    }

    /// A desk on which `run.rec` is a recording of this scene.
    pub fn with(scene: &str) -> Self {
        let desk = Self::new();
        desk.run(&format!("record -o run.rec -- ./scenes {scene}")).exits(0);
        desk
    }

    /// Makes an installed tree in `folder`, with the command and these libraries.
    pub fn install(&self, folder: &str, libraries: &[&str]) {
        // Another process copies, since a file that a fork of this one holds open cannot be run.
        let script = r#"mkdir -p "$0/bin" "$0/lib/ringfort"; cp "$1" "$0/bin"; shift
            for library; do cp "$library" "$0/lib/ringfort"; done"#;
        let mut copy = Command::new("sh");
        copy.args(["-ec", script]).arg(self.path(folder)).arg(env!("CARGO_BIN_EXE_ringfort"));
        copy.args(libraries.iter().map(|name| ringfort_tests::library(name)));
        assert!(copy.status().unwrap().success());
    }

    /// Runs a script here, which must succeed.
    pub fn shell(&self, script: &str) {
        let mut shell = Command::new("sh");
        assert!(shell.args(["-ec", script]).current_dir(self.0.path()).status().unwrap().success());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ringfort"));
        command.args(arguments).current_dir(self.0.path()).env("NO_COLOR", "1");
        command
    }

    pub fn run_words(&self, arguments: &[&str]) -> Said {
        Said::from(self.command(arguments).output().unwrap())
    }

    /// Runs `ringfort` with arguments that hold no spaces.
    pub fn run(&self, arguments: &str) -> Said {
        self.run_words(&arguments.split(' ').collect::<Vec<_>>())
    }

    /// Runs a command with `--json -`, expects `status`, and returns the document.
    pub fn json(&self, arguments: &str, status: i32) -> Document {
        let (command, rest) = arguments.split_once(' ').unwrap();
        self.run(&format!("{command} --json - {rest}")).exits(status).document()
    }

    pub fn tune(&self, arguments: &str) -> Document {
        self.json(&format!("tune {arguments}"), 0)
    }
}

/// What one run of `ringfort` printed.
#[derive(Debug)]
pub struct Said {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<std::process::Output> for Said {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

impl Said {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn shows(self, text: &str) -> Self {
        assert!(self.out.contains(text), "{text:?} is not in:\n{}", self.out);
        self
    }

    /// It gave status 2, no result, and one message that holds `cause`.
    #[track_caller]
    pub fn refuses(self, cause: &str) {
        let said = self.exits(2);
        assert!(said.err.contains(cause), "{cause:?} is not in:\n{}", said.err);
        assert_eq!(
            (said.err.matches("error:").count(), said.out.as_str()),
            (1, ""),
            "{}",
            said.err
        );
    }

    pub fn document(self) -> Document {
        let document: Value = serde_json::from_str(&self.out).unwrap();
        assert_eq!(document["format"], 1);
        Document(document)
    }
}

#[derive(Debug)]
pub struct Document(pub Value);

impl Document {
    #[track_caller]
    pub fn number(&self, pointer: &str) -> u64 {
        self.0
            .pointer(pointer)
            .and_then(Value::as_u64)
            .unwrap_or_else(|| panic!("{pointer}: {self:#?}"))
    }

    /// The middle of a predicted time.
    pub fn ms(&self, pointer: &str) -> f64 {
        self.0.pointer(pointer).unwrap()[1].as_f64().unwrap()
    }

    pub fn setting(&self, key: &str) -> &Value {
        &self.0["settings"][key]
    }

    /// A setting in bytes, however its runtime spells those.
    #[track_caller]
    pub fn size(&self, key: &str) -> u64 {
        match self.setting(key) {
            Value::String(text) => match text.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).unwrap(),
                None => text.parse::<Pages>().unwrap().bytes(),
            },
            number => number.as_u64().unwrap_or_else(|| panic!("{key}: {self:#?}")),
        }
    }

    pub fn has(&self, id: &str) -> bool {
        self.0["findings"].as_array().unwrap().iter().any(|finding| finding["id"] == id)
    }

    /// Expects a finding whose message holds all of `words`, and returns that message.
    #[track_caller]
    pub fn finds(&self, id: &str, severity: &str, words: &[&str]) -> &str {
        let findings = self.0["findings"].as_array().unwrap();
        let alike = findings.iter().filter(|it| it["id"] == id && it["severity"] == severity);
        let mut messages = alike.filter_map(|finding| finding["message"].as_str());
        let found = messages.find(|message| words.iter().all(|word| message.contains(word)));
        found.unwrap_or_else(|| panic!("no {severity} {id} with {words:?} in {findings:#?}"))
    }
}
