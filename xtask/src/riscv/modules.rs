//! Builds the kernel modules.

use anyhow::Result;

use super::Build;

pub fn driver(_build: &Build) -> Result<()> {
    todo!()
}

pub fn hostile(_build: &Build) -> Result<()> {
    todo!()
}
