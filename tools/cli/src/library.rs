//! Finds the libraries of the installed tree that this program is in.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ringfort_pages::Route;

/// The preload library: in `lib/ringfort`, beside the `bin` folder.
pub fn preload() -> Result<PathBuf> {
    let program = std::env::current_exe().context("cannot find this program's own file")?;
    let name = Route::Preload.library();
    let file = program.ancestors().nth(2).map(|prefix| prefix.join("lib/ringfort").join(name));
    file.filter(|file| file.is_file()).with_context(|| {
        format!("{name} is not installed; in a checkout, run `cargo xtask install --prefix DIR`")
    })
}
