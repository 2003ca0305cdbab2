//! Seals a build of the runtime for `cargo xtask stage`. It is not installed.

use std::path::PathBuf;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    match &std::env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>()[..] {
        [lld, from, to] => ringfort_cc::seal(lld, from, to),
        _ => bail!("usage: ringfort-seal LLD FROM.a TO.a"),
    }
}
