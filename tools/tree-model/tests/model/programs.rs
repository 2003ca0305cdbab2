//! The arguments that a script's interpreter gets, beside those that Linux gives it.

use std::fs;
use std::path::Path;
use std::process::Command;

use ringfort_tree_model::{Obstacle, Program, Refusal};

/// Prints each argument in brackets.
const PRINTER: &str = "/usr/bin/printf [%s]";

/// Another process writes it, since a file that a fork of this one holds open cannot be run.
fn script(path: &Path, line: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-ec", r#"printf '#!%s\nbody\n' "$1" >"$0"; chmod +x "$0""#]).arg(path).arg(line);
    assert!(shell.status().unwrap().success());
}

fn resolve(path: &Path) -> Result<Program, Refusal> {
    Program::resolve(path, vec!["name".into(), "a b".into()], |qemu| Some(qemu.into()))
}

#[track_caller]
fn agrees_with_linux(path: &Path) {
    let ours = resolve(path).ok().map(|it| Command::new(it.file).args(&it.arguments[1..]).output());
    let linux = Command::new(path).arg("a b").output().ok();
    assert_eq!(ours.map(Result::unwrap), linux, "{:?}", fs::read_to_string(path));
}

#[test]
fn a_first_line_is_split_as_linux_splits_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("script");
    for line in [
        PRINTER,
        " \t/usr/bin/printf \t <%s> two\twords \t",
        "/usr/bin/printf %s\r",
        "/bin/echo ",
        "/bin/echo\r",
    ] {
        script(&path, line);
        agrees_with_linux(&path);
    }
    assert_eq!(resolve(&path).unwrap_err().interpreter.unwrap(), Path::new("/bin/echo\r"));
}

#[test]
fn scripts_are_followed_as_far_as_linux_follows_them() {
    let folder = tempfile::tempdir().unwrap();
    let path = |depth: u32| folder.path().join(depth.to_string());
    script(&path(1), PRINTER);
    for depth in 2..=6 {
        script(&path(depth), &format!("{} -{depth}", path(depth - 1).display()));
        agrees_with_linux(&path(depth));
    }
    assert!(resolve(&path(5)).is_ok());
    assert!(matches!(resolve(&path(6)).unwrap_err().obstacle, Obstacle::TooDeep));
}
