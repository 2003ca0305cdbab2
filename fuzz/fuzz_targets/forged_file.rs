//! Nor does a file from somebody who has the key panic or hang the vault.
//!
//! No mutation passes a tag, so the input describes a tree, and this seals it. It follows
//! `docs/file-format.md` and shares no code with the vault, so it also checks that page.

#![no_main]

mod vault;

use libfuzzer_sys::fuzz_target;
use ring::{aead, digest, hkdf};
use ringfort_vault::{BLOCK, LARGEST_FILE};

const START: &[u8] = b"\x89RINGFT\n\x01\x00\x02";
const MOST_BLOCKS: usize = 12;

struct Length(usize);

impl hkdf::KeyType for Length {
    fn len(&self) -> usize {
        self.0
    }
}

/// Returns the seal.
fn seal(key: &aead::LessSafeKey, nonce: u8, bytes: &mut [u8]) -> Vec<u8> {
    let unique = aead::Nonce::assume_unique_for_key([nonce; 12]);
    let tag =
        key.seal_in_place_separate_tag(unique, aead::Aad::empty(), bytes).expect("it is short");
    [&[nonce; 12], tag.as_ref()].concat()
}

/// Each block is four pairs of an index and the earlier block that goes there. The last is the top.
fn forge(sequence: u64, size: u64, count: u8, blocks: &[[u8; 8]]) -> Vec<u8> {
    let (salt, mut derived) = ([9; 32], [0; 48]);
    let secret = hex::decode(vault::KEY.trim()).expect("the key is hexadecimal");
    let secret = hkdf::Salt::new(hkdf::HKDF_SHA256, &salt).extract(&secret);
    secret.expand(&[START], Length(48)).and_then(|it| it.fill(&mut derived)).expect("it is short");
    let key = aead::UnboundKey::new(&aead::AES_256_GCM, &derived[16..]).expect("it has 32 bytes");
    let key = aead::LessSafeKey::new(key);

    let mut file = [START, &[0], &salt, &derived[..16]].concat();
    file.extend(&digest::digest(&digest::SHA256, &file).as_ref()[..4]);
    file.resize(BLOCK, 0);
    file[11] = b'W';
    let mut entries = vec![vec![0; 32]];
    for (place, pairs) in (1..).zip(blocks) {
        let mut block = [0; BLOCK];
        for &[index, child] in pairs.as_chunks().0 {
            let wild = vec![child; 32];
            let entry = entries.get(usize::from(child)).unwrap_or(&wild);
            block[usize::from(index % 128) * 32..][..32].copy_from_slice(entry);
        }
        entries.push([&[place, 0, 0, 0], &seal(&key, place, &mut block)[..]].concat());
        file.extend(block);
    }
    let top = &entries[blocks.len()][..];
    let mut commit =
        [&sequence.to_le_bytes(), &size.to_le_bytes(), &[count, 0, 0, 0][..], top].concat();
    let slot = [seal(&key, 0, &mut commit), commit].concat();
    file[512..][..80].copy_from_slice(&slot);
    file
}

fuzz_target!(|input: &[u8]| {
    let Some((numbers, [count, rest @ ..])) = input.split_first_chunk::<32>() else { return };
    let [sequence, size, offset, new_size] =
        [0, 1, 2, 3].map(|each| u64::from_le_bytes(numbers.as_chunks().0[each]));
    let blocks = &rest.as_chunks().0[..MOST_BLOCKS.min(rest.len() / 8)];

    let opened = vault::open(&forge(sequence, size, *count, blocks));
    let is_whole = (1..=blocks.len() + 1).contains(&usize::from(*count));
    assert_eq!(opened.is_ok(), is_whole && size <= LARGEST_FILE && sequence < 1 << 63);
    let Ok(mut vault) = opened else { return };
    let read = vault.next_data(offset).and_then(|at| vault.read(at, &mut [0; 3 * BLOCK]));
    // No commit can follow the last sequence.
    if read.and_then(|_| vault.resize(new_size)).is_ok() && sequence != u64::MAX >> 1 {
        vault::check_write(vault, offset);
    }
});
