//! Builds the host library for C.

use anyhow::Result;

use super::Build;

pub fn build(_build: &Build) -> Result<()> {
    todo!()
}
