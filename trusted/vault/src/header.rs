//! The first block: what the file is, whether it was closed, and two copies of its latest commit.

use core::ops::Range;

use ring::digest;

use crate::cipher::{Cipher, Seal, Sealer};
use crate::tree::Entry;
use crate::{BLOCK, Fault, Key, LARGEST_FILE, Root, VERSION};

const MAGIC: [u8; 8] = *b"\x89RINGFT\n";
const VERSION_AT: Range<usize> = 8..10;
const CIPHER_AT: usize = 10;
/// All that comes before is the context of the key's derivation.
pub const STATE_AT: usize = 11;
pub const SALT_AT: Range<usize> = 12..44;
const CHECK_AT: Range<usize> = 44..60;
/// Of all before it but the state, so that damage there is not taken for a wrong key.
const SUM_AT: Range<usize> = 60..64;
/// In different sectors.
pub const SLOTS_AT: [usize; 2] = [64, 512];

const COMMIT: usize = 20 + size_of::<Entry>();
/// A sealed [`Commit`].
pub type Slot = [u8; size_of::<Seal>() + COMMIT];

/// One byte, so that it cannot be torn. It is not authenticated, and says nothing of the contents.
pub mod state {
    /// The header may be partly written. There is nothing else.
    pub const UNBORN: u8 = 0;
    /// A slot may be torn, and there may be more blocks than the commit counts.
    pub const WRITING: u8 = b'W';
    pub const CLOSED: u8 = b'C';
}

/// One state of the contents.
#[derive(Clone, Copy, Default)]
pub struct Commit {
    pub sequence: u64,
    pub size: u64,
    /// The blocks of the file on disk, the header included.
    pub blocks: u32,
    pub top: Entry,
}

impl Commit {
    pub fn seal(&self, sealer: &mut Sealer) -> Slot {
        let mut slot = [0; _];
        let (seal, body) = slot.split_at_mut(size_of::<Seal>());
        body[..8].copy_from_slice(&self.sequence.to_le_bytes());
        body[8..16].copy_from_slice(&self.size.to_le_bytes());
        body[16..20].copy_from_slice(&self.blocks.to_le_bytes());
        body[20..].copy_from_slice(&self.top.encode());
        seal.copy_from_slice(&sealer.seal(body));
        slot
    }

    fn open(mut slot: Slot, sealer: &Sealer) -> Option<Self> {
        let (seal, body) = slot.split_first_chunk_mut()?;
        sealer.open(seal, body).then_some(())?;
        let commit = Self {
            sequence: u64::from_le_bytes(*body.first_chunk()?),
            size: u64::from_le_bytes(*body[8..].first_chunk()?),
            blocks: u32::from_le_bytes(*body[16..].first_chunk()?),
            top: Entry::decode(body.last_chunk()?),
        };
        (commit.size <= LARGEST_FILE && commit.blocks > 0 && commit.sequence < 1 << 63)
            .then_some(commit)
    }
}

pub struct Header {
    pub closed: bool,
    pub commit: Commit,
    /// The commit as it is on disk, and which of the two slots is sure to have it.
    pub slot: Slot,
    pub newest: usize,
}

impl Header {
    /// Fills `block` with the header of an empty file that is still [`state::UNBORN`].
    pub fn create(
        block: &mut [u8],
        key: &Key,
        cipher: Cipher,
        salt: &[u8],
        nonce: u128,
    ) -> (Self, Sealer) {
        block.fill(0);
        block[..MAGIC.len()].copy_from_slice(&MAGIC);
        block[VERSION_AT].copy_from_slice(&VERSION.to_le_bytes());
        block[CIPHER_AT] = cipher as u8;
        block[SALT_AT].copy_from_slice(salt);
        let mut sealer = Sealer::derive(key, cipher, salt, &block[..STATE_AT]);
        sealer.nonce = nonce;
        block[CHECK_AT].copy_from_slice(&sealer.check);
        let sum = sum_of(block);
        block[SUM_AT].copy_from_slice(&sum);

        let commit = Commit { blocks: 1, ..Commit::default() };
        let slot = commit.seal(&mut sealer);
        block[SLOTS_AT[0]..][..slot.len()].copy_from_slice(&slot);
        (Self { closed: false, commit, slot, newest: 0 }, sealer)
    }

