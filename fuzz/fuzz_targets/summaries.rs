//! No text panics the parser of summaries. A refusal names one of its lines, and the lines before
//! that one are accepted.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_summaries::Summaries;

fuzz_target!(|text: &str| {
    let mut summaries = Summaries::default();
    if let Err(error) = summaries.add(text) {
        assert!((1..=text.lines().count()).contains(&error.line));
        assert!(!error.problem.contains(char::is_control));
        let before: String = text.split_inclusive('\n').take(error.line - 1).collect();
        summaries.add(&before).unwrap();
    }
});
