//! Stored recordings open, and every other file gets the right refusal.

use std::io::{self, Read};
use std::time::Duration;

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_record::{
    Backing, Entry, Event, Limit, Mapping, Outcome, Peaks, ProcessId, ReadError, Recording, Sample,
};

/// [`sample`], as version 1 wrote it. This file must never change.
const VERSION_1: &[u8] = include_bytes!("samples/version-1.rec");
/// [`sampled`], as version 2 wrote it. This file must never change either.
const VERSION_2: &[u8] = include_bytes!("samples/version-2.rec");
const HEADER_LEN: usize = 12;

/// A recording with every kind of event and of mapping.
fn sample() -> Recording {
    let at = |start, len| PageRange::at(Page(start), Pages(len));
    let map = |range, backing, perm, shared, no_reserve| {
        Event::Map(range, Mapping { backing, perm, shared, no_reserve })
    };
    let events = [
        (0, Event::Exec { name: "server".into(), stack_limit: Some(Pages::mib(8)) }),
        (0, map(at(0x400, 16), Backing::File, Perm::READ | Perm::EXEC, true, false)),
        (0, map(at(0x7_ffff_ffde, 33), Backing::MainStack, Perm::RW, false, false)),
        (0, map(at(0x500, 32), Backing::Brk, Perm::RW, false, false)),
        (0, map(at(0x9000, 100), Backing::Anonymous, Perm::NONE, false, true)),
        (0, Event::Protect(at(0x9000, 60), Perm::RW)),
        (0, Event::Touch(at(0x9000, 50))),
        (0, map(at(0x8000, 8), Backing::ThreadStack, Perm::RW, false, false)),
        (0, Event::ThreadStart { stack: Page(0x8007) }),
        (0, Event::Fork),
        (1, Event::Remap { from: at(0x9000, 60), to: at(0xa000, 70) }),
        (1, Event::Touch(at(0xa000 + 50, 20))),
        (1, Event::Exec { name: "helper".into(), stack_limit: None }),
        (0, Event::Discard(at(0x9000, 10))),
        (0, Event::ThreadEnd),
        (1, Event::Exit),
        (0, Event::Unmap(at(0x9000, 100))),
        (0, Event::Exit),
    ];
    let entries = (0..).zip(events).map(|(step, (process, event))| Entry {
        time: Duration::from_micros(step * step),
        process: ProcessId(process),
        event,
    });
    Recording {
        program: "server".into(),
        cores: 4,
        entries: entries.collect(),
        samples: Vec::new(),
        outcome: Outcome::Stopped(130),
        wall_time: Duration::from_millis(2),
        cpu_time: Duration::from_millis(1),
    }
}

/// The same, with two rounds of samples.
fn sampled() -> Recording {
    let samples = [(10, 20, 5), (10, 150, 48), (160, 289, 70)].map(|(start, end, used)| Sample {
        start: Duration::from_micros(start),
        end: Duration::from_micros(end),
        used: Pages(used),
    });
    Recording { samples: samples.into(), ..sample() }
}

fn refusal(file: &[u8]) -> ReadError {
    Recording::read(file).unwrap_err()
}

/// A file with the header of `like`, and a true checksum around any `body`.
fn sealed(like: &[u8], body: &[u8]) -> Vec<u8> {
    let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
    compressor.include_checksum(true).unwrap();
    [&like[..HEADER_LEN], &compressor.compress(body).unwrap()].concat()
}

/// A summary that claims `count` entries.
fn summary(count: u64) -> Vec<u8> {
    postcard::to_stdvec(&("p", 1_u32, [0_u8; 4], count)).unwrap()
}

/// A file of version 1 whose summary claims `count` entries, followed by these bytes.
fn forged(count: u64, entries: &[&[u8]]) -> Vec<u8> {
    sealed(VERSION_1, &[summary(count), entries.concat()].concat())
}

