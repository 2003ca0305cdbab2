//! An encrypted file in memory, under the key of the vault's samples.

use ringfort_vault::{Disk, Error, Fault, Key, WORKSPACE};

pub type Vault = ringfort_vault::Vault<Memory, Vec<u8>>;

pub const KEY: &str = include_str!("../../../trusted/vault/tests/samples/version-1.key");

pub struct Memory {
    pub bytes: Vec<u8>,
    notes: Vec<u8>,
}

/// The disk never fails.
#[derive(Debug, PartialEq)]
pub enum Never {}

impl Disk for Memory {
    type Error = Never;

    fn length(&mut self) -> Result<u64, Never> {
        Ok(self.bytes.len() as u64)
    }

    fn read(&mut self, offset: u64, to: &mut [u8]) -> Result<bool, Never> {
        let found = self.bytes.get(index(offset)..index(offset) + to.len());
        Ok(found.map(|bytes| to.copy_from_slice(bytes)).is_some())
    }

    fn write(&mut self, offset: u64, from: &[u8]) -> Result<(), Never> {
        self.bytes.resize(self.bytes.len().max(index(offset) + from.len()), 0);
        self.bytes[index(offset)..][..from.len()].copy_from_slice(from);
        Ok(())
    }

    fn truncate(&mut self, length: u64) -> Result<(), Never> {
        assert!(index(length) <= self.bytes.len());
        self.bytes.truncate(index(length));
        Ok(())
    }

    fn sync(&mut self) -> Result<(), Never> {
        Ok(())
    }

    /// The same each time, so that a run can be repeated.
    fn random(&mut self, bytes: &mut [u8]) {
        bytes.fill(0x55);
    }

    fn notes(&mut self, size: usize) -> &mut [u8] {
        self.notes.resize(self.notes.len().max(size), 0);
        &mut self.notes
    }
}

pub fn index(offset: u64) -> usize {
    offset.try_into().expect("addresses have 64 bits")
}

pub fn open(bytes: &[u8]) -> Result<Vault, Error<Never>> {
    let key = Key::parse(KEY.as_bytes()).expect("the sample is a key");
    let disk = Memory { bytes: bytes.to_vec(), notes: Vec::new() };
    Vault::open(disk, WORKSPACE.map(|size| vec![0; size]), &key, None)
}

/// A write must be refused for a fault of the file, or else be there after closing.
pub fn check_write(mut vault: Vault, offset: u64) {
    let written = vault.write(offset, b"new").and_then(|_| vault.close());
    if let Err(Error::File(fault)) = written {
        return assert!(fault.is_tampering() || fault == Fault::TooLarge);
    }
    let (mut again, mut found) = (open(&vault.disk().bytes).expect("it was just closed"), [0; 3]);
    assert_eq!((again.read(offset, &mut found), &found), (Ok(3), b"new"));
}
