//! Packs the virtual machine's files.

use anyhow::Result;

use super::Build;

pub fn build(_build: &Build) -> Result<()> {
    todo!()
}
