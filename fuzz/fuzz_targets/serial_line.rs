//! No bytes on the serial line panic its reader, and any bytes in a frame come out as they went in.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_guest::wire::{self, Received, Receiver};
use ringfort_guest::{CHUNK, Outward, Stream};

fuzz_target!(|line: &[u8]| {
    let mut receiver = Receiver::default();
    for &byte in line {
        match receiver.push(byte) {
            Ok(Received::Frame(frame)) => _ = frame.message::<Outward>(),
            Ok(Received::Console(byte)) => assert!(byte.is_ascii()),
            Ok(Received::Part) | Err(_) => {}
        }
    }

    let message = Outward::Output(Stream::Output, &line[..line.len().min(CHUNK)]);
    let mut receiver = Receiver::default();
    let last = wire::frame(&message).into_iter().map(|byte| receiver.push(byte).unwrap()).last();
    assert!(matches!(last, Some(Received::Frame(frame)) if frame.message() == Ok(message)));
});
