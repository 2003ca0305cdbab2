//! Why something was refused.

use crate::{Format, Role};

/// The first check that failed. No variant carries a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The bytes do not start with the format's magic.
    #[error("this is not a Ringfort {0}")]
    Magic(Format),
    /// The bytes are in a version of the format that this build does not read.
    #[error("the {0} has format {1}, which this version of Ringfort cannot read")]
    Unsupported(Format, u16),
    /// The bytes end early.
    #[error("the {0} is cut short")]
    Truncated(Format),
    /// A field has a value that is never written, or bytes follow the last field.
    #[error("the {0} is malformed")]
    Malformed(Format),
    /// The bytes were changed, or another key signed them.
    #[error("the {0} has a bad signature")]
    Signature(Format),
    /// A payload's length does not fit in a header.
    #[error("an image must hold less than 4 GiB")]
    TooLarge,
    /// The image was signed for another role.
    #[error("the image is not a {0}")]
    Role(Role),
    /// The signer is not the accepted one.
    #[error("the {0} has another signer")]
    Signer(Role),
    /// The code is not what was signed or expected.
    #[error("the {0} has another measurement")]
    Measurement(Role),
    /// The security version is below the oldest accepted.
    #[error("the {role} has security version {found}, but must have at least {oldest}")]
    Outdated {
        /// Whose version it is.
        role: Role,
        /// The version in the report.
        found: u8,
        /// The oldest accepted.
        oldest: u8,
    },
    /// A sealing key was asked for a security version above the running one.
    #[error("the key is for security version {asked} of the {role}, but version {running} runs")]
    Newer {
        /// Whose version it is.
        role: Role,
        /// The version in the request.
        asked: u8,
        /// The version that runs.
        running: u8,
    },
    /// The expected device did not sign the report's certificate.
    #[error("the report is from another device, or its certificate was changed")]
    Device,
    /// The report or the manifest is of another program.
    #[error("the program has another measurement")]
    Program,
    /// The report answers another request.
    #[error("the report has another nonce")]
    Nonce,
}
