//! Whatever a guest says of its folder, nothing outside the folder changes, and no new link leads
//! there. The input is the messages without their frames, whose checksums would stop the fuzzer.

#![no_main]

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use libfuzzer_sys::fuzz_target;
use ringfort_vm::{Changes, Folder, Initramfs};

const RAM: u64 = 1 << 20;

fuzz_target!(|input: &[u8]| {
    let desk = tempfile::tempdir().unwrap();
    let root = desk.path().canonicalize().unwrap();
    let (ours, outside) = (root.join("ours"), root.join("outside"));
    for folder in [&ours.join("d"), &outside] {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("f"), "old").unwrap();
    }
    symlink("../outside", ours.join("l")).unwrap();
    let beyond = || {
        let found = [&root, &outside, &outside.join("f")].map(|path| path.metadata().unwrap());
        let names = [&root, &outside].map(|folder| folder.read_dir().unwrap().count());
        (found.map(|it| (it.ino(), it.mode(), it.len())), names)
    };
    let before = beyond();

    let mut initramfs = Initramfs::new(RAM).unwrap();
    let mut changes = Changes::to(Folder::pack(&ours, &mut initramfs).unwrap(), RAM);
    initramfs.finish().unwrap();
    let mut input = input;
    while let Ok((change, rest)) = postcard::take_from_bytes(input) {
        if changes.take(change).is_err() {
            return;
        }
        input = rest;
    }
    _ = changes.apply();

    assert_eq!(beyond(), before);
    // The user's own link leads out, and so may one that goes through it.
    _ = fs::remove_file(ours.join("l"));
    for entry in ours.read_dir().unwrap().flatten() {
        assert!(entry.path().canonicalize().ok().is_none_or(|path| path.starts_with(&ours)));
    }
});
