//! A disk that remembers every call.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ringfort_vault::{Cipher, Disk, Error, Fault, Key, WORKSPACE};

pub type Vault = ringfort_vault::Vault<Memory, Vec<u8>>;

#[derive(Clone, Debug)]
pub enum Call {
    Write(usize, Vec<u8>),
    Truncate(usize),
    Sync,
}

impl Call {
    pub fn apply(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Write(offset, from) => {
                bytes.resize(bytes.len().max(offset + from.len()), 0);
                bytes[*offset..][..from.len()].copy_from_slice(from);
            }
            Self::Truncate(length) => bytes.resize(*length, 0),
            Self::Sync => {}
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

#[derive(Default)]
pub struct Memory {
    pub bytes: Vec<u8>,
    pub calls: Vec<Call>,
    /// The most bytes that it can have.
    pub room: Option<usize>,
    /// The calls that fail, counted from the next. A write that fails is half done.
    pub failing: Range<isize>,
    notes: Vec<u8>,
}

impl Memory {
    fn attempt(&mut self) -> Result<(), Full> {
        let fails = self.failing.contains(&0);
        self.failing = self.failing.start - 1..self.failing.end - 1;
        if fails { Err(Full) } else { Ok(()) }
    }

    fn make(&mut self, call: Call) {
        call.apply(&mut self.bytes);
        self.calls.push(call);
    }
}

impl Disk for Memory {
    type Error = Full;

    fn length(&mut self) -> Result<u64, Full> {
        Ok(self.bytes.len() as u64)
    }

    fn read(&mut self, offset: u64, to: &mut [u8]) -> Result<bool, Full> {
        self.attempt()?;
        let found = self.bytes.get(offset as usize..offset as usize + to.len());
        Ok(found.map(|bytes| to.copy_from_slice(bytes)).is_some())
    }

    fn write(&mut self, offset: u64, from: &[u8]) -> Result<(), Full> {
        let half = &from[..from.len() / 2];
        self.attempt().inspect_err(|_| self.make(Call::Write(offset as usize, half.to_vec())))?;
        let room = self.room.map_or(usize::MAX, |room| room.max(self.bytes.len()));
        let fits = from.len().min(room.saturating_sub(offset as usize));
        if fits > 0 {
            self.make(Call::Write(offset as usize, from[..fits].to_vec()));
        }
        if fits == from.len() { Ok(()) } else { Err(Full) }
    }

    fn truncate(&mut self, length: u64) -> Result<(), Full> {
        assert!(length as usize <= self.bytes.len());
        self.attempt()?;
        self.make(Call::Truncate(length as usize));
        Ok(())
    }

    fn sync(&mut self) -> Result<(), Full> {
        self.attempt()?;
        self.make(Call::Sync);
        Ok(())
    }

    /// Distinct, which is all that these tests need.
    fn random(&mut self, bytes: &mut [u8]) {
        static DRAWS: AtomicU64 = AtomicU64::new(1);
        bytes[4..12].copy_from_slice(&DRAWS.fetch_add(1, Relaxed).to_le_bytes());
    }

    fn notes(&mut self, size: usize) -> &mut [u8] {
        self.notes.resize(self.notes.len().max(size), 0);
        &mut self.notes
    }
}

pub fn key() -> Key {
    Key::new(&[7; 32]).unwrap()
}

pub fn workspace() -> [Vec<u8>; 2] {
    WORKSPACE.map(|size| vec![0; size])
}

pub fn holding(bytes: &[u8]) -> Memory {
    Memory { bytes: bytes.to_vec(), ..Memory::default() }
}

pub fn create(cipher: Cipher) -> Vault {
    Vault::create(Memory::default(), workspace(), &key(), cipher).unwrap()
}

pub fn open(bytes: &[u8]) -> Result<Vault, Fault> {
    Vault::open(holding(bytes), workspace(), &key(), None).map_err(fault)
}

pub fn fault(error: Error<Full>) -> Fault {
    match error {
        Error::File(fault) => fault,
        Error::Disk(Full) => panic!("the disk is full"),
    }
}

pub fn contents(vault: &mut Vault) -> Result<Vec<u8>, Fault> {
    let mut all = vec![0xee; vault.size() as usize];
    assert_eq!(vault.read(0, &mut all).map_err(fault)?, all.len());
    Ok(all)
}

/// Bytes that differ from block to block.
pub fn pattern(seed: u8, size: usize) -> Vec<u8> {
    (0..size).map(|index| (index % 251) as u8 ^ seed).collect()
}
