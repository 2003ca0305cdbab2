//! The wrapper around clang.
//!
//! It runs twice. As the compiler, it takes out Ringfort's own flags and becomes clang, which it
//! tells to use the wrapper as its linker. So clang alone decides what its arguments mean and
//! whether there is a link. As the linker, it reads the plain command that clang has made, adds
//! the pass and the runtime, and becomes lld.
//!
//! Since each step replaces the process, statuses and signals need no forwarding. What the steps
//! hand on is in anonymous files, which nothing can leave behind.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

mod anonymous;
mod compile;
mod cpu;
mod link;
mod process;
mod request;
pub mod response;
mod seal;
pub mod settings;
mod tree;

use std::process::ExitCode;
use std::{env, fmt};

use anyhow::Result;

pub use crate::seal::seal;
use crate::tree::{Role, Tree};

/// A mistake in Ringfort's own flags, or in the files that they name.
#[derive(Debug)]
pub struct WrongCall(anyhow::Error);

impl fmt::Display for WrongCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for WrongCall {}

/// Acts as the program that this one is installed as. Usually it does not return.
///
/// # Errors
/// A [`WrongCall`], or a part of the toolchain that is missing or has failed.
pub fn run() -> Result<ExitCode> {
    let mut arguments = env::args_os();
    let (tree, role) = Tree::locate(&arguments.next().unwrap_or_default())?;
    let arguments = arguments.collect();
    match role {
        Role::Compiler(language) => compile::run(&tree, language, arguments),
        Role::Linker => link::run(&tree, &arguments),
    }
}
