//! The cipher and the MAC against their published vectors, and counters that no run can reach.

use ringfort_hw::{Design, Sim};

fn hex(text: &str) -> Vec<u8> {
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap())
        .collect()
}

fn start(sim: &mut Sim, key: &[u8]) {
    sim.set_bytes(sim.port("key_i"), key);
    sim.set(sim.port("start_i"), true);
    sim.tick();
    sim.set(sim.port("start_i"), false);
}

fn encrypt(aes: &mut Sim, key: &[u8], block: &[u8]) -> Vec<u8> {
    aes.set_bytes(aes.port("block_i"), block);
    start(aes, key);
    for _ in 0..10 {
        assert!(aes.is_high(aes.port("busy_o")));
        aes.tick();
    }
    assert!(!aes.is_high(aes.port("busy_o")));
    aes.bytes(aes.port("block_o")).to_vec()
}

#[test]
fn aes_gives_the_vectors_of_fips_197_and_of_counter_mode() {
    let mut aes = Design::new("engine", "rf_aes128").simulate().unwrap();
    let key = hex("2b7e151628aed2a6abf7158809cf4f3c");

    // FIPS 197, appendices B and C.1.
    let example = encrypt(&mut aes, &key, &hex("3243f6a8885a308d313198a2e0370734"));
    assert_eq!(example, hex("3925841d02dc09fbdc118597196a0b32"));
    let counting: Vec<u8> = (0..16).collect();
    let example = encrypt(&mut aes, &counting, &hex("00112233445566778899aabbccddeeff"));
    assert_eq!(example, hex("69c4e0d86a7b0430d8cdb78070b4c55a"));

    // NIST SP 800-38A, F.5.1.
    let blocks = [
        ("6bc1bee22e409f96e93d7e117393172a", "874d6191b620e3261bef6864990db6ce"),
        ("ae2d8a571e03ac9c9eb76fac45af8e51", "9806f66b7970fdff8617187bb9fffdff"),
        ("30c81c46a35ce411e5fbc1191a0a52ef", "5ae4df3edbd5d35e5b4f09020db03eab"),
        ("f69f2445df4f9b17ad2b417be66c3710", "1e031dda2fbe03d1792170a0f3009cee"),
    ];
    for (counter, (plain, cipher)) in (0xf0f1_f2f3_f4f5_f6f7_f8f9_fafb_fcfd_feff_u128..).zip(blocks)
    {
        let keystream = encrypt(&mut aes, &key, &counter.to_be_bytes());
        let sum: Vec<_> = keystream.iter().zip(hex(plain)).map(|(a, b)| a ^ b).collect();
        assert_eq!(sum, hex(cipher));
    }
}

/// The key and each message are the bytes 0, 1, 2 and so on. The vectors are those of the authors'
/// own code, and the one of 15 bytes is also the example in their paper.
#[test]
fn siphash_gives_its_authors_vectors() {
    let vectors = [
        (0, "310e0edd47db6f72"),
        (1, "fd67dc93c539f874"),
        (7, "37d1018bf50002ab"),
        (8, "6224939a79f5f593"),
        (15, "e545be4961ca29a1"),
        (16, "db9bc2577fcc2a3f"),
        (24, "94af49f6c650adb8"),
        (32, "ce7cf2722f512771"),
        (40, "d0a704536ba93e0e"),
        (48, "51a9cb9ecba312e6"),
        (56, "bd838d3aafbf8db7"),
    ];
    let mut mac = Design::new("engine", "rf_siphash").simulate().unwrap();
    for (length, expected) in vectors {
        let mut message: Vec<u8> = (0..length).collect();
        message.resize(usize::from(length | 7), 0);
        message.push(length);
        let words = message.as_chunks::<8>().0;

        start(&mut mac, &(0..16).collect::<Vec<_>>());
        for _ in 0..2 * words.len() + 4 {
            assert!(mac.is_high(mac.port("busy_o")));
            let index = mac.get(mac.port("index_o")) as usize;
            mac.set_bytes(mac.port("word_i"), words.get(index).unwrap_or(&[0xff; 8]));
            mac.set(mac.port("last_i"), index + 1 == words.len());
            mac.tick();
        }
        assert!(!mac.is_high(mac.port("busy_o")));
        assert_eq!(mac.bytes(mac.port("hash_o")), hex(expected), "{length} bytes");
    }
}

/// It takes 2^38 writes to fill an extra counter.
#[test]
fn an_extra_counter_is_used_to_its_end_and_then_the_node_is_renewed() {
    const FULL: u64 = (1 << 27) - 1;
    // Child 0 owns the extra counter, and child 1 has this local one.
    let node = |global: u64, extra: u64, own: u64, other: u64| {
        let words = [global, extra << 5 | own << 32 | other << 43, 0, 0, 0, 0, 0];
        words.map(u64::to_le_bytes).concat()
    };
    let mut advance = Design::new("engine", "rf_mmt_advance").simulate().unwrap();
    advance.set(advance.port("enable_i"), true);
    advance.set(advance.port("stamp_i"), 99_u64);
    for (before, after, displaces) in [
        (node(7, FULL - 1, 2047, 5), node(7, FULL, 0, 5), false),
        (node(7, FULL, 2046, 5), node(7, FULL, 2047, 5), false),
        (node(7, FULL, 2047, 5), node(99, 0, 1, 1), true),
        (node(7, FULL, 2047, 0), node(99, 0, 1, 0), false),
    ] {
        advance.set_bytes(advance.port("node_i"), &before);
        assert_eq!(advance.bytes(advance.port("node_o")), after);
        assert_eq!(advance.is_high(advance.port("displaces_o")), displaces);
    }
}
