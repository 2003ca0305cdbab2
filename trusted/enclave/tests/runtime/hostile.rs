//! A program that makes every request, of the real server and of one that lies.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fs::File;
use std::sync::Arc;

use ringfort_host::{Invocation, Server};
use ringfort_requests::layout::{ANSWER, DATA, PROGRAM};
use ringfort_requests::{CURRENT_FOLDER as HERE, Clock, Ending, Lie, Request};

use crate::sim::{self, Channel, GLOBALS, Guest, Sim, set_word, word};

/// Where the program keeps what its calls point to.
const FILE: u64 = GLOBALS;
const FOLDER: u64 = GLOBALS + 16;
const LINK: u64 = GLOBALS + 32;
const RANDOM: u64 = GLOBALS + 48;
const MOMENT: u64 = GLOBALS + 80;
const POLLED: u64 = GLOBALS + 96;
const LOCK: u64 = GLOBALS + 104;
const BUFFER: u64 = GLOBALS + 1001;

/// Each call, and what Linux gives for it, where that is always the same.
const CALLS: &[(&str, u64, &[u64], Option<i64>)] = &[
    ("openat", 56, &[HERE, FILE, 0o102, 0o600], Some(3)),
    ("write", 64, &[3, GLOBALS, 20_000], Some(20_000)),
    ("lseek", 62, &[3, 16, 0], Some(16)),
    ("read", 63, &[3, BUFFER, 25_000], Some(19_984)),
    ("dup", 23, &[3], Some(4)),
    ("fcntl", 25, &[4, 3], None),
    ("fcntl", 25, &[4, 4, 0o2000], Some(0)),
    ("fcntl", 25, &[4, 5, LOCK], Some(0)),
    ("flock", 32, &[4, 2], Some(0)),
    ("ioctl", 29, &[4, 0x5401, BUFFER], Some(-25)),
    ("close", 57, &[4], Some(0)),
    ("fsync", 82, &[3], Some(0)),
    ("ftruncate", 46, &[3, 100], Some(0)),
    ("fchmod", 52, &[3, 0o644], Some(0)),
    ("fchown", 55, &[3, u64::MAX, u64::MAX], Some(0)),
    ("utimensat", 88, &[3, 0, 0, 0], Some(0)),
    ("faccessat", 48, &[HERE, FILE, 4], Some(0)),
    ("fstat", 80, &[3, BUFFER], Some(0)),
    ("mkdirat", 34, &[HERE, FOLDER, 0o700], Some(0)),
    ("linkat", 37, &[HERE, FILE, HERE, LINK, 0], Some(0)),
    ("renameat2", 276, &[HERE, LINK, HERE, FILE, 1], Some(-17)),
    ("unlinkat", 35, &[HERE, LINK, 0], Some(0)),
    ("symlinkat", 36, &[FOLDER, HERE, LINK], Some(0)),
    ("readlinkat", 78, &[HERE, LINK, BUFFER, 100], Some(6)),
    ("openat", 56, &[HERE, LINK, 0, BUFFER], Some(4)),
    ("getdents64", 61, &[4, BUFFER, 9000], Some(48)),
    ("chdir", 49, &[LINK], Some(0)),
    ("getcwd", 17, &[BUFFER, 4096], None),
    ("ppoll", 73, &[POLLED, 1, 0], Some(1)),
    ("clock_gettime", 113, &[0, BUFFER], Some(0)),
    ("clock_gettime", 113, &[1, BUFFER], Some(0)),
    ("nanosleep", 101, &[MOMENT], Some(0)),
    ("clock_gettime", 113, &[1, BUFFER], Some(0)),
];

fn fill_globals(guest: &mut Guest) -> Result<(), Ending> {
    guest.store(FILE, b"file")?;
    guest.store(FOLDER, b"folder")?;
    guest.store(LINK, b"link")?;
    guest.store(RANDOM, b"//tmp/../dev/./urandom")?;
    guest.store(MOMENT + 8, &[1])?;
    // The file, for writing.
    guest.store(POLLED, &[3, 0, 0, 0, 4])
}

