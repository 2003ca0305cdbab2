//! Nothing that `ringfort tree compare` reads panics it: the plugin's datagrams, the start of a
//! program's file, or the plugin's arguments. Events and arguments read back as they were written.

#![no_main]

use std::os::unix::ffi::OsStrExt;

use libfuzzer_sys::fuzz_target;
use ringfort_tree_model::{Hardware, Replay};
use ringfort_tree_trace::{Batch, Kind, Message, Setup};

/// Parts datagrams, and arguments.
const SEPARATOR: u8 = 0xfe;

fuzz_target!(|bytes: &[u8]| {
    let pieces: Vec<_> = bytes.split(|&byte| byte == SEPARATOR).collect();
    if let Ok(Kind::Script(interpreter, _)) = Kind::of(bytes) {
        assert!(!interpreter.is_empty() && !interpreter.as_bytes().contains(&b' '));
    }
    if let Some(setup) = Setup::parse(&pieces) {
        let arguments = setup.arguments();
        assert_eq!(Setup::parse(&arguments.each_ref().map(|it| it.as_bytes())), Some(setup));
    }
    if Message::parse(pieces[0]).is_err() {
        return;
    }
    let mut replay = Replay::new(Hardware::PAPER);
    for datagram in pieces {
        if replay.play(datagram).is_err() {
            return;
        }
        let (message, mut batch) = (Message::parse(datagram).unwrap(), Batch::default());
        message.clone().for_each(|event| batch.push(event.unwrap()));
        batch.flush(message.process, |again| assert!(Message::parse(again).unwrap().eq(message)));
    }
    assert!(replay.finish().peak_pages <= bytes.len() as u64 / 8);
});
