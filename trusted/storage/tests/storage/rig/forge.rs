//! A second writer of stores, from `docs/storage.md`. A caller could use one with its own key.

use ring::hmac;
use ringfort_storage::World;
use ringfort_vault::{BLOCK, Cipher, Key, Vault, WORKSPACE};

use super::{FIRST, Files, Memory, file_name, secret};

pub fn record(kind: u64, parent: u64, size: u64, name: &str) -> Vec<u8> {
    let capacity = if kind == 3 { size } else { 0 };
    let mut record = [kind, parent, 0o7, size, capacity].map(u64::to_le_bytes).concat();
    record.resize(256, 0);
    record.push(name.len() as u8);
    record.extend(name.bytes());
    record.resize(512, 0);
    record
}

/// A program's store with this table, and with contents for some of its nodes.
pub fn store(program: u8, table: &[u8], contents: &[(u64, &[u8])]) -> Files {
    let mut file = b"RFORTSTO\x01\x00\x01\x01".to_vec();
    let key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &secret(program, FIRST)), &file);
    let (host, memory) = (Memory::default(), WORKSPACE.map(|size| vec![0; size]));
    let (disk, key) = (host.create("body").unwrap(), Key::new(key.as_ref()).unwrap());
    let mut vault = Vault::create(disk, memory, &key, Cipher::Aegis).unwrap();
    vault.write(0, table).unwrap();
    for (node, bytes) in contents {
        vault.write((node + 1) * 0x4408_0000, bytes).unwrap();
    }
    vault.close().unwrap();
    file.resize(BLOCK, 0);
    file.extend(&host.files()["body"]);
    [(file_name(program), file)].into()
}