    /// Reads `block`, which is the start of a file of `length` bytes, padded with zeros.
    pub fn read(block: &[u8], length: u64, key: &Key) -> Result<(Self, Sealer), Fault> {
        let sealer = identify(block, length, key)?;
        let closed = block[STATE_AT] == state::CLOSED;
        let slots = SLOTS_AT.map(|at| *block[at..].first_chunk().expect("a slot is in the block"));
        let is_clear = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
        let [after_first, after_second] = SLOTS_AT.map(|at| at + size_of::<Slot>());
        if !(is_clear(&block[after_first..SLOTS_AT[1]]) && is_clear(&block[after_second..]))
            || (closed && slots[0] != slots[1])
            || !(closed || block[STATE_AT] == state::WRITING)
        {
            return Err(Fault::Altered);
        }
        let valid = (0..2).filter_map(|index| Some((index, Commit::open(slots[index], &sealer)?)));
        let (newest, commit) =
            valid.max_by_key(|(_, commit)| commit.sequence).ok_or(Fault::Altered)?;
        match u64::from(commit.blocks) * BLOCK as u64 {
            expected if length < expected => Err(Fault::Cut),
            expected if length > expected && closed => Err(Fault::Extended),
            _ => Ok((Self { closed, commit, slot: slots[newest], newest }, sealer)),
        }
    }

    pub fn root(&self) -> Root {
        Root(sha256(&self.slot))
    }
}

/// Checks all that comes before the slots.
fn identify(block: &[u8], length: u64, key: &Key) -> Result<Sealer, Fault> {
    if length <= BLOCK as u64 && is_unborn(block) {
        return Err(Fault::Empty);
    }
    if !block.iter().zip(MAGIC).zip(0..length).all(|((&found, magic), _)| found == magic) {
        return Err(if block[SUM_AT] == sum_of(block) { Fault::Altered } else { Fault::Plain });
    }
    match u16::from_le_bytes([block[VERSION_AT.start], block[VERSION_AT.start + 1]]) {
        newer if newer > VERSION => return Err(Fault::Newer(newer)),
        _ if length < BLOCK as u64 => return Err(Fault::Cut),
        VERSION if block[SUM_AT] == sum_of(block) => {}
        _ => return Err(Fault::Altered),
    }
    let known = [Cipher::Aegis, Cipher::AesGcm].into_iter().find(|&c| c as u8 == block[CIPHER_AT]);
    let cipher = known.ok_or(Fault::UnknownCipher(block[CIPHER_AT]))?;
    let sealer = Sealer::derive(key, cipher, &block[SALT_AT], &block[..STATE_AT]);
    if block[CHECK_AT] == sealer.check { Ok(sealer) } else { Err(Fault::WrongKey) }
}

/// Whether the block could be any part of what [`Header::create`] makes. A writer will replace it.
fn is_unborn(block: &[u8]) -> bool {
    let start = MAGIC.into_iter().chain(VERSION.to_le_bytes());
    block[STATE_AT] == state::UNBORN
        && block.iter().zip(start).all(|(&found, made)| found == 0 || found == made)
        && block[CIPHER_AT] <= Cipher::AesGcm as u8
        && block[SLOTS_AT[0] + size_of::<Slot>()..].iter().all(|&byte| byte == 0)
}

fn sum_of(block: &[u8]) -> [u8; 4] {
    let mut summed: [u8; SUM_AT.start] = *block.first_chunk().expect("the block is longer");
    summed[..MAGIC.len()].copy_from_slice(&MAGIC);
    summed[STATE_AT] = 0;
    *sha256(&summed).first_chunk().expect("the digest is longer")
}

fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest::digest(&digest::SHA256, bytes).as_ref().try_into().expect("SHA-256 has 32 bytes")
}
