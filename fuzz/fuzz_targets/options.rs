//! No bytes panic the parser of `RINGFORT_OPTIONS`, and a refusal is one short line of text.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_runtime::options::{LONGEST_PATH, Options};

fuzz_target!(|text: &[u8]| {
    match Options::parse(text, false) {
        Ok(options) => {
            for path in [options.backing, options.stats].into_iter().flatten() {
                assert!((1..=LONGEST_PATH).contains(&path.len()) && !path.contains(&0));
            }
            assert!(Options::parse(text, true).ok().is_none_or(|own| own == options));
        }
        Err(error) => {
            let message = error.to_string();
            assert!(message.len() < 1000 && !message.contains(char::is_control));
        }
    }
});
