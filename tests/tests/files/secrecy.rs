//! What the disk's owner can see and do.

use std::fs;
use std::os::unix::fs::symlink;

use crate::{CASES, Folder, SECRET, assert_fails, build};

fn secrets(bytes: &[u8]) -> usize {
    bytes.windows(SECRET.len()).filter(|&window| window == SECRET.as_bytes()).count()
}

#[test]
fn no_road_puts_plaintext_on_the_disk() {
    let (folder, control) = (Folder::new(), Folder::new());
    folder.case("write_by_every_road").ok();
    assert_eq!(secrets(&folder.read("data.db")), 0);
    assert_eq!(secrets(folder.case("cat").ok().as_bytes()), 3);

    let plain = build(include_str!("cases.c")).plain();
    control.launch(&plain, "").arg("write_by_every_road").run().ok();
    assert_eq!(secrets(&control.read("data.db")), 3);
}

#[test]
fn a_call_that_would_go_around_the_store_fails() {
    let folder = Folder::new();
    folder.case("side_doors").ok();
    assert_eq!(secrets(&folder.read("temporary.db")), 0);
    assert_eq!(folder.case("cat").ok(), "Kept");
}

#[test]
fn the_text_of_a_path_decides_and_not_where_it_leads() {
    let folder = Folder::new();
    fs::create_dir_all(folder.path("private/inner")).unwrap();
    symlink("elsewhere", folder.path("link.db")).unwrap();
    for (directory, path, on_disk, is_encrypted) in [
        (".", "link.db", "elsewhere", true),
        (".", "private//./a", "private/a", true),
        ("private", "inner/b", "private/inner/b", true),
        ("private", "../c", "c", false),
        (".", "d.db.txt", "d.db.txt", false),
    ] {
        folder.launch(&CASES, "").args([directory, path]).run().ok();
        assert_eq!(secrets(&folder.read(on_disk)) == 0, is_encrypted, "{path}");
    }
}

#[test]
fn each_fault_of_a_file_has_its_message_and_changes_nothing() {
    let folder = Folder::with_file();
    let sound = folder.read("data.db");
    let with = |at: usize, byte: u8| [&sound[..at], &[byte], &sound[at + 1..]].concat();
    for (bytes, message) in [
        (b"plain text".to_vec(), "data.db: it is not an encrypted file"),
        (sound[..sound.len() - 1].to_vec(), "integrity check failed: the file is truncated"),
        ([&sound[..], &[0]].concat(), "integrity check failed: the file has been extended"),
        (with(5000, !sound[5000]), "integrity check failed: the file has been altered"),
        (with(8, 9), "it has format version 9"),
    ] {
        folder.write("data.db", &bytes);
        let run = folder.case("cat");
        assert_fails(&run, message);
        assert_eq!(run.stdout, "");
        assert!(folder.read("data.db") == bytes);
    }
    folder.write("data.db", sound);
    assert_eq!(folder.case("cat").ok(), SECRET);
}

#[test]
fn the_key_comes_from_a_file_or_a_callback() {
    let folder = Folder::with_file();
    folder.write("key", [0x11; 16]);
    assert_eq!(folder.case("cat").ok(), SECRET);
    assert_fails(&folder.launch(&CASES, "stats=./key").arg("cat").run(), "would overwrite it");
    folder.write("key", "22".repeat(16));
    assert_fails(&folder.case("append"), "data.db: wrong key");
    assert_fails(&folder.case("cat"), "data.db: wrong key");
    assert_eq!(folder.case("cat_with_callback").ok(), SECRET);
    folder.write("key", "hunter2");
    assert_fails(&folder.case("cat"), "key: a key is 16 or 32 random bytes");
    fs::remove_file(folder.path("key")).unwrap();
    assert_fails(&folder.case("cat"), "key: No such file");
    assert_fails(
        &folder.launch(&CASES, "").options("").arg("cat").run(),
        "no key: give the option",
    );
}

#[test]
fn a_rollback_is_caught_with_a_pinned_root_and_only_so() {
    let folder = Folder::with_file();
    let old = folder.read("data.db");
    folder.case("append").ok();
    let pin = format!("root=data.db:{}", folder.case("print_root").ok());
    assert_eq!(folder.launch(&CASES, &pin).arg("cat").run().ok(), SECRET.repeat(2));

    for earlier in [&old[..], &[]] {
        folder.write("data.db", earlier);
        assert_fails(&folder.launch(&CASES, &pin).arg("cat").run(), "rolled back");
    }
    folder.write("data.db", old);
    assert_eq!(folder.case("cat").ok(), SECRET);
}

#[test]
fn a_pin_follows_the_programs_own_commits() {
    let run = Folder::new().case("pin_and_change");
    assert_fails(&run, "same.db: integrity check failed: the file was rolled back");
    assert_eq!(run.stdout, "followed");
}
