//! No text panics the size parser, and a size that it accepts prints as one that reads back equal.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_base::Pages;

fuzz_target!(|text: &str| {
    if let Ok(size) = text.parse::<Pages>() {
        assert_eq!(size.to_string().parse(), Ok(size));
    }
});
