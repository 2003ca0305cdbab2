//! The server, against an enclave that writes what it likes.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;

use ringfort_requests::layout::{ANSWER, DATA, DATA_LEN};
use ringfort_requests::{CURRENT_FOLDER, CURRENT_OFFSET, Errno, MAX_FILES, Request};

use super::{Invocation, Server};

const O_RDWR_CREAT: u64 = 0o102;

fn server(folder: &Path) -> Server {
    let stream = Arc::new(tempfile::tempfile().unwrap().into());
    Server::new(Invocation {
        arguments: vec![c"name".into()],
        environment: Vec::new(),
        streams: [(); 3].map(|()| Arc::clone(&stream)),
        folder: Some(File::open(folder).unwrap().into()),
    })
    .unwrap()
}

fn ask(server: &mut Server, request: Request, data: &str) -> u64 {
    let ((number, arguments), mut channel) = (request.encode(), [0; DATA + DATA_LEN]);
    channel[..ANSWER].copy_from_slice(arguments.map(u64::to_le_bytes).as_flattened());
    channel[DATA..][..data.len()].copy_from_slice(data.as_bytes());
    server.serve(number, &mut channel).unwrap();
    u64::from_le_bytes(channel[ANSWER..DATA].try_into().unwrap())
}

fn open(server: &mut Server, path: &str, flags: u64, file: u64) -> u64 {
    let (folder, len) = (CURRENT_FOLDER, path.len() as u64);
    ask(server, Request::Open { folder, path: len, flags, mode: 0o600, file }, path)
}

#[test]
fn a_program_reaches_neither_the_hosts_descriptors_nor_its_memory() {
    let (folder, private) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(private.path().join("secret"), "secret").unwrap();
    let (held, mut server) = (File::open(&private).unwrap(), server(folder.path()));
    let number = held.as_raw_fd() as u64;
    symlink(format!("/proc/self/fd/{number}"), folder.path().join("link")).unwrap();

    let by_number = Request::Remove { folder: number, path: 6, flags: 0 };
    assert_eq!(ask(&mut server, by_number, "secret"), Errno::BADF.negated());
    for path in [&format!("/proc/self/fd/{number}/secret"), "link/secret"] {
        assert_eq!(fs::read(folder.path().join(path)).unwrap(), b"secret");
        let (folder, len) = (CURRENT_FOLDER, path.len() as u64);
        assert_eq!(open(&mut server, path, 0, 3), Errno::LOOP.negated());
        for request in [
            Request::Remove { folder, path: len, flags: 0 },
            Request::Truncate { folder, path: len, len: 0 },
            Request::SetMode { folder, path: len, mode: 0 },
        ] {
            assert_eq!(ask(&mut server, request, path), Errno::LOOP.negated());
        }
    }
    File::open("/proc/self/maps").unwrap();
    assert_eq!(open(&mut server, "/proc/self/maps", 0, 3), Errno::ACCES.negated());
    assert_eq!(open(&mut server, "ordinary", O_RDWR_CREAT, 3), 0);
}

#[test]
fn a_number_that_is_taken_or_too_high_opens_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = server(folder.path());
    for file in [0, MAX_FILES as u64, u64::MAX] {
        assert_eq!(open(&mut server, "new", O_RDWR_CREAT, file), Errno::BADF.negated());
    }
    assert!(!folder.path().join("new").exists());
    assert_eq!(open(&mut server, "new", O_RDWR_CREAT, MAX_FILES as u64 - 1), 0);
}

#[test]
fn no_argument_panics_the_server_or_gets_an_error_that_the_runtime_would_take_for_a_lie() {
    let folder = tempfile::tempdir().unwrap();
    let extremes = [DATA_LEN as u64, DATA_LEN as u64 + 1, 1 << 61, 1 << 63, u64::MAX];
    for number in 0..40 {
        for (index, extreme) in (0..7).flat_map(|index| extremes.map(|it| (index, it))) {
            let mut arguments = [1; 7];
            arguments[index] = extreme;
            let request = Request::decode(number, arguments);
            let Some(request) = request
                .filter(|it| !matches!(it, Request::Sleep { .. } | Request::Poll { count: 1, .. }))
            else {
                continue;
            };
            // The data is zeros, so no path names a file.
            let answer = ask(&mut server(folder.path()), request, "");
            let sound =
                answer.cast_signed() >= 0 || Errno::of_the_host(answer.wrapping_neg()).is_some();
            assert!(sound, "{request:?}");
        }
    }
    let write = Request::Write { file: 1, len: DATA_LEN as u64 + 1, offset: CURRENT_OFFSET };
    assert_eq!(ask(&mut server(folder.path()), write, ""), Errno::INVAL.negated());
}

#[test]
fn locks_exclude_another_program_of_the_same_host_but_not_their_own() {
    let folder = tempfile::tempdir().unwrap();
    let [mut one, mut other] = [(); 2].map(|()| server(folder.path()));
    let lock = |server: &mut Server, file| {
        assert_eq!(open(server, "shared", O_RDWR_CREAT, file), 0);
        ask(
            server,
            Request::LockRange { file, command: 6, kind: 1, whence: 0, start: 5, len: 5 },
            "",
        )
    };
    assert_eq!([lock(&mut one, 3), lock(&mut one, 4)], [0, 0]);
    assert_eq!(lock(&mut other, 3), Errno::AGAIN.negated());
    assert_eq!(ask(&mut one, Request::Close { file: 3 }, ""), 0);
    assert_eq!(lock(&mut other, 4), 0);
}
