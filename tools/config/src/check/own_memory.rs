//! What makes Gramine itself use more of the enclave than a native run can show.

use crate::Problem;
use crate::preload::{MOUNTS, TRUSTED_FILES};
use crate::side::Side;

/// The trusted files that the tuner's allowance for Gramine covers.
const ALLOWED_FILES: usize = 20_000;

pub fn check(side: &Side) -> impl Iterator<Item = Problem> {
    tmpfs(side).into_iter().chain(trusted_files(side))
}

/// A file's buffer doubles as it grows, and the old one is held meanwhile (`libos_fs_mem.c`).
fn tmpfs(side: &Side) -> Option<Problem> {
    let mounts = side.list(MOUNTS);
    let mut types = mounts.iter().filter_map(|mount| mount.field("type"));
    let message = "files on a tmpfs mount live in the enclave, and a native run does not show them; \
                   without EDMM, add three times the size of what the program writes there";
    let (_, mount) = types.find(|(kind, _)| *kind == "tmpfs")?;
    Some(Problem::note("tmpfs-mount", Some(side.line(mount)), message))
}

fn trusted_files(side: &Side) -> Option<Problem> {
    let count = side.list(TRUSTED_FILES).len();
    let message = format!(
        "Gramine keeps about 1.4 KiB for each of the {count} trusted files, and advised sizes allow \
         for {ALLOWED_FILES}; list fewer, or raise the margin"
    );
    (count > ALLOWED_FILES).then(|| Problem::warning("many-trusted-files", None, message))
}
