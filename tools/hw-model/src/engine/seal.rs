//! Encrypts and tags data lines: AES-128 in counter mode, then SipHash-2-4 of the ciphertext.

use aes::Aes128;
use aes::cipher::{InnerIvInit, KeyInit, StreamCipher};
use ringfort_mmt::{Counter, Key, Platform};
use siphasher::sip::SipHasher24;

use super::{Error, LINE_BYTES, Line, Memory, PROTECTED, Result};

/// The secrets of one boot. They must be random, and new after each reset.
#[derive(Clone, Copy)]
pub struct Keys {
    /// For AES-128.
    pub cipher: [u8; 16],
    /// For SipHash-2-4.
    pub mac: [u8; 16],
}

#[derive(Clone)]
pub struct Sealer {
    cipher: Aes128,
    mac: [u8; 16],
}

/// Memory with the keys that seal it.
pub struct Sealed<'a, M> {
    memory: &'a mut M,
    sealer: &'a Sealer,
    node_key: Key,
}

impl Sealer {
    pub fn new(keys: Keys) -> Self {
        Self { cipher: Aes128::new(&keys.cipher.into()), mac: keys.mac }
    }

    pub fn over<'a, M>(&'a self, memory: &'a mut M) -> Sealed<'a, M> {
        Sealed { memory, sealer: self, node_key: self.mac.into() }
    }

    /// The low two bits of the counter block number the line's four blocks.
    fn apply_keystream(&self, item: u64, counter: Counter, line: &mut Line) {
        let block = u128::from(counter.global) << 64 | u128::from(item << 8 | counter.local << 2);
        let core = ctr::CtrCore::inner_iv_init(&self.cipher, &block.to_be_bytes().into());
        ctr::Ctr128BE::from_core(core).apply_keystream(line);
    }

    /// A node's message has the same shape, but never has the top bit in its first word.
    fn tag(&self, item: u64, counter: Counter, ciphertext: &Line) -> [u8; 8] {
        let header = [PROTECTED | item, counter.global, counter.local].map(u64::to_le_bytes);
        let message = [header.as_flattened(), ciphertext].concat();
        SipHasher24::new_with_key(&self.mac).hash(&message).to_le_bytes()
    }
}

impl<M: Memory> Sealed<'_, M> {
    pub fn load(&mut self, item: u64, tag_address: u64, counter: Counter) -> Result<Line> {
        let (mut line, mut tag) = ([0; _], [0; _]);
        if counter.is_written() {
            self.memory.read(item * LINE_BYTES, &mut line);
            self.memory.read(tag_address, &mut tag);
            if tag != self.sealer.tag(item, counter, &line) {
                return Err(Error::Tampered);
            }
            self.sealer.apply_keystream(item, counter, &mut line);
        }
        Ok(line)
    }

    pub fn store(&mut self, item: u64, tag_address: u64, counter: Counter, mut line: Line) {
        self.sealer.apply_keystream(item, counter, &mut line);
        self.memory.write(item * LINE_BYTES, &line);
        self.memory.write(tag_address, &self.sealer.tag(item, counter, &line));
    }
}

impl<M: Memory> Platform for Sealed<'_, M> {
    fn read(&mut self, address: u64, to: &mut [u8]) {
        self.memory.read(address, to);
    }

    fn write(&mut self, address: u64, from: &[u8]) {
        self.memory.write(address, from);
    }

    fn key(&self, _stamp: u64) -> &Key {
        &self.node_key
    }
}
