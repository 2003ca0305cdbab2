//! `ringfort file open` and `ringfort file verify`.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ringfort_tune::{Finding, Severity};
use ringfort_vault::{BLOCK, Error, Key, Root};

use super::disk::{self, Disk, Vault, cause};
use super::draft::{Access, Destination};
use super::key::KeyFile;
use super::{CHUNK, input_name, open_input};
use crate::output::{self, Output};
use crate::progress::Progress;
use crate::{json, text};

/// Decrypt a file
///
/// OUT appears only when all of IN has been checked, and only its owner can read it. For standard
/// output, IN is checked whole before the first byte is written.
#[derive(clap::Args)]
pub struct Open {
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    to: Destination,
}

impl Open {
    pub fn run(&self) -> Result<()> {
        let Self { source, to } = self;
        let key = source.key.read(&source.input)?;
        let draft = to.start(Access::Private, source.json.as_ref(), source.inputs())?;
        let mut vault = source.open(&key)?;
        if let Some(mut draft) = draft {
            let progress = Progress::start("Opening");
            source.read(&mut vault, Holes::Skip, |offset, chunk| {
                draft.advance(offset);
                draft.file().write_all_at(chunk, offset).with_context(|| to.failure())
            })?;
            drop(progress);
            let published = draft.file().set_len(vault.size()).and_then(|()| draft.publish());
            published.with_context(|| to.failure())?;
        } else {
            source.check(&mut vault)?;
            let mut stream = to.output.stream().with_context(|| to.failure())?;
            let sent = source.read(&mut vault, Holes::Fill, |_, chunk| {
                stream.write_all(chunk).with_context(|| to.failure())
            });
            // A reader that has had enough, such as `head`, is no error.
            let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
            sent.or_else(|error| {
                if error.downcast_ref().is_some_and(is_closed) { Ok(()) } else { Err(error) }
            })?;
        }
        source.conclude(&vault)
    }
}

/// Check all of an encrypted file, and print its root
///
/// An older copy of the file passes too, unless --root names the state that it must be in.
#[derive(clap::Args)]
pub struct Verify {
    #[command(flatten)]
    pub source: Source,
}

impl Verify {
    pub fn run(&self) -> Result<()> {
        let source = &self.source;
        let outputs: Vec<_> = source.json.iter().collect();
        output::prepare(&outputs, source.inputs())?;
        let mut vault = source.open(&source.key.read(&source.input)?)?;
        source.check(&mut vault)?;
        let verdict = format!("{} is intact", input_name(&source.input));
        output::show(&super::summary(&verdict, &vault), &outputs)?;
        source.conclude(&vault)
    }
}

/// An encrypted file to read.
#[derive(clap::Args)]
pub struct Source {
    #[command(flatten)]
    key: KeyFile,
    /// The encrypted file; - for standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Refuse any state of the file but the one with this root, which catches a rollback
    #[arg(long, value_name = "HEX")]
    root: Option<Root>,
    /// Write the size, cipher, root and findings as JSON; - for standard output
    #[arg(long, value_name = "OUT")]
    pub json: Option<Output>,
}

/// What is done with the parts that were never written.
#[derive(Clone, Copy, PartialEq)]
enum Holes {
    Skip,
    Fill,
}

impl Source {
    fn inputs(&self) -> [&PathBuf; 2] {
        [&self.input, &self.key.path]
    }

    fn open(&self, key: &Key) -> Result<Vault> {
        let mut file = open_input(&self.input)?;
        let open = |file: &File| {
            let disk = Disk::new(file, false).map_err(Error::Disk)?;
            Vault::open(disk, disk::workspace(), key, self.root)
        };
        if file.metadata()?.is_file() && file.stream_position()? == 0 {
            disk::exclude_writers(&file).with_context(|| input_name(&self.input))?;
            return open(&file).map_err(|error| self.blame(error));
        }
        // The blocks of a file lie in any order, so a stream is copied. A wrong one may be endless.
        let mut copy = disk::scratch()?;
        let failure = || format!("cannot copy {} to TMPDIR", input_name(&self.input));
        io::copy(&mut (&file).take(2 * BLOCK as u64), &mut copy).with_context(failure)?;
        match open(&copy) {
            Err(Error::File(fault)) if !fault.is_tampering() => Err(self.blame(fault.into())),
            _ => {
                io::copy(&mut file, &mut copy).with_context(failure)?;
                open(&copy).map_err(|error| self.blame(error))
            }
        }
    }

    fn check(&self, vault: &mut Vault) -> Result<()> {
        let _progress = Progress::start("Checking");
        self.read(vault, Holes::Skip, |_, _| Ok(()))
    }

    /// Gives `take` the contents in order, each piece with its offset.
    fn read(
        &self,
        vault: &mut Vault,
        holes: Holes,
        mut take: impl FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut chunk, mut offset) = (vec![0; CHUNK], 0);
        while offset < vault.size() {
            if holes == Holes::Skip {
                offset = vault.next_data(offset).map_err(|error| self.blame(error))?;
            }
            let count = vault.read(offset, &mut chunk).map_err(|error| self.blame(error))?;
            take(offset, &chunk[..count])?;
            offset += count as u64;
        }
        Ok(())
    }

    fn blame(&self, error: Error<io::Error>) -> anyhow::Error {
        cause(error).context(input_name(&self.input))
    }

    fn conclude(&self, vault: &Vault) -> Result<()> {
        let mut findings = Vec::new();
        if !vault.was_closed() {
            let message = format!(
                "{}: its last writer did not close it, so it has only what that writer had synced",
                input_name(&self.input)
            );
            text::say_warning(&message);
            findings.push(Finding {
                id: "not-closed",
                severity: Severity::Warning,
                line: None,
                message,
            });
        }
        json::write(self.json.as_ref(), || super::document(vault, &findings))
    }
}
