//! No bytes panic the parsers of keys and roots, and only what has a key's length passes for one.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_vault::{Key, LONGEST_KEY_FILE, Root};

fuzz_target!(|file: &[u8]| {
    if Key::parse(file).is_ok() && !matches!(file.len(), 16 | 32) {
        let prefix = usize::from(file.contains(&b'x'));
        let digits = file.iter().filter(|byte| byte.is_ascii_hexdigit()).count() - prefix;
        assert!(matches!(digits, 32 | 64) && file.len() <= LONGEST_KEY_FILE);
    }
    assert_eq!(Key::parse(hex::encode(file).as_bytes()).is_ok(), matches!(file.len(), 16 | 32));
    if let Ok(Ok(root)) = str::from_utf8(file).map(str::parse::<Root>) {
        assert_eq!(root.to_string().parse(), Ok(root));
    }
});
