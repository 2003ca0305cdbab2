//! Kills, full disks, forks and other processes.

use std::os::unix::process::ExitStatusExt;

use crate::{Folder, SECRET};

#[test]
fn a_kill_leaves_every_synced_write() {
    let folder = Folder::new();
    assert_eq!(folder.case("sync_and_die").status.signal(), Some(9));
    assert_eq!(folder.case("cat").ok(), format!("mfd{}", "\0".repeat(8189)));
}

#[test]
fn a_full_disk_fails_the_call_and_leaves_the_earlier_contents() {
    let folder = Folder::with_file();
    folder.case("full_disk").ok();
    assert_eq!(folder.case("cat").ok().trim_end_matches('\0'), SECRET);
}

#[test]
fn a_writer_keeps_other_processes_out_and_a_reader_does_not() {
    let folder = Folder::new();
    let run = folder.case("second_process");
    run.ok();
    assert!(run.stderr.contains("data.db: another process has it open"), "{}", run.stderr);
    assert!(run.stderr.contains("data.db: another process is writing it"), "{}", run.stderr);
    assert!(folder.case("cat").ok().starts_with("w\0"));
}

#[test]
fn a_daemon_keeps_the_files_that_it_had_open() {
    let folder = Folder::new();
    folder.case("become_a_daemon").ok();
    // The daemon may not have let go of its lock yet.
    folder.write("data.db.copy", folder.read("data.db"));
    std::fs::rename(folder.path("data.db.copy"), folder.path("data.db")).unwrap();
    assert_eq!(folder.case("cat").ok(), "before after");
}