/// A file that claims `count` samples and has these: each a step from the last start, a window
/// and a number of pages.
fn with_samples(count: u64, samples: &[[u64; 3]]) -> Vec<u8> {
    let numbers = [count].into_iter().chain(samples.concat());
    let numbers = numbers.flat_map(|number| postcard::to_stdvec(&number).unwrap());
    sealed(VERSION_2, &[summary(1), EXEC.into(), numbers.collect()].concat())
}

// Entries as `docs/recording.md` lays them out: time, process, kind and fields.
const EXEC: &[u8] = &[0, 0, 0, 1, b'p', 0];
const FORK: &[u8] = &[0, 0, 1];
const EXIT: &[u8] = &[0, 0, 2];

#[test]
fn a_recording_of_version_1_still_opens() {
    assert_eq!(Recording::read(VERSION_1).unwrap(), sample());
}

#[test]
fn a_recording_of_version_2_still_opens() {
    assert_eq!(Recording::read(VERSION_2).unwrap(), sampled());
}

#[test]
fn a_window_that_would_round_to_nothing_is_not_written() {
    let mut recording = sampled();
    recording.samples[0].end = recording.samples[0].start + Duration::from_nanos(999);
    assert_eq!(recording.write(io::sink()).unwrap_err().kind(), io::ErrorKind::InvalidData);
}

#[test]
fn peaks_are_those_of_the_largest_process() {
    let (mapped, inaccessible, touched) = (Pages(199), Pages(100), Pages(70));
    assert_eq!(sample().peaks(), Peaks { mapped, inaccessible, touched, threads: 2, processes: 2 });
}

#[test]
fn missing_empty_foreign_and_newer_files_are_told_apart() {
    assert!(matches!(Recording::open("/no/such/file".as_ref()), Err(ReadError::Missing)));
    assert!(matches!(Recording::open("/".as_ref()), Err(ReadError::Io(_))));
    assert!(matches!(refusal(b""), ReadError::Empty));
    assert!(matches!(refusal(b"{}"), ReadError::Foreign));
    assert!(matches!(Recording::read(io::repeat(0)), Err(ReadError::Foreign)));
    assert!(matches!(refusal(b"\x89RINGFORT\n\x03\0"), ReadError::Newer { version: 3 }));
}

#[test]
fn a_file_cut_at_any_byte_is_called_cut() {
    for len in 1..VERSION_2.len() {
        assert!(matches!(refusal(&VERSION_2[..len]), ReadError::Cut), "{len}");
    }
}

#[test]
fn no_flipped_bit_gives_another_recording() {
    for bit in 0..VERSION_2.len() * 8 {
        let mut file = VERSION_2.to_vec();
        file[bit / 8] ^= 1 << (bit % 8);
        match Recording::read(file.as_slice()) {
            Ok(recording) => assert_eq!(recording, sampled()),
            // Damage to a magic number or a length may look like another fault.
            Err(error) => assert!(matches!(error, ReadError::Damaged) || bit < 24 * 8, "{bit}"),
        }
    }
}

#[test]
fn an_endless_tail_is_damage() {
    assert!(matches!(Recording::read(VERSION_1.chain(io::repeat(0))), Err(ReadError::Damaged)));
}

#[test]
fn whatever_is_accepted_under_a_true_checksum_can_be_replayed() {
    let body = zstd::decode_all(&VERSION_2[HEADER_LEN..]).unwrap();
    for (index, byte) in (0..body.len()).flat_map(|at| [0, 1, 9, 127, 255].map(|it| (at, it))) {
        let mut body = body.clone();
        body[index] = byte;
        match Recording::read(sealed(VERSION_2, &body).as_slice()) {
            Ok(recording) => {
                assert!(recording.peaks().touched <= recording.peaks().mapped);
                assert!(recording.working_set().misses_per_second(Pages(1)).is_finite());
                assert_eq!(recording.over_time(1)[0].largest.mapped, recording.peaks().mapped);
            }
            Err(error) => {
                assert!(matches!(error, ReadError::Inconsistent(_) | ReadError::TooLarge(_)));
            }
        }
    }
}

