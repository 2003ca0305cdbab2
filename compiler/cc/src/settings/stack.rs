//! Which stores may be stacked on which.

use anyhow::{Result, ensure};

use super::Store;
use super::names::unknown;

/// Checks the whole stack under `top`.
pub fn check(stores: &[Store], top: &Store) -> Result<()> {
    let mut stack = vec![top];
    while let Some(name) = stack.last().and_then(|store| store.over.as_ref()) {
        let names = stores.iter().filter(|store| !store.file_backed).map(|store| &*store.name);
        let lower = stores.iter().find(|store| store.name == *name);
        let lower = lower.ok_or_else(|| unknown("store", name, names))?;
        let path: Vec<_> = stack.iter().map(|store| &*store.name).chain([&**name]).collect();
        let path = path.join(" over ");
        ensure!(!stack.contains(&lower), "{path}: a store cannot be stacked on itself");
        ensure!(
            !top.file_backed && !lower.file_backed,
            "{path}: a file-backed store keeps its data in files, so it cannot be in a stack"
        );
        if let Some(cache) = stack.iter().find(|store| !store.direct) {
            ensure!(
                !lower.oblivious,
                "{path}: `{}` is a cache above an ORAM. Its hits would never reach the ORAM, and \
                 the frames that it touches would reveal the access pattern; put the ORAM on top, \
                 as in oram_paged",
                cache.name
            );
        }
        stack.push(lower);
    }
    Ok(())
}
