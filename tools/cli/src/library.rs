//! Finds the other parts of the installed tree that this program is in.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ringfort_pages::Route;
use ringfort_vm::Installed;

/// From the folder above the program's: in an installed tree, and in Cargo's `target`.
const FOLDERS: [&str; 2] = ["lib/ringfort", "stage/lib/ringfort"];

/// The preload library.
pub fn preload() -> Result<PathBuf> {
    let name = Route::Preload.library();
    find(name, name)
}

/// The plugin with which QEMU traces a program.
pub fn tree_plugin() -> Result<PathBuf> {
    find(ringfort_tree_model::PLUGIN, "Ringfort's QEMU plugin")
}

/// The files of the RISC-V machine.
pub fn riscv() -> Result<Installed> {
    Ok(Installed::at(&find("riscv", "the RISC-V machine")?)?)
}

fn find(name: &str, description: &str) -> Result<PathBuf> {
    let program = std::env::current_exe().context("cannot find this program's own file")?;
    let file = |folder| Some(program.ancestors().nth(2)?.join(folder).join(name));
    FOLDERS.into_iter().filter_map(file).find(|file| file.exists()).with_context(|| {
        format!(
            "{description} is not installed; in a checkout, run `cargo xtask install --prefix DIR`"
        )
    })
}