/// Runs the program. `tamper` sees each answer, with its request and that request's place in order.
/// Gives each call's result, and the start of the buffer after it.
fn run(
    races: bool,
    mut tamper: impl FnMut(usize, Request, &mut Channel),
) -> Result<Vec<(i64, Vec<u8>)>, Ending> {
    let folder = tempfile::tempdir().unwrap();
    let stream = Arc::new(tempfile::tempfile().unwrap().into());
    let invocation = Invocation {
        arguments: vec![c"name".into(), c"".into()],
        environment: vec![c"A=b".into()],
        streams: [(); 3].map(|()| Arc::clone(&stream)),
        folder: Some(File::open(&folder).unwrap().into()),
    };
    let (mut server, mut places) = (Server::new(invocation).unwrap(), 0..);
    let sim = Sim::new(|request, channel| {
        server.serve(request.encode().0, channel).unwrap();
        tamper(places.next().unwrap(), request, channel);
    });
    sim.races.set(races);
    let mut guest = sim.start()?;
    let vector = [2, PROGRAM.end - 10, PROGRAM.end - 5, 0, PROGRAM.end - 4, 0];
    assert_eq!(guest.load(guest.stack, 48)?, vector.map(u64::to_le_bytes).as_flattened());
    assert_eq!(guest.load(PROGRAM.end - 10, 10)?, b"name\0\0A=b\0");
    fill_globals(&mut guest)?;
    let make = |&(_, number, arguments, _): &(_, u64, &[u64], _)| {
        Ok((guest.call(number, arguments)?, guest.load(BUFFER, 128)?))
    };
    CALLS.iter().map(make).collect()
}

/// Each request of an honest run, with the channel that answered it.
fn honest() -> Vec<(Request, Channel)> {
    let mut log = Vec::new();
    run(false, |_, request, channel| log.push((request, *channel))).unwrap();
    log
}

/// Words to put in the channel, by offset, that make an answer one that cannot be true.
fn lies(request: Request, channel: &Channel) -> Vec<(usize, u64, Lie)> {
    let (answer, first) = (word(channel, ANSWER), word(channel, DATA));
    let error = |number: u64| (ANSWER, number.wrapping_neg(), Lie::Error);
    let result = |count| (ANSWER, count, Lie::Result);
    // EINTR, EFAULT, ENOSYS, one that Linux does not have, and a count that is negative.
    let mut lies = vec![error(4), error(14), error(38), error(4095), result(1 << 63)];
    lies.extend(match request {
        Request::Start {} => {
            let count = |offset, count| (DATA + offset, count, Lie::Strings);
            let counts = [count(0, 0), count(0, 1), count(0, 3), count(8, u64::MAX)];
            counts.into_iter().chain([error(5), result(1 << 21)]).collect()
        }
        Request::Strings { len, .. } => {
            vec![result(len + 1), (ANSWER, len - 1, Lie::Strings), (DATA + 2, !0, Lie::Strings)]
        }
        Request::Read { len, .. } | Request::Write { len, .. } => vec![result(len + 1)],
        Request::Seek { offset, .. } => vec![result(offset + 1)],
        Request::Status { .. } => {
            // The type, the size, the block size twice, and nanoseconds.
            let fields = [(2, 3 << 12), (6, 1 << 63), (7, 0), (7, 1 << 40), (12, 1_000_000_000)];
            fields.map(|(field, value)| (DATA + 8 * field, value, Lie::Status)).into()
        }
        Request::List { len, .. } => {
            let record = |bytes: &[u8; 8]| (DATA + 16, u64::from_le_bytes(*bytes), Lie::Entry);
            vec![
                result(len + 1),
                (ANSWER, answer - 8, Lie::Entry),
                record(b"\x00\0\x04.\0\0\0\0"),
                record(b"\x30\0\x04.\0\0\0\0"),
                record(b"\x18\0\x03.\0\0\0\0"),
                record(b"\x18\0\x04\0\0\0\0\0"),
                record(b"\x18\0\x04../a\0"),
                record(b"\x18\0\x04abcde"),
            ]
        }
        Request::ReadLink { .. } => {
            vec![result(4096), (ANSWER, 0, Lie::Path), (DATA, 1, Lie::Path)]
        }
        Request::CurrentFolder {} => vec![result(4096), (DATA, first + 1, Lie::Path)],
        Request::Flags { .. } | Request::Terminal { .. } => vec![result(1 << 32)],
        Request::LockRange { .. } => vec![result(3)],
        Request::Poll { .. } => vec![(DATA, 0, Lie::Readiness), (DATA, 5 << 48, Lie::Readiness)],
        Request::Time { .. } => vec![error(5)],
        Request::Close { .. } | Request::Duplicate { .. } | Request::Sleep { .. } => {
            vec![result(1), error(9)]
        }
        _ => vec![result(1)],
    });
    lies
}

#[test]
fn an_honest_host_gives_linuxs_results_even_if_it_changes_each_byte_once_it_is_read() {
    for races in [false, true] {
        let results = run(races, |_, _, _| ()).unwrap();
        for (&(name, _, _, expected), (found, buffer)) in CALLS.iter().zip(results) {
            assert!(expected.map_or(found > 0, |it| it == found), "{name} gave {found}");
            match name {
                "read" => assert!(buffer.starts_with(b"folder\0")),
                "readlinkat" => assert!(buffer.starts_with(b"folder")),
                "fstat" => assert_eq!(buffer[48..56], 100u64.to_le_bytes()),
                "getdents64" => assert_eq!([buffer[19], buffer[24 + 19]], *b".."),
                "getcwd" => assert_ne!(buffer[1], b'/'),
                _ => {}
            }
        }
    }
}

