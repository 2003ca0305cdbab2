//! The examples for RISC-V, built by their own makefiles, and inputs for them.

#![expect(clippy::missing_errors_doc, reason = "each fails as the cache does")]

use std::iter;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::cache::{self, Key};
use crate::{Launch, checkout, library};

const MAKE: &str = r#"
cp -r "$EXAMPLES/$NAME" "$EXAMPLES/hosting.h" .
PATH="$TREE/bin:$PATH"
make -C "$NAME" clean
make -C "$NAME" CPPFLAGS=-Werror $VARIABLES
"#;

/// A folder in the cache in which `make` has run on `examples/NAME`, with these `NAME=VALUE`s.
pub fn build(name: &str, variables: &str) -> Result<PathBuf> {
    let (examples, machine) = (checkout().join("examples"), library("riscv"));
    let tree = machine.join("../../..");
    let inputs = [
        examples.join(name),
        examples.join("hosting.h"),
        tree.join("include"),
        machine.join("libringfort_host.a"),
    ];
    let key = inputs
        .iter()
        .try_fold(Key::default().with((MAKE, variables)), |key, it| key.with_files(it))?;
    let folder = cache::get_or_build(&format!("example-{name}"), &key, |folder| {
        let make = Launch::script(MAKE, folder).env("EXAMPLES", &examples).env("TREE", &tree);
        make.env("NAME", name)
            .env("VARIABLES", variables)
            .patience(Duration::from_mins(10))
            .run()
            .ok();
        Ok(())
    })?;
    Ok(folder.join(name))
}

/// Knuth's linear congruential generator, of which the high bytes are good.
fn random_bytes(mut state: u64) -> impl Iterator<Item = u8> {
    iter::repeat_with(move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        state.to_be_bytes()[0]
    })
}

/// The red, green and blue of this many random pixels.
pub fn pixels(count: usize, seed: u64) -> Vec<u8> {
    random_bytes(seed).take(3 * count).collect()
}

/// Lines of made-up words. As in prose, the word of rank `n` has about `1/n` of the first one's
/// frequency, and the rarer are the longer. There are 16,383 to choose from.
pub fn prose(bytes: usize, seed: u64) -> Vec<u8> {
    let (mut random, mut text) = (random_bytes(seed), Vec::new());
    let mut next = || random.next().unwrap_or_default();
    while text.len() < bytes {
        let octave = next() % 14;
        let rank = (u16::from_le_bytes([next(), next()]) | 1 << 15) >> (15 - octave);
        let letters = random_bytes(u64::from(rank) << 40).skip(1).map(|byte| b'a' + byte % 26);
        text.extend(letters.take(usize::from(2 + octave / 2)));
        text.push(if next() < 24 { b'\n' } else { b' ' });
    }
    text.truncate(bytes);
    text
}
