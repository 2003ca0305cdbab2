//! No format of `printf` or `scanf` panics the parser or takes it past the terminator, and the places
//! where it would add an `m` are in order and inside the format.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_edge::call::format::{Family, Format, Use};
use ringfort_edge::wide::Unit;

fuzz_target!(|bytes: &[u8]| {
    let text: Vec<_> = bytes.iter().copied().take_while(|&byte| byte != 0).chain([0]).collect();
    for family in [Family::Print, Family::Scan] {
        for unit in [Unit::Byte, Unit::Wide] {
            let conversions = Format::new(family, unit, |index| text[index].into());
            let mut previous = 0;
            for (_, usage) in conversions.filter_map(|conversion| conversion.operand) {
                if let Use::WriteString(_, modifier) = usage {
                    assert!(family == Family::Scan && previous < modifier && text[modifier] != 0);
                    previous = modifier;
                }
            }
        }
    }
});
