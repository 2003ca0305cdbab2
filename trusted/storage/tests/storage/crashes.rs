//! A crash or a full disk, at each change in turn, leaves one whole commit.

use ringfort_requests::Errno;
use ringfort_requests::storage::Failure;

use crate::rig::{Answer, Client, FIRST, Files, O_CREAT, O_RDWR, Rig, pattern, secret};

const NEXT: u64 = FIRST + 1;

/// Two files and an asset, where they exist.
type Contents = [Option<Vec<u8>>; 3];
type Step = fn(Client) -> Answer;

/// Each ends in its only commit.
const STEPS: [Step; 5] = [
    |client| client.save("a", &pattern(1, 9000)),
    |client| client.set(0, 7, 0, &pattern(2, 5000)),
    |client| client.rename("a", "b").and_then(|_| client.save("a", &pattern(3, 20_000))),
    |client| client.set(0, 7, 0, &pattern(4, 6000)),
    |client| client.remove("b", 0).and_then(|_| client.exit()).map(|()| 0),
];

fn start(rig: &Rig, versions: u64) -> Client<'_> {
    rig.start_with(versions, |versions| secret(1, versions))
}

fn contents(files: Files) -> Contents {
    let rig = Rig::over(files);
    let client = start(&rig, NEXT);
    [client.load("a"), client.load("b"), client.get(0, 7)].map(|found| match found {
        Err(Failure::Errno(Errno::NOENT)) => None,
        found => Some(found.unwrap()),
    })
}

/// No store yet, and one that its first change must move to a newer key.
fn beginnings() -> [Files; 2] {
    let rig = Rig::over(Files::new());
    let client = start(&rig, FIRST);
    client.save("b", &pattern(5, 10_000)).unwrap();
    client.exit().unwrap();
    [Files::new(), rig.host.files()]
}

#[test]
fn a_crash_leaves_the_last_commit_or_the_one_under_way() {
    for files in beginnings() {
        let rig = Rig::over(files);
        let client = start(&rig, NEXT);
        for step in STEPS {
            let before = contents(rig.host.files());
            rig.host.state().crashes = Some(Vec::new());
            step(client).unwrap();
            let crashes = rig.host.state().crashes.take().unwrap();
            let (after, left) = (contents(rig.host.files()), crashes.into_iter().map(contents));
            let left: Vec<_> = left.collect();
            assert!(before != after && left[0] == before && left[left.len() - 1] == after);
            assert!(left.iter().all(|left| *left == before || *left == after));
        }
    }
}

#[test]
fn a_disk_that_fails_for_good_leaves_the_last_commit_or_the_one_under_way() {
    for files in beginnings() {
        let whole = Rig::over(files.clone());
        let (client, mut commits) = (start(&whole, NEXT), vec![contents(files.clone())]);
        commits
            .extend(STEPS.map(|step| step(client).map(|_| contents(whole.host.files())).unwrap()));
        let changes = -whole.host.state().failing.start;
        assert!(changes > 50);
        for first in 0..changes {
            let rig = Rig::over(files.clone());
            let client = start(&rig, NEXT);
            rig.host.state().failing = first..isize::MAX;
            let done = STEPS.iter().take_while(|step| step(client).is_ok()).count();
            let left = contents(rig.host.files());
            assert!(commits[done..].iter().take(2).any(|commit| *commit == left), "{first}");
        }
    }
}

#[test]
fn a_write_that_finds_no_room_fails_alone_and_shows_no_old_bytes_later() {
    let rig = Rig::over(Files::new());
    let client = rig.start(1);
    client.save("a", &pattern(1, 10_000)).unwrap();
    client.open("a", O_RDWR, 3).unwrap();
    rig.host.state().failing = 0..isize::MAX;
    assert_eq!(client.write(3, 0, b"new"), Err(Errno::NOSPC.into()));
    assert_eq!(client.set(0, 7, 0, b"new"), Err(Errno::NOSPC.into()));
    assert_eq!(client.read(3, 0, 10_000).unwrap(), pattern(1, 10_000));
    client.close(3).unwrap_err();
    // Its blocks cannot be given back, and the next file gets its range.
    client.remove("a", 0).unwrap();
    rig.host.state().failing = 0..0;
    client.open("b", O_RDWR | O_CREAT, 3).unwrap();
    client.write(3, 9000, b"new").unwrap();
    client.exit().unwrap();
    assert!(contents(rig.host.files()) == [None, Some([&[0; 9000][..], b"new"].concat()), None]);
}
