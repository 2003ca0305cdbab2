//! The format of a store.

use ringfort_requests::storage::Refusal;

use crate::rig::forge::{record, store};
use crate::rig::{Rig, file_name, pattern};

/// The first release wrote it. Every later one must read it, so it is never made again.
const SAMPLE: &[u8] = include_bytes!("../samples/version-1.store");
const SAMPLE_NAME: &str = "0e5fc0c32222bd9410501234cd4df775.store";
const SAMPLE_ROOT: &str = "4d38510046e476e7fc9512fc4e990ac23c5f38f1e5f17d049328e035503c571a";

#[test]
fn a_store_of_version_1_opens_whole() {
    let rig = Rig::over([(SAMPLE_NAME.into(), SAMPLE.into())].into());
    let client = rig.start(1);
    client.pin(SAMPLE_ROOT.parse().unwrap()).unwrap();
    assert_eq!(client.load("/notes/first").unwrap(), pattern(1, 5000));
    assert_eq!(client.get(0, 7).unwrap(), b"protected");
    assert_eq!(client.get(1, 7).unwrap(), b"internal");
    client.set(1, 7, 0, b"it was written once").unwrap_err();
}

#[test]
fn a_label_that_is_newer_or_spoilt_is_refused_and_left_alone() {
    let flipped = |at: usize| [&SAMPLE[..at], &[SAMPLE[at] ^ 2], &SAMPLE[at + 1..]].concat();
    let newer = [8, 10, 11].map(|at| (flipped(at), Refusal::Newer));
    let spoilt = [flipped(0), flipped(12), flipped(4095), vec![], SAMPLE[..4096].into()];
    for (file, refusal) in newer.into_iter().chain(spoilt.map(|file| (file, Refusal::Altered))) {
        let rig = Rig::over([(file_name(1), file.clone())].into());
        assert_eq!(rig.start(1).save("a", b""), Err(refusal.into()));
        assert!(rig.host.files().into_values().eq([file]));
    }
}

#[test]
fn a_table_is_read_as_it_is_documented_and_is_checked_even_if_it_is_authentic() {
    let sound = [record(1, 0, 0, ""), record(1, 0, 0, "a"), record(2, 1, 5, "b")].concat();
    let load =
        |table: &[u8]| Rig::over(store(1, table, &[(2, b"hello, all")])).start(1).load("a/b");
    assert_eq!(load(&sound).unwrap(), b"hello");
    let additions = [
        record(2, 1, 0, "b"),
        record(2, 2, 0, "in a file"),
        record(2, 9, 0, "in nothing"),
        record(2, 0xffff, 0, "among the assets"),
        record(2, 0, (1 << 30) + 1, "too large"),
        record(3, 0xffff, 16_321, "too large"),
        record(4, 0, 0, "of no kind"),
        record(0, 0, 0, "not quite free"),
        record(2, 0, 0, "a/b"),
        record(1, 0, 0, ".."),
        record(1, 1, 0, ""),
    ];
    let tables = additions.map(|addition| [&sound[..], &addition].concat());
    for table in tables.into_iter().chain([vec![], record(1, 0, 0, "top"), record(2, 0, 0, "a")]) {
        assert_eq!(load(&table), Err(Refusal::Altered.into()));
    }
}
