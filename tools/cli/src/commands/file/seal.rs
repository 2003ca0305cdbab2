//! `ringfort file seal`.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ringfort_vault::{Cipher, Key};

use super::disk::{self, Disk, Vault, cause};
use super::draft::{Access, Destination, Draft};
use super::key::KeyFile;
use super::{CHUNK, CIPHERS, input_name, open_input, output_name};
use crate::output::{self, Output};
use crate::progress::Progress;
use crate::{json, options};

/// Encrypt a file, and print its root
///
/// OUT appears only when it is whole and on the disk. For standard output, the encrypted file is
/// first made in TMPDIR.
#[derive(clap::Args)]
pub struct Seal {
    #[command(flatten)]
    key: KeyFile,
    /// The plain file; - for standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    #[command(flatten)]
    to: Destination,
    /// AEGIS-128X2, which is the faster, or AES-256-GCM
    #[arg(long, default_value = "aegis", ignore_case = true)]
    #[arg(value_parser = options::one_of(CIPHERS))]
    cipher: Cipher,
    /// Write the size, cipher and root as JSON; - for standard output
    #[arg(long, value_name = "OUT")]
    json: Option<Output>,
}

impl Seal {
    pub fn run(&self) -> Result<()> {
        let Self { to, json, .. } = self;
        ensure!(!to.output.is_terminal(), "will not write an encrypted file to a terminal");
        let (key, plain) = (self.key.read(&self.input)?, open_input(&self.input)?);
        let draft = to.start(Access::Usual, json.as_ref(), [&self.input, &self.key.path])?;
        let vault = if let Some(mut draft) = draft {
            let vault =
                self.seal(&plain, &key, Disk::new(draft.file(), true)?, Some(&mut draft))?;
            draft.publish().with_context(|| to.failure())?;
            vault
        } else {
            let mut sealed = disk::scratch()?;
            let vault = self.seal(&plain, &key, Disk::new(&sealed, false)?, None)?;
            let sent = to.output.stream().and_then(|mut stream| io::copy(&mut sealed, &mut stream));
            sent.with_context(|| to.failure())?;
            vault
        };
        let summary = super::summary(&format!("Sealed {}", output_name(&to.output)), &vault);
        output::show(&summary, &[&to.output].into_iter().chain(json).collect::<Vec<_>>())?;
        json::write(json.as_ref(), || super::document(&vault, &[]))
    }

    fn seal(
        &self,
        plain: &File,
        key: &Key,
        disk: Disk,
        mut draft: Option<&mut Draft>,
    ) -> Result<Vault> {
        // A spinner would write over what is being typed.
        let _progress = (!plain.is_terminal()).then(|| Progress::start("Sealing"));
        let failure =
            if draft.is_some() { self.to.failure() } else { "cannot write in TMPDIR".into() };
        let failed = |error| cause(error).context(failure.clone());
        let mut vault = Vault::create(disk, disk::workspace(), key, self.cipher).map_err(failed)?;
        let mut chunk = Vec::with_capacity(CHUNK);
        loop {
            chunk.clear();
            let read = plain.take(CHUNK as u64).read_to_end(&mut chunk);
            read.with_context(|| format!("cannot read {}", input_name(&self.input)))?;
            let mut rest = chunk.as_slice();
            while !rest.is_empty() {
                rest = &rest[vault.write(vault.size(), rest).map_err(failed)?..];
            }
            if let Some(draft) = &mut draft {
                draft.advance(vault.size());
            }
            if chunk.len() < CHUNK {
                vault.close().map_err(failed)?;
                return Ok(vault);
            }
        }
    }
}
