//! Random use beside a folder of Linux's. Results and error numbers must agree.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use ringfort_requests::storage::Failure;
use ringfort_requests::{CURRENT_OFFSET, Entry, Request};

use crate::rig::{Answer, Client, Files, O_CREAT, O_RDWR, O_TRUNC, Rig, pattern};

const O_EXCL: u64 = 0o200;
const O_APPEND: u64 = 0o2000;
const AT_REMOVEDIR: u64 = 0x200;

#[derive(Clone, Debug)]
enum Step {
    Open(String, u64, u64),
    MakeFolder(String),
    RemoveFile(String),
    RemoveFolder(String),
    Rename(String, String),
    File(u64, Use),
    Restart,
}

#[derive(Clone, Copy, Debug)]
enum Use {
    Write(Option<u64>, usize, u8),
    Read(Option<u64>, usize),
    Truncate(u64),
    Seek(i64),
    Close,
}

/// Each `..` follows a name, so none leaves the folder.
fn path() -> impl Strategy<Value = String> {
    let folder = select(&["", "", "", "", "a/", "a/", "b/", "a/b/", "a/../", "./", "a//"]);
    let name = select(&["a", "a", "b", "b", "c", "c", "a/", "c/", "b/."]);
    (folder, name).prop_map(|(folder, name)| [folder, name].concat())
}

fn step() -> impl Strategy<Value = Step> {
    let flags = [0, O_TRUNC, O_EXCL, O_APPEND].map(|flag| O_RDWR | O_CREAT | flag);
    let flags = select([&flags[..], &[0, 1, O_RDWR]].concat());
    let offset = || prop_oneof![4 => 0..20_000_u64, 1 => 520_000..530_000_u64, 1 => Just(4096)];
    let size = || prop_oneof![0..100_usize, 0..16_000_usize];
    let maybe = || prop::option::of(offset());
    let uses = prop_oneof![
        5 => (maybe(), size(), any::<u8>()).prop_map(|(at, size, seed)| Use::Write(at, size, seed)),
        4 => (maybe(), size()).prop_map(|(at, size)| Use::Read(at, size)),
        3 => offset().prop_map(Use::Truncate),
        1 => (-9000..9000_i64).prop_map(Use::Seek),
        1 => Just(Use::Close),
    ];
    prop_oneof![
        8 => (path(), flags, 0..2_u64).prop_map(|(path, flags, file)| Step::Open(path, flags, file)),
        4 => path().prop_map(Step::MakeFolder),
        3 => path().prop_map(Step::RemoveFile),
        2 => path().prop_map(Step::RemoveFolder),
        5 => (path(), path()).prop_map(|(from, to)| Step::Rename(from, to)),
        20 => (0..2_u64, uses).prop_map(|(file, how)| Step::File(file, how)),
        1 => Just(Step::Restart),
    ]
}

#[track_caller]
fn agree<T: PartialEq + std::fmt::Debug>(ours: Answer<T>, linux: io::Result<T>) {
    let ours = ours.map_err(|failure| Failure::encode(failure).wrapping_neg());
    assert_eq!(ours, linux.map_err(|error| error.raw_os_error().unwrap() as u64));
}

fn use_file(client: Client, file: u64, mut plain: &File, how: Use) {
    let is_folder = plain.metadata().unwrap().is_dir();
    match how {
        Use::Write(at, size, seed) => {
            let bytes = pattern(seed, size);
            let count = match at {
                Some(at) => plain.write_at(&bytes, at),
                None => plain.write(&bytes),
            };
            let ours = client.write(file, at.unwrap_or(CURRENT_OFFSET), &bytes);
            agree(ours, count.map(|count| count as u64));
        }
        Use::Read(at, size) => {
            let mut bytes = vec![0; size];
            let count = match at {
                Some(at) => plain.read_at(&mut bytes, at),
                None => plain.read(&mut bytes),
            };
            let ours = client.read(file, at.unwrap_or(CURRENT_OFFSET), size as u64);
            agree(ours, count.map(|count| bytes[..count].into()));
        }
        Use::Truncate(len) => {
            let ours = client.ask(Request::Truncate { folder: file, path: 0, len }, &[]);
            agree(ours.map(drop), plain.set_len(len));
        }
        // A folder's offsets are the file system's own.
        Use::Seek(by) if !is_folder => {
            let seek = Request::Seek { file, offset: by.cast_unsigned(), whence: 2 };
            agree(client.ask(seek, &[]), plain.seek(SeekFrom::End(by)));
        }
        Use::Seek(_) | Use::Close => {}
    }
}

