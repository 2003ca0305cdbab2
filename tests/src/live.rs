//! Builds C programs against `libsgx_mm.a` and the live model.
//!
//! The caller must depend on `ringfort-sgx-live`, so that Cargo has built the model beside it.

use std::env;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{Launch, checkout, library};

/// What answers the enclave's requests for pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    /// The SDK's own, which only maps the range.
    Stock,
    /// `libsgx_mm_host.a`, in front of that.
    Batching,
}

/// A program that plays both an enclave and its host.
pub struct Enclave(TempDir);

impl Enclave {
    /// Links `sources`, which are named from the root of the repository, with the `manager`.
    pub fn link(sources: &[impl AsRef<Path>], manager: &Path, hook: Hook) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut cc = Launch::new("cc", checkout())
            .args(["-O1", "-D_GNU_SOURCE", "-Iinclude", "-pthread", "-Wl,-z,now", "-o"])
            .arg(folder.path().join("enclave"))
            .args(sources.iter().map(AsRef::as_ref))
            .arg(manager);
        if hook == Hook::Batching {
            cc = cc
                .arg("-Wl,--undefined=enclave_alloc,--export-dynamic-symbol=enclave_alloc")
                .arg(library("libsgx_mm_host.a"));
        }
        cc.arg(model()).run().ok();
        Self(folder)
    }

    /// Prepares to run it.
    pub fn launch(&self) -> Launch {
        Launch::new(self.0.path().join("enclave"), self.0.path())
    }
}

/// The model's shared library.
fn model() -> PathBuf {
    let program = env::current_exe().unwrap();
    let places = ["deps/libringfort_sgx_live.so", "libringfort_sgx_live.so"];
    let found = places.into_iter().map(|name| program.with_file_name(name)).find(|it| it.exists());
    found.expect("Cargo builds the model for whatever depends on it")
}