#[test]
fn a_lie_in_any_answer_stops_the_enclave_before_its_next_request() {
    let log = honest();
    let numbers: BTreeSet<_> = log.iter().map(|(request, _)| request.encode().0).collect();
    // The tests of services lie to the later ones.
    assert_eq!(numbers, (0..Request::Publish { name: 0 }.encode().0).collect());

    for (place, (request, channel)) in log.iter().enumerate() {
        for (offset, value, lie) in lies(*request, channel) {
            let ended = run(false, |at, next, channel| {
                // The counts of strings are checked against the strings.
                assert!(at <= place || matches!(next, Request::Strings { .. }), "{request:?}");
                if at == place {
                    set_word(channel, offset, value);
                }
            });
            assert_eq!(ended, Err(Ending::HostLied(lie)), "{request:?}: {value:#x} at {offset}");
        }
    }
}

/// The control: the same tampering, with an answer that could be true, reaches the program.
#[test]
fn an_error_that_a_file_can_have_goes_to_the_program() {
    let results = run(false, |_, request, channel| {
        if matches!(request, Request::Sync { .. }) {
            set_word(channel, ANSWER, 5u64.wrapping_neg());
        }
    });
    let failed = CALLS.iter().zip(results.unwrap()).filter(|(_, (result, _))| *result == -5);
    assert_eq!(failed.map(|(call, _)| call.0).collect::<Vec<_>>(), ["fsync"]);
}

#[test]
fn time_can_stand_still_but_neither_go_back_nor_cut_a_sleep_short() {
    // The monotonic clock is read before the sleep, at its start and after it. It lasts 1 ns.
    let with_times = |times: [u64; 3]| {
        let mut times = times.into_iter();
        let monotonic = Request::Time { clock: Clock::Monotonic as u64 };
        let ran = run(false, |_, request, channel| {
            if request == monotonic {
                set_word(channel, ANSWER, times.next().unwrap());
            }
        });
        ran.map(drop)
    };
    assert_eq!(with_times([5, 5, 6]), Ok(()));
    assert_eq!(with_times([5, 4, 6]), Err(Ending::HostLied(Lie::Time)));
    assert_eq!(with_times([5, 5, 5]), Err(Ending::HostLied(Lie::Time)));
}

#[test]
fn no_request_holds_an_address() {
    for (request, _) in honest() {
        let addresses = GLOBALS..=BUFFER;
        assert!(!request.encode().1.iter().any(|word| addresses.contains(word)), "{request:?}");
    }
}

#[test]
fn randomness_comes_from_the_monitor_and_the_host_is_not_asked() {
    let sim = Sim::new(sim::starter);
    let mut guest = sim.start().unwrap();
    fill_globals(&mut guest).unwrap();
    // `AT_RANDOM` took the first two draws.
    assert_eq!(guest.load(PROGRAM.end - 2 - 9, 2).unwrap(), [1, 2]);
    assert_eq!(guest.call(56, &[HERE, RANDOM, 0]), Ok(3));
    assert_eq!(guest.call(63, &[3, BUFFER, 2]), Ok(2));
    assert_eq!(guest.call(278, &[BUFFER + 2, 9]), Ok(9));
    assert_eq!(guest.load(BUFFER, 12).unwrap(), [3, 3, 4, 4, 4, 4, 4, 4, 4, 4, 5, 0]);
    assert_eq!(guest.call(80, &[3, BUFFER]), Ok(0));
    assert_eq!(guest.call(57, &[3]), Ok(0));
}

#[test]
fn the_host_cannot_give_glibc_tunables() {
    let variables_kept = |first: &CStr| {
        let stream = Arc::new(tempfile::tempfile().unwrap().into());
        let invocation = Invocation {
            arguments: vec![first.into()],
            environment: vec![first.into(), c"A=b".into()],
            streams: [(); 3].map(|()| Arc::clone(&stream)),
            folder: None,
        };
        let mut server = Server::new(invocation).unwrap();
        let sim = Sim::new(|request, channel| server.serve(request.encode().0, channel).unwrap());
        let mut guest = sim.start().unwrap();
        let stack = guest.load(guest.stack, 64).unwrap();
        let words: Vec<_> = stack.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let kept = words[3..].iter().take_while(|&&word| word != 0).count();
        // The argument stays, `A=b` is last, and the auxiliary vector follows at once.
        assert_eq!(
            [words[0], words[2], words[2 + kept], words[4 + kept]],
            [1, 0, PROGRAM.end - 4, 3]
        );
        kept
    };
    assert_eq!(variables_kept(c"GLIBC_TUNABLES=glibc.malloc.mxfast=0"), 1);
    assert_eq!(variables_kept(c"GLIBC_TUNABLEZ=glibc.malloc.mxfast=0"), 2);
}
