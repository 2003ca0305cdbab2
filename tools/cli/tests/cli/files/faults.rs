//! Each kind of bad file has its own message and status, and gives no output.

use std::collections::HashSet;
use std::fs::File;

use super::{bytes, desk, listing, root, shell};

#[test]
fn each_kind_of_bad_file_is_named_and_leaves_nothing() {
    let desk = desk();
    let whole = bytes(&desk, "sealed");
    let with = |at: usize, change: u8| {
        let mut changed = whole.clone();
        changed[at] ^= change;
        changed
    };
    desk.run("file keygen other").exits(0);
    desk.run("file seal --key other plain foreign").exits(0);
    let faults = [
        (bytes(&desk, "foreign"), "wrong key", Some("wrong-key")),
        (Vec::new(), "it is empty", Some("file-cut")),
        (whole[..whole.len() - 4096].to_vec(), "truncated", Some("file-cut")),
        ([&whole[..], b"\n"].concat(), "extended", Some("file-extended")),
        (with(whole.len() - 1, 1), "altered", Some("file-altered")),
        (bytes(&desk, "plain"), "not an encrypted file", None),
        (with(8, 3), "format version 2", None),
    ];
    let mut messages = HashSet::new();
    for (file, words, finding) in &faults {
        desk.write("bad", file);
        let (before, status) = (listing(&desk), if finding.is_some() { 1 } else { 2 });
        for command in ["verify --key key bad", "open --key key bad out", "open --key key bad -"] {
            let said = desk.run(&format!("file {command}")).exits(status);
            assert!(said.err.starts_with("error: bad: ") && said.err.contains(words), "{said:?}");
            assert_eq!((said.out.as_str(), listing(&desk)), ("", before.clone()));
            messages.insert(said.err);
        }
        let piped = shell(&desk, "ringfort file open --key key <(cat bad) -").exits(status);
        assert!(piped.out.is_empty() && piped.err.contains(words), "{piped:?}");
        if let Some(id) = finding {
            let said = desk.run("file verify --key key bad --json -").exits(1);
            said.document().finds(id, "error", &[words]);
        }
    }
    assert_eq!(messages.len(), faults.len());
    desk.run("file verify --key key absent").refuses("cannot read absent");
    desk.run("file seal --key key . out").refuses("it is a folder");
}

#[test]
fn an_older_file_passes_unless_the_root_is_pinned() {
    let desk = desk();
    let old = bytes(&desk, "sealed");
    let new = desk.run("file seal --key key --force plain sealed").exits(0);
    let pinned = format!("--key key --root {} sealed", root(&new).to_uppercase());
    assert_eq!(root(&desk.run(&format!("file verify {pinned}")).exits(0)), root(&new));

    desk.write("sealed", old);
    desk.run("file verify --key key sealed").exits(0);
    let said = desk.run(&format!("file open {pinned} out --json -")).exits(1);
    said.document().finds("wrong-root", "error", &["rolled back"]);
    assert!(!desk.path("out").exists());
    desk.run("file verify --key key --root 12ab sealed").refuses("64 hexadecimal digits");
}

#[test]
fn a_file_that_was_not_closed_passes_with_a_warning() {
    let desk = desk();
    assert_eq!(desk.run("file verify --key key sealed").exits(0).err, "");
    let mut crashed = bytes(&desk, "sealed");
    crashed[11] = b'W';
    crashed.extend([0xaa; 5000]);
    desk.write("sealed", crashed);
    let said = desk.run("file verify --key key sealed --json -").exits(0);
    assert!(said.err.contains("warning: sealed: its last writer did not close it"), "{said:?}");
    let document = said.document();
    document.finds("not-closed", "warning", &["synced"]);
    assert_eq!(document.0["closed"], false);
}

#[test]
fn a_writer_keeps_the_commands_away_and_a_reader_does_not() {
    let desk = desk();
    let held = File::open(desk.path("sealed")).unwrap();
    held.lock().unwrap();
    for command in ["verify sealed", "open sealed out", "seal --force plain sealed"] {
        desk.run(&format!("file {command} --key key")).refuses("has it open for writing");
    }
    held.lock_shared().unwrap();
    desk.run("file verify --key key sealed").exits(0);
}