#[test]
fn each_limit_is_enforced() {
    // A frame that promises a terabyte is refused on its header alone.
    let frame = [&[0x28, 0xb5, 0x2f, 0xfd, 0xe4][..], &(1_u64 << 40).to_le_bytes()].concat();
    let long_name = postcard::to_stdvec(&([0_u8; 3], "n".repeat(1025), 0_u8)).unwrap();
    let files = [
        (Limit::Bytes, [&VERSION_1[..HEADER_LEN], &frame].concat()),
        (Limit::Entries, forged(u64::MAX, &[EXEC])),
        (Limit::Samples, with_samples(u64::MAX, &[])),
        (Limit::Processes, forged(70_001, &[EXEC, &FORK.repeat(70_000)])),
        (Limit::Name, forged(1, &[&long_name])),
    ];
    for (limit, file) in files {
        assert!(matches!(refusal(&file), ReadError::TooLarge(it) if it == limit), "{limit}");
    }
}

#[test]
fn each_broken_rule_is_named() {
    assert!(Recording::read(forged(3, &[EXEC, FORK, EXIT]).as_slice()).is_ok());
    assert!(
        Recording::read(with_samples(3, &[[0, 5, 1], [0, 6, 0], [6, 1, 1]]).as_slice()).is_ok()
    );
    let far = postcard::to_stdvec(&([0_u8, 0, 10], 1_i64 << 44, 1_u64)).unwrap();
    let late = postcard::to_stdvec(&(u64::MAX, [0_u8, 1])).unwrap();
    let files = [
        ("no events", forged(0, &[])),
        ("start with an exec", forged(1, &[FORK])),
        ("no live process", forged(3, &[EXEC, EXIT, FORK])),
        ("no live process", forged(2, &[EXEC, &[0, 1, 2]])),
        ("only thread", forged(2, &[EXEC, &[0, 0, 4]])),
        ("range is empty", forged(2, &[EXEC, &[0, 0, 10, 2, 0]])),
        ("outside", forged(2, &[EXEC, &[0, 0, 10, 1, 1]])),
        ("outside", forged(2, &[EXEC, &far])),
        ("permission", forged(2, &[EXEC, &[0, 0, 7, 2, 1, 8]])),
        ("control character", forged(1, &[&[0, 0, 0, 1, 0x1b, 0]])),
        ("time", forged(3, &[EXEC, &late, &late])),
        ("malformed", forged(2, &[EXEC, &[0, 0, 99]])),
        ("missing", forged(2, &[EXEC])),
        ("follows", forged(1, &[EXEC, EXIT])),
        ("window is empty", with_samples(1, &[[3, 0, 1]])),
        ("larger than the address space", with_samples(1, &[[0, 1, 1 << 45]])),
        ("out of order", with_samples(2, &[[0, 5, 1], [0, 5, 1]])),
        ("out of order", with_samples(2, &[[0, 5, 1], [4, 5, 1]])),
        ("time", with_samples(1, &[[u64::MAX, 1, 1]])),
        ("missing", with_samples(2, &[[0, 5, 1]])),
        ("follows", with_samples(0, &[[0, 5, 1]])),
    ];
    for (words, file) in files {
        let error = refusal(&file);
        assert!(matches!(error, ReadError::Inconsistent(it) if it.contains(words)), "{error}");
    }
}

#[test]
fn a_recording_that_breaks_the_rules_is_not_written() {
    let (mut backwards, mut file) = (sample(), Vec::new());
    backwards.entries[5].time = Duration::ZERO;
    assert_eq!(backwards.write(&mut file).unwrap_err().kind(), io::ErrorKind::InvalidData);
    assert!(file.is_empty());
}
