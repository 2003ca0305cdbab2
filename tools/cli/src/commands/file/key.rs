//! Key files: making one, and reading one.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ringfort_vault::{Key, LONGEST_KEY_FILE};

use super::draft::{Access, Draft};
use super::{input_name, open_input};
use crate::output::Output;
use crate::text;

/// Make a key
///
/// The file holds 32 random bytes in hexadecimal, and only its owner can read it. An existing file
/// is never replaced. Keep a copy: nothing can open a file without its key.
#[derive(clap::Args)]
pub struct Keygen {
    /// The new key file; - for standard output
    key: Output,
}

impl Keygen {
    pub fn run(&self) -> Result<()> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).context("the system gives no random numbers")?;
        let text = hex::encode(bytes) + "\n";
        if self.key.is_stream() {
            return self.key.write(text.as_bytes());
        }
        let name = self.key.name();
        ensure!(!self.key.exists(), "{name} already exists, and a key file is never overwritten");
        let written = Draft::new(self.key.path(), Access::Private, false).and_then(|draft| {
            draft.file().write_all(text.as_bytes())?;
            draft.publish()
        });
        written.with_context(|| format!("cannot write {name}"))
    }
}

#[derive(clap::Args)]
pub struct KeyFile {
    /// The key: 16 or 32 bytes, raw or in hexadecimal; - for standard input
    #[arg(long = "key-file", visible_alias = "key", value_name = "KEY")]
    pub path: PathBuf,
}

impl KeyFile {
    /// `input` is the other file that the command reads.
    pub fn read(&self, input: &Path) -> Result<Key> {
        let (path, name) = (self.path.as_path(), input_name(&self.path));
        ensure!(path != "-" || input != "-", "the key and the file cannot both be standard input");
        let (file, mut bytes) = (open_input(path)?, Vec::new());
        let read = (&file).take(LONGEST_KEY_FILE as u64 + 1).read_to_end(&mut bytes);
        read.with_context(|| format!("cannot read {name}"))?;
        let key = Key::parse(&bytes).with_context(|| format!("{name} is not a key file"))?;
        // The modes of Gramine's keys mean nothing outside the enclave.
        let about = file.metadata()?;
        if about.is_file() && about.permissions().mode() & 0o044 != 0 && !path.starts_with("/dev") {
            text::say_warning(format!("others can read the key in {name}; `chmod 600` stops that"));
        }
        Ok(key)
    }
}
