//! What makes Gramine itself use more of the enclave than a native run can show.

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
    let is_tmpfs = |entry: &&Entry| {
        let is_type =
            entry.key.starts_with("fs.mounts[") && entry.key.rsplit('.').next() == Some("type");
        is_type && matches!(&entry.item, Item::Text(text) if text == "tmpfs")
    };
    let message = "files on a tmpfs mount live in the enclave, and a native run does not show them; \
                   without EDMM, add three times the size of what the program writes there";
    let mount = side.entries.iter().find(is_tmpfs)?;
    Some(Problem::note("tmpfs-mount", Some(side.line(mount)), message))
}

fn trusted_files(side: &Side) -> Option<Problem> {
    let is_file =
        |entry: &&Entry| entry.key.starts_with("sgx.trusted_files[") && entry.key.ends_with(']');
    let count = side.entries.iter().filter(is_file).count();
    let message = format!(
        "Gramine keeps about 1.4 KiB for each of the {count} trusted files, and advised sizes allow \
         for {ALLOWED_FILES}; list fewer, or raise the margin"
    );
    (count > ALLOWED_FILES).then(|| Problem::warning("many-trusted-files", None, message))
}
