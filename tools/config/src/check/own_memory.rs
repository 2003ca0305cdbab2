//! What makes Gramine itself use more of the enclave than a native run can show.

use toml_edit::{Array, Value};

use crate::Problem;
use crate::side::Side;
use crate::syntax::{Entry, Item};

/// The trusted files that the tuner's allowance for Gramine covers.
const ALLOWED_FILES: usize = 20_000;

pub fn check(side: &Side) -> impl Iterator<Item = Problem> {
    tmpfs(side).into_iter().chain(trusted_files(side))
}

/// A file's buffer doubles as it grows, and the old one is held meanwhile (`libos_fs_mem.c`).
fn tmpfs(side: &Side) -> Option<Problem> {
    let is_tmpfs = |entry: &&Entry| match &entry.item {
        Item::Text(text) => entry.key.starts_with("fs.mounts[") && text == "tmpfs",
        _ => inline_array(entry, "fs.mounts").iter().any(|mount| {
            mount.as_inline_table().and_then(|mount| mount.get("type")?.as_str()) == Some("tmpfs")
        }),
    };
    let message = "files on a tmpfs mount live in the enclave, and a native run does not show them; \
                   without EDMM, add three times the size of what the program writes there";
    let mount = side.entries.iter().find(is_tmpfs)?;
    Some(Problem::note("tmpfs-mount", Some(side.line(mount)), message))
}

fn trusted_files(side: &Side) -> Option<Problem> {
    const KEY: &str = "sgx.trusted_files";
    let files = |entry: &Entry| {
        let is_header = entry.item == Item::Header && entry.key.starts_with(KEY);
        usize::from(is_header) + inline_array(entry, KEY).len()
    };
    let count: usize = side.entries.iter().map(files).sum();
    let message = format!(
        "Gramine keeps about 1.4 KiB for each of the {count} trusted files, and advised sizes allow \
         for {ALLOWED_FILES}; list fewer, or raise the margin"
    );
    (count > ALLOWED_FILES).then(|| Problem::warning("many-trusted-files", None, message))
}

/// The elements of `entry`, if it is `key` and is written between brackets.
fn inline_array(entry: &Entry, key: &str) -> Array {
    match &entry.item {
        Item::Other(text) if entry.key == key => match text.parse() {
            Ok(Value::Array(array)) => array,
            _ => Array::new(),
        },
        _ => Array::new(),
    }
}
