//! Builds and signs the runtime of enclaves.

use anyhow::Result;

use super::Build;

pub fn build(_build: &Build) -> Result<()> {
    todo!()
}
