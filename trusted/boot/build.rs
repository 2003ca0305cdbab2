//! Links this package's programs as flat images. The firmware and the bare test host use it too.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let script = Path::new(&env::var_os("OUT_DIR").expect("Cargo sets it")).join("flat.ld");
    fs::write(&script, include_str!("flat.ld"))?;
    println!("cargo::rustc-link-arg-bins=--script={}", script.display());
    println!("cargo::rerun-if-changed=Cargo.toml");
    Ok(())
}
