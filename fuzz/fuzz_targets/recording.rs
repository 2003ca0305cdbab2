//! No file panics the reader, and a recording that it accepts can be measured and written again.
//!
//! A change to compressed bytes almost never passes the checksum. So most mutations change the
//! frame's contents instead and wrap them anew, which takes the fuzzer on to the event decoder.
//! Every input is still a whole file, and a failing one can be handed straight to `ringfort`.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use ringfort_record::Recording;

/// A real file. Its header is for inputs that have none.
const SAMPLE: &[u8] = include_bytes!("../seeds/recording/version-2.rec");
/// The bytes of the magic number and the version.
const HEADER_LEN: usize = 12;

/// One mutation in this many changes the file's own bytes, to try the header and the frame.
const RAW_EVERY: u32 = 8;

/// The most that a mutated frame holds. Short recordings keep each run fast.
const MAX_CONTENTS: usize = 1 << 16;

fuzz_target!(|file: &[u8]| {
    if let Ok(recording) = Recording::read(file) {
        let (peaks, slices) = (recording.peaks(), recording.over_time(7));
        assert_eq!(slices.iter().map(|slice| slice.largest.mapped).max(), Some(peaks.mapped));
        assert!(recording.working_set().misses_per_second(peaks.touched).is_finite());
        let mut written = Vec::new();
        recording.write(&mut written).expect("what was read can be written");
        let again = Recording::read(written.as_slice()).expect("what was written can be read");
        assert_eq!(again, recording);
    }
});

fuzz_mutator!(|buffer: &mut [u8], len: usize, max_len: usize, seed: u32| {
    if !seed.is_multiple_of(RAW_EVERY) {
        let file = mutate_contents(&buffer[..len]);
        if file.len() <= max_len {
            buffer[..file.len()].copy_from_slice(&file);
            return file.len();
        }
    }
    fuzzer_mutate(buffer, len, max_len)
});

/// A file keeps its version. Bytes that are no valid file are taken as the contents themselves.
fn mutate_contents(file: &[u8]) -> Vec<u8> {
    let (header, mut contents) =
        parts_of(file).unwrap_or_else(|| (&SAMPLE[..HEADER_LEN], file.to_vec()));
    let len = contents.len().min(MAX_CONTENTS);
    contents.resize(MAX_CONTENTS, 0);
    let len = fuzzer_mutate(&mut contents, len, MAX_CONTENTS);
    file_of(header, &contents[..len]).expect("any bytes can be compressed")
}

fn parts_of(file: &[u8]) -> Option<(&[u8], Vec<u8>)> {
    let (header, frame) = file.split_at_checked(HEADER_LEN)?;
    Some((header, zstd::bulk::decompress(frame, MAX_CONTENTS).ok()?))
}

fn file_of(header: &[u8], contents: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    Ok([header, &compressor.compress(contents)?].concat())
}
