//! What the owner of the disk can do to a file, and what it is told.

use std::collections::HashSet;

use ringfort_vault::{BLOCK, Cipher, Fault, Key};

use crate::disk::{Vault, contents, create, fault, holding, key, open, pattern, workspace};

const SIZE: usize = 3 * BLOCK + 100;

fn sealed(cipher: Cipher, plain: &[u8]) -> Vec<u8> {
    let mut vault = create(cipher);
    vault.write(0, plain).unwrap();
    vault.close().unwrap();
    std::mem::take(&mut vault.disk().bytes)
}

fn read(bytes: &[u8]) -> Result<Vec<u8>, Fault> {
    contents(&mut open(bytes)?)
}

fn changed(bytes: &[u8], with: &[u8]) -> Vault {
    let mut vault = open(bytes).unwrap();
    vault.write(BLOCK as u64, with).unwrap();
    vault.close().unwrap();
    vault
}

#[test]
fn a_change_to_any_byte_is_caught() {
    for cipher in [Cipher::Aegis, Cipher::AesGcm] {
        let mut bytes = sealed(cipher, &pattern(1, SIZE));
        assert_eq!(read(&bytes), Ok(pattern(1, SIZE)));
        for index in (0..bytes.len()).filter(|index| *index < 700 || index % 61 == 0) {
            bytes[index] ^= 1 << (index % 8);
            let expected = if index == 9 { Fault::Newer(513) } else { Fault::Altered };
            assert_eq!(read(&bytes).err(), Some(expected), "byte {index}");
            bytes[index] ^= 1 << (index % 8);
        }
    }
}

#[test]
fn each_kind_of_bad_file_has_its_own_fault() {
    let bytes = sealed(Cipher::Aegis, &pattern(1, SIZE));
    for length in [12, 100, BLOCK, bytes.len() - BLOCK, bytes.len() - 1] {
        assert_eq!(read(&bytes[..length]), Err(Fault::Cut), "{length}");
    }
    assert_eq!(read(&[&bytes[..], &[0]].concat()), Err(Fault::Extended));
    for length in [0, 3, 11] {
        assert_eq!(read(&bytes[..length]), Err(Fault::Empty), "{length}");
    }
    assert_eq!(read(b"hello\n"), Err(Fault::Plain));
    assert_eq!(read(&(7_u128 << 64).to_le_bytes()), Err(Fault::Plain));
    assert_eq!(read(&vec![0; 2 * BLOCK]), Err(Fault::Plain));
    assert_eq!(read(&[&bytes[..8], &[2, 0]].concat()), Err(Fault::Newer(2)));
    let other = Vault::open(holding(&bytes), workspace(), &Key::new(&[8; 32]).unwrap(), None);
    assert_eq!(other.err().map(fault), Some(Fault::WrongKey));
}

#[test]
fn no_block_can_stand_in_for_another() {
    let (bytes, twin) = (sealed(Cipher::Aegis, &[5; SIZE]), sealed(Cipher::Aegis, &[5; SIZE]));
    for to in (BLOCK..bytes.len()).step_by(BLOCK) {
        for block in bytes.chunks(BLOCK).chain(twin.chunks(BLOCK)) {
            let mut spliced = bytes.clone();
            spliced[to..][..BLOCK].copy_from_slice(block);
            assert_eq!(read(&spliced).is_ok(), spliced == bytes);
        }
    }
}

#[test]
fn an_old_block_cannot_be_replayed() {
    let old = sealed(Cipher::Aegis, &pattern(1, SIZE));
    let new = changed(&changed(&old, &[2; BLOCK]).disk().bytes, &[3; BLOCK]).disk().bytes.clone();
    let stale =
        (0..new.len().min(old.len()) / BLOCK).map(|block| block * BLOCK..(block + 1) * BLOCK);
    let outcomes = stale.filter(|range| old[range.clone()] != new[range.clone()]).map(|range| {
        let mut replayed = new.clone();
        replayed[range.clone()].copy_from_slice(&old[range]);
        read(&replayed).err()
    });
    // The header, the node and the block.
    assert_eq!(outcomes.collect::<Vec<_>>(), [Some(Fault::Altered); 3]);
}

#[test]
fn a_rollback_is_caught_by_the_root_and_only_by_it() {
    let old = sealed(Cipher::Aegis, &pattern(1, SIZE));
    let mut new = changed(&old, b"new");
    let root = Some(new.root());
    let pinned =
        |bytes: &[u8]| Vault::open(holding(bytes), workspace(), &key(), root).err().map(fault);
    assert_eq!(pinned(&new.disk().bytes), None);
    assert_eq!(pinned(&old), Some(Fault::WrongRoot));
    assert_eq!(pinned(&[]), Some(Fault::WrongRoot));
    assert_eq!(read(&old), Ok(pattern(1, SIZE)));
}

/// Under a repeated nonce, equal blocks would be sealed alike.
#[test]
fn the_same_writes_after_a_rollback_share_no_ciphertext() {
    for cipher in [Cipher::Aegis, Cipher::AesGcm] {
        let old = sealed(cipher, &[0; SIZE]);
        let pieces = |bytes: &[u8]| -> HashSet<_> {
            bytes[BLOCK..].chunks(16).map(<[u8]>::to_vec).collect()
        };
        assert_eq!(pieces(&old).len(), (old.len() - BLOCK) / 16);
        let [first, second] =
            [(); 2].map(|()| &pieces(&changed(&old, &[0; BLOCK]).disk().bytes) - &pieces(&old));
        assert!(!first.is_empty() && first.is_disjoint(&second));
    }
}
