//! The six runtimes, and what can be said of each without a file.

use std::fmt;

use crate::dialect::{self, Dialect, Values, Want};
use crate::{Limits, Quantity, Value};

/// A runtime for SGX enclaves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Runtime {
    /// Gramine, with a manifest or a template of one.
    #[default]
    Gramine,
    /// The Intel SGX SDK, with `Enclave.config.xml`.
    SgxSdk,
    /// Occlum, with `Occlum.json`.
    Occlum,
    /// Open Enclave, with the `.conf` file of `oesign`.
    OpenEnclave,
    /// EGo, with `enclave.json`.
    Ego,
    /// Fortanix EDP, with a table in `Cargo.toml`.
    Fortanix,
}

impl Runtime {
    /// Every runtime.
    pub const ALL: [Self; 6] =
        [Self::Gramine, Self::SgxSdk, Self::Occlum, Self::OpenEnclave, Self::Ego, Self::Fortanix];

    /// Its name on the command line.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Gramine => "gramine",
            Self::SgxSdk => "sgx-sdk",
            Self::Occlum => "occlum",
            Self::OpenEnclave => "open-enclave",
            Self::Ego => "ego",
            Self::Fortanix => "fortanix",
        }
    }

    /// Its name in prose.
    pub const fn title(self) -> &'static str {
        match self {
            Self::Gramine => "Gramine",
            Self::SgxSdk => "Intel SGX SDK",
            Self::Occlum => "Occlum",
            Self::OpenEnclave => "Open Enclave",
            Self::Ego => "EGo",
            Self::Fortanix => "Fortanix EDP",
        }
    }

    /// Whether it can add pages to a running enclave.
    pub fn has_edmm(self) -> bool {
        self.key(Quantity::Edmm, true).is_some()
    }

    /// What a user must do, and may lose, after changing a setting.
    pub fn signing_note(self) -> String {
        let tools = match self {
            Self::Gramine => "`gramine-manifest` and `gramine-sgx-sign`",
            Self::SgxSdk => "`sgx_sign`",
            Self::Occlum => "`occlum build`",
            Self::OpenEnclave => "`oesign sign`",
            Self::Ego => "`ego sign`",
            Self::Fortanix => "`ftxsgx-elf2sgxs` and `sgxs-sign`",
        };
        format!(
            "Sign the enclave again with {tools}. New settings change its measurement \
             (MRENCLAVE): update any attestation policy that names the old one, and migrate data \
             sealed to it first, because the new enclave cannot unseal that data. Data sealed to \
             the signer (MRSIGNER) stays readable."
        )
    }

    /// The key that sets `quantity` with or without EDMM, if there is one.
    pub fn key(self, quantity: Quantity, edmm: bool) -> Option<&'static str> {
        self.dialect().key(quantity, edmm).map(|key| key.name)
    }

    /// The limits of a config that sets nothing.
    ///
    /// Where the runtime has no default, this holds the value in the config that `occlum init` or
    /// `ego sign` generates; for Open Enclave, 1,024 pages of heap and of stack; and for it and
    /// Fortanix EDP, one thread.
    pub fn defaults(self) -> Limits {
        self.dialect().defaults()
    }

    /// The runtime's own keys and values for `limits`. A dot in a key separates nested tables.
    /// Fortanix EDP's keys are given without the table of `Cargo.toml` that holds them all.
    pub fn settings(self, limits: &Limits) -> Vec<(&'static str, Value)> {
        let short = |key: &'static str| key.trim_start_matches("package.metadata.fortanix-sgx.");
        let setting = |want: Want| (short(want.key.name), want.key.notation.value(want.number));
        self.listed(limits).map(setting).collect()
    }

    /// The same settings in the syntax of the runtime's file, ending in a newline.
    pub fn snippet(self, limits: &Limits) -> String {
        let setting = |want: Want| (want.key.name, want.key.notation.literal(want.number));
        self.dialect().syntax().snippet(&self.listed(limits).map(setting).collect::<Vec<_>>())
    }

    fn listed(self, limits: &Limits) -> impl Iterator<Item = Want> {
        self.dialect().wants(limits, &Values::default()).into_iter().filter(|want| want.listed)
    }

    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Gramine => &dialect::Gramine,
            Self::SgxSdk => &dialect::SgxSdk,
            Self::Occlum => &dialect::Occlum,
            Self::OpenEnclave => &dialect::OpenEnclave,
            Self::Ego => &dialect::Ego,
            Self::Fortanix => &dialect::Fortanix,
        }
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
