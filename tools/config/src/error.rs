//! Why a config is refused. Each message reads well after the file's name and a colon.

use std::io;

use crate::Runtime;

/// Why a config cannot be read, edited or written. The file is as it was.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system could not read it.
    #[error("cannot read the config: {0}")]
    Read(io::Error),
    /// Neither its content nor its name says which runtime it is for.
    #[error(
        "cannot tell which runtime this config is for; name one with --runtime ({})",
        Runtime::ALL.map(Runtime::name).join(", ")
    )]
    UnknownKind,
    /// It is plainly for another runtime than the one that was named.
    #[error("this config is for {}, not {}; leave out --runtime", found.title(), named.title())]
    OtherKind {
        /// The runtime that the content shows.
        found: Runtime,
        /// The runtime that was named.
        named: Runtime,
    },
    /// It is past the limit that this holds.
    #[error("the config is past the limit of {0}")]
    TooLarge(&'static str),
    /// It breaks the rules of its format, or nests too deeply.
    #[error("line {line}: {cause}")]
    Syntax {
        /// The line, counted from 1.
        line: usize,
        /// The rule that it breaks.
        cause: String,
    },
    /// No edit could be found that is sure to make the change and nothing else.
    #[error("{}cannot edit safely: {cause}", line.map(|n| format!("line {n}: ")).unwrap_or_default())]
    Unsafe {
        /// The line, if one line is the obstacle.
        line: Option<usize>,
        /// The obstacle.
        cause: String,
    },
    /// Something else wrote to it after it was read.
    #[error("the config changed after it was read, so it is left alone; run the command again")]
    Changed,
    /// The system could not replace it.
    #[error("cannot write the config, so it is left as it was: {0}")]
    Write(io::Error),
}
