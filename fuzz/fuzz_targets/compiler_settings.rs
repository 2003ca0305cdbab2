//! No flags and no config panic the compiler's wrapper, and what it accepts is a sound policy.
//!
//! The input's first line is a response file. The rest is every file that its flags name.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_cc::response::{join, split};
use ringfort_cc::settings::Settings;

fuzz_target!(|input: &[u8]| {
    let (line, file) = input.split_at(input.iter().take_while(|&&byte| byte != b'\n').count());
    let flags = split(line);
    assert_eq!(split(&join(&flags)), flags);

    let read = |flags: &[_]| {
        let file = file.to_vec();
        Settings::with_reader(flags, Box::new(move |_| Ok(file.clone()))).map(|read| read.policy)
    };
    let Ok(Some(policy)) = read(&flags) else { return };
    assert!(policy.heap.is_sorted_by(|lower, higher| lower.most < higher.least));
    assert!(policy.stores.is_sorted_by(|first, second| first.name < second.name));
    assert!(policy.stores.iter().all(|store| store.page_size.is_power_of_two()));
    for rule in &policy.heap {
        assert!(rule.least <= rule.most);
        assert!(policy.stores.iter().any(|store| store.name == rule.store));
    }
    assert_eq!(read(&[&flags[..], &flags].concat()).ok().flatten(), Some(policy));
});
