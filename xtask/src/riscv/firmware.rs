//! Builds and signs the first stage and the monitor.

use anyhow::Result;

use super::Build;

pub fn shipped(_build: &Build) -> Result<()> {
    todo!()
}

pub fn for_tests(_build: &Build) -> Result<()> {
    todo!()
}
