//! Builds Linux.

use anyhow::Result;

use super::Build;

pub fn guarded(_build: &Build) -> Result<()> {
    todo!()
}

pub fn plain(_build: &Build) -> Result<()> {
    todo!()
}
