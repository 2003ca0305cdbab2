//! The file formats.

mod snippet;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    Text(String),
    Integer(u64),
    Flag(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Manifest,
    Cargo,
    Json,
    Xml,
    Lines,
}