/// Compares two folders and all that they hold. The list comes one or two entries at a time.
fn compare(client: Client, top: &Path, folder: &str) {
    client.open(folder, 0, 97).unwrap();
    let mut found = BTreeMap::new();
    while let records @ [_, ..] =
        &client.fetch(Request::List { file: 97, len: 50 }.encode()).unwrap()[..]
    {
        let mut records = records;
        while let Some(Entry { name, kind, .. }) = Entry::take(&mut records) {
            assert!(found.insert(String::from_utf8(name.into()).unwrap(), kind == 4).is_none());
        }
    }
    client.close(97).unwrap();
    assert_eq!([found.remove("."), found.remove("..")], [Some(true); 2]);
    let entries = fs::read_dir(top.join(folder)).unwrap().map(Result::unwrap);
    let expected = entries.map(|it| (it.file_name().into_string().unwrap(), it.path().is_dir()));
    assert_eq!(found, expected.collect());
    for (name, is_folder) in found {
        let path = format!("{folder}/{name}");
        if is_folder {
            compare(client, top, &path);
        } else {
            assert!(client.load(&path).unwrap() == fs::read(top.join(&path)).unwrap(), "{path}");
        }
    }
}

fn follow(steps: Vec<Step>) {
    let (rig, top) = (Rig::over(Files::new()), tempfile::tempdir().unwrap());
    let (mut client, mut open) = (rig.start(1), BTreeMap::new());
    let plain = |path: &str| format!("{}/{path}", top.path().display());
    fs::create_dir(plain("tmp")).unwrap();
    for step in steps {
        if let Step::Open(_, _, file) | Step::File(file, Use::Close) = step
            && open.remove(&file).is_some()
        {
            client.close(file).unwrap();
        }
        match step {
            Step::Open(path, flags, file) => {
                let mut options = File::options();
                options
                    .read(flags & 3 != 1)
                    .write(flags & 3 != 0)
                    .custom_flags(flags.try_into().unwrap());
                let opened = options.open(plain(&path)).map(|it| drop(open.insert(file, it)));
                agree(client.open(&path, flags, file).map(drop), opened);
            }
            Step::MakeFolder(path) => {
                agree(client.make_folder(&path).map(drop), fs::create_dir(plain(&path)));
            }
            Step::RemoveFile(path) => {
                agree(client.remove(&path, 0).map(drop), fs::remove_file(plain(&path)));
            }
            Step::RemoveFolder(path) => {
                agree(client.remove(&path, AT_REMOVEDIR).map(drop), fs::remove_dir(plain(&path)));
            }
            Step::Rename(from, to) => {
                let ours = client.rename(&from, &to).map(drop);
                let linux = fs::rename(plain(&from), plain(&to));
                // Kernels differ in whether a stray slash or a folder above is refused first.
                let has_slash = from.ends_with('/') || to.ends_with('/');
                if !(has_slash
                    && ours == Err(ringfort_requests::Errno::NOTDIR.into())
                    && linux.is_err())
                {
                    agree(ours, linux);
                }
            }
            Step::File(file, how) => {
                open.get(&file).inspect(|plain| use_file(client, file, plain, how));
            }
            Step::Restart => {
                client.exit().unwrap();
                (client, open) = (rig.start(1), BTreeMap::new());
            }
        }
    }
    client.exit().unwrap();
    compare(Rig::over(rig.host.files()).start(1), top.path(), ".");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn random_operations_agree_with_linux(steps in prop::collection::vec(step(), 0..100)) {
        follow(steps);
    }
}
