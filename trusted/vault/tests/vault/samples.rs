//! Files that the first release wrote. Every later one must read them, so they are never made again.

use ringfort_vault::{BLOCK, Cipher, Key};

use crate::disk::{Vault, contents, holding, pattern, workspace};

const KEY: &[u8] = include_bytes!("../samples/version-1.key");
const SAMPLES: [(Cipher, &[u8], &str); 2] = [
    (
        Cipher::Aegis,
        include_bytes!("../samples/version-1-aegis.sealed"),
        "a1857cf27f5292dcaa0793c4bc125de106133c269bd210d0b9a3df29c3639573",
    ),
    (
        Cipher::AesGcm,
        include_bytes!("../samples/version-1-aes-gcm.sealed"),
        "7e3710ac00a9ce6e9158d725f82e4b0b9f30cf48c7b9aa8615389f6d74edf436",
    ),
];

/// Each has had two commits, and has two levels of nodes and a hole.
#[test]
fn files_of_version_1_open_whole() {
    let mut expected = pattern(1, BLOCK + 100);
    expected.resize(130 * BLOCK + 7, 0);
    expected.extend(b"The end.\n");
    for (cipher, bytes, root) in SAMPLES {
        let (key, root) = (Key::parse(KEY).unwrap(), root.parse().unwrap());
        let mut vault = Vault::open(holding(bytes), workspace(), &key, Some(root)).unwrap();
        assert_eq!((vault.cipher(), vault.was_closed()), (cipher, true));
        assert!(contents(&mut vault).unwrap() == expected);
    }
}
