//! Writing an edit to disk.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use ringfort_config::{Config, Edit, Error, Runtime};
use tempfile::TempDir;

use crate::support::{proposal, sample};

const RUNTIME: Runtime = Runtime::OpenEnclave;

fn file() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("enclave.conf");
    fs::write(&path, sample(RUNTIME)).unwrap();
    (folder, path)
}

fn edit(path: &Path) -> Edit {
    Config::open(path, None).unwrap().edit(&proposal(false)).unwrap()
}

#[test]
fn a_write_follows_a_link_and_keeps_the_mode() {
    let (folder, path) = file();
    fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
    let link = folder.path().join("link");
    symlink("enclave.conf", &link).unwrap();
    let first = edit(&link);
    first.write().unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), first.text);
    assert!(link.is_symlink());
    let written = fs::metadata(&path).unwrap();
    assert_eq!(written.mode() & 0o777, 0o640);

    edit(&link).write().unwrap();
    assert_eq!(fs::metadata(&path).unwrap().ino(), written.ino());
}

#[test]
fn a_file_that_changed_after_it_was_read_is_left_alone() {
    let (folder, path) = file();
    let stale = edit(&path);
    fs::write(&path, "NumTCS=9").unwrap();
    assert!(matches!(stale.write(), Err(Error::Changed)));
    assert_eq!(fs::read_to_string(&path).unwrap(), "NumTCS=9");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

/// The test runs itself again with no room for files. There, a write fails as on a full disk if
/// `SIGXFSZ` is ignored, and kills the process if it is not.
#[test]
fn a_full_disk_or_a_kill_leaves_the_old_file() {
    const PATH: &str = "RINGFORT_TEST_CONFIG";
    if let Some(path) = std::env::var_os(PATH) {
        assert!(matches!(edit(path.as_ref()).write(), Err(Error::Write(_))));
        return;
    }
    for (trap, status) in [("trap '' XFSZ;", Some(0)), ("", None)] {
        let (folder, path) = file();
        let script = format!("{trap} ulimit -c 0; ulimit -f 0; exec \"$0\" a_full_disk_or_a_kill");
        let mut child = Command::new("sh");
        child.args(["-c", &script]).arg(std::env::current_exe().unwrap()).env(PATH, &path);
        assert_eq!(child.output().unwrap().status.code(), status);
        assert_eq!(fs::read_to_string(&path).unwrap(), sample(RUNTIME));
        assert!(status.is_none() || fs::read_dir(folder.path()).unwrap().count() == 1);
    }
}
