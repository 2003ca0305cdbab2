//! `ringfort file`: keys, and whole files in the format of the `file` store.

mod disk;
mod draft;
mod key;
mod open;
mod seal;

use std::process::ExitCode;

use anyhow::Result;
use ringfort_tune::{Finding, Severity, counted};
use ringfort_vault::{Cipher, Fault};
use serde_json::{Value, json};

use self::disk::Vault;
use crate::input::{input_name, open_input};
use crate::output::Output;
use crate::{json, text};

/// How much is read or written at once. It stays in a core's own cache.
const CHUNK: usize = 256 << 10;

/// As `RINGFORT_OPTIONS` names them.
const CIPHERS: [(&str, Cipher); 2] = [("aegis", Cipher::Aegis), ("aes-gcm", Cipher::AesGcm)];

/// Make keys, and seal, open and verify encrypted files
///
/// These are the files that a program built with -fringfort-files reads and writes. The exit status
/// is 1 for a wrong key and for a file that was cut, extended, altered or rolled back, and 2 for a
/// file that is plain, in a newer format or being written.
#[derive(clap::Subcommand)]
pub enum File {
    Keygen(key::Keygen),
    Seal(seal::Seal),
    Open(open::Open),
    Verify(open::Verify),
}

impl File {
    pub fn run(self) -> Result<ExitCode> {
        let (outcome, json) = match &self {
            Self::Keygen(command) => (command.run(), None),
            Self::Seal(command) => (command.run(), None),
            Self::Open(command) => (command.run(), command.source.json.as_ref()),
            Self::Verify(command) => (command.run(), command.source.json.as_ref()),
        };
        let Err(error) = outcome else { return Ok(ExitCode::SUCCESS) };
        let Some(id) = error.downcast_ref().copied().and_then(problem) else { return Err(error) };
        let message = format!("{error:#}");
        text::say_error(&message);
        let finding = Finding { id, severity: Severity::Error, line: None, message };
        json::write(json, || json!({ "findings": [finding] }))?;
        Ok(ExitCode::FAILURE)
    }
}

/// The finding for a fault that fails the check. The others make the input unreadable.
fn problem(fault: Fault) -> Option<&'static str> {
    match fault {
        Fault::WrongKey => Some("wrong-key"),
        Fault::Empty | Fault::Cut => Some("file-cut"),
        Fault::Extended => Some("file-extended"),
        Fault::Altered => Some("file-altered"),
        Fault::WrongRoot => Some("wrong-root"),
        Fault::Plain
        | Fault::Newer(_)
        | Fault::UnknownCipher(_)
        | Fault::TooLarge
        | Fault::Poisoned => None,
    }
}

fn output_name(output: &Output) -> String {
    if output.is_stdout() { "standard output".into() } else { output.name() }
}

fn cipher_name(vault: &Vault) -> &'static str {
    let found = CIPHERS.iter().find(|(_, cipher)| *cipher == vault.cipher());
    found.expect("each cipher has a name").0
}

/// What people are told of a sound file. The root has a line of its own, for scripts.
fn summary(verdict: &str, vault: &Vault) -> String {
    let (size, cipher) = (counted(vault.size(), "byte"), cipher_name(vault));
    format!("{verdict}: {size}, under {cipher}.\nRoot: {}\n", vault.root())
}

fn document(vault: &Vault, findings: &[Finding]) -> Value {
    json!({
        "size_bytes": vault.size(),
        "cipher": cipher_name(vault),
        "root": vault.root().to_string(),
        "closed": vault.was_closed(),
        "findings": findings,
    })
}
