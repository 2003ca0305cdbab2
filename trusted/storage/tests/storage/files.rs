//! Limits, room, and what the copies of one program share.

use ringfort_requests::storage::Failure;
use ringfort_requests::{CURRENT_FOLDER, Errno, Request};
use ringfort_storage::{LARGEST_FILE, MAX_CALLERS, MAX_NODES, MAX_STORES};

use crate::rig::{Answer, Client, FIRST, Files, O_CREAT, O_RDWR, Rig, file_name, pattern, secret};

const F_GETLK: u64 = 5;
const F_SETLK: u64 = 6;
const F_SETLKW: u64 = 7;
const READ: u64 = 0;
const WRITE: u64 = 1;
const UNLOCK: u64 = 2;

const AGAIN: Answer = Err(Failure::Errno(Errno::AGAIN));

fn lock(client: Client, command: u64, kind: u64, start: u64, len: u64) -> Answer {
    client.ask(Request::LockRange { file: 3, command, kind, whence: 0, start, len }, &[])
}

fn copies(rig: &Rig) -> [Client<'_>; 2] {
    [(); 2].map(|()| {
        let client = rig.start(1);
        client.open("shared", O_RDWR | O_CREAT, 3).unwrap();
        client
    })
}

#[test]
fn copies_see_each_others_writes_and_locks_until_one_closes_or_dies() {
    let rig = Rig::over(Files::new());
    let [first, second] = copies(&rig);
    first.write(3, 0, b"at once").unwrap();
    assert_eq!(second.read(3, 0, 100).unwrap(), b"at once");

    lock(first, F_SETLK, WRITE, 10, 0).unwrap();
    lock(first, F_SETLK, UNLOCK, 20, 10).unwrap();
    lock(first, F_SETLK, READ, 40, 5u64.wrapping_neg()).unwrap();
    let ways = [9, 10, 19, 20, 29, 30, 35, 39, 40].map(|at| lock(second, F_GETLK, WRITE, at, 1));
    assert_eq!(ways, [UNLOCK, WRITE, WRITE, UNLOCK, UNLOCK, WRITE, READ, READ, WRITE].map(Ok));
    assert_eq!(lock(second, F_SETLK, READ, 35, 5), Ok(0));
    assert_eq!(lock(second, F_SETLK, READ, 35, 6), AGAIN);
    assert_eq!(lock(second, F_SETLKW, READ, 35, 6), Err(Failure::Wait));

    // Closing any descriptor of the file frees them, as POSIX has it.
    first.load("shared").unwrap();
    assert_eq!(lock(second, F_SETLK, WRITE, 0, 0), Ok(0));
    assert_eq!(lock(first, F_SETLK, READ, 0, 1), AGAIN);
    second.kill();
    assert_eq!(lock(first, F_SETLK, READ, 0, 1), Ok(0));
}

#[test]
fn a_lock_of_the_whole_file_lasts_until_its_last_descriptor_closes() {
    let rig = Rig::over(Files::new());
    let [first, second] = copies(&rig);
    let exclusive = |client: Client| client.ask(Request::LockFile { file: 3, operation: 6 }, &[]);
    exclusive(first).unwrap();
    assert_eq!(lock(second, F_SETLK, WRITE, 0, 0), Ok(0));
    first.ask(Request::Duplicate { file: 3, to: 4 }, &[]).unwrap();
    first.close(3).unwrap();
    assert_eq!(exclusive(second), AGAIN);
    first.close(4).unwrap();
    assert_eq!(exclusive(second), Ok(0));
}

#[test]
fn the_current_folder_follows_a_rename_and_holds_nothing_once_it_is_removed() {
    let rig = Rig::over(Files::new());
    let client = rig.start(1);
    let current = || client.fetch(Request::CurrentFolder {}.encode());
    assert_eq!(current().unwrap(), b"/");
    client.make_folder("a").unwrap();
    client.ask(Request::Enter { folder: CURRENT_FOLDER, path: 1 }, b"a").unwrap();
    client.rename("/a", "../../tmp/b").unwrap();
    assert_eq!(current().unwrap(), b"/tmp/b");
    client.remove("/tmp/b", 0x200).unwrap();
    assert_eq!(current(), Err(Errno::NOENT.into()));
    assert_eq!(client.save("c", b""), Err(Errno::NOENT.into()));
}

#[test]
fn a_store_takes_its_most_nodes_and_largest_file_and_no_more() {
    let rig = Rig::over(Files::new());
    let client = rig.start(1);
    for index in 3..MAX_NODES {
        client.make_folder(&index.to_string()).unwrap();
    }
    let name = "n".repeat(255);
    assert_eq!(client.make_folder(&format!("{name}n")), Err(Errno::NAMETOOLONG.into()));
    client.open(&name, O_RDWR | O_CREAT, 3).unwrap();
    assert_eq!(client.make_folder("more"), Err(Errno::NOSPC.into()));
    assert_eq!(client.write(3, LARGEST_FILE - 1, b"yz"), Ok(1));
    assert_eq!(client.write(3, LARGEST_FILE, b"z"), Err(Errno::FBIG.into()));
    client.exit().unwrap();
    let client = rig.start(1);
    client.open(&name, 0, 3).unwrap();
    assert_eq!(client.read(3, LARGEST_FILE - 2, 9).unwrap(), b"\0y");
}

#[test]
fn the_room_of_removed_files_is_used_again() {
    let rig = Rig::over(Files::new());
    let client = rig.start(1);
    for round in 0..20 {
        client.save(&format!("file {round}"), &pattern(round, 1 << 20)).unwrap();
        client.remove(&format!("file {round}"), 0).unwrap();
        client.make_folder(&format!("folder {round}")).unwrap();
    }
    assert!(rig.host.files()[&file_name(1)].len() < 3 << 20);
}

#[test]
fn callers_that_die_in_silence_do_not_fill_the_server() {
    let rig = Rig::over(Files::new());
    let open: Vec<_> = (0..=u8::MAX).map(|program| rig.start(program)).collect();
    assert_eq!(open.iter().filter(|client| client.root().is_ok()).count(), MAX_STORES);
    let late = rig.start_with(FIRST, |versions| secret(0, !versions));
    assert_eq!(late.root(), Err(Errno::NFILE.into()));
    open[7].kill();
    late.root().unwrap();
    (0..2 * MAX_CALLERS).for_each(|_| rig.start(1).kill());
}
