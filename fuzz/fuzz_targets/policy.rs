//! No text panics the policy parser, and a policy that it accepts prints as one that reads back equal.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_pages::Policy;

fuzz_target!(|text: &str| {
    if let Ok(policy) = text.parse::<Policy>() {
        assert_eq!(policy.to_string().parse(), Ok(policy));
    }
});
