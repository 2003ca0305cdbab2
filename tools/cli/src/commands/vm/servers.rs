//! `--server`, and the options that belong to the one before them. So their order counts.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches, value_parser};
use ringfort_vm::Server;

use crate::input;

const SERVER: &str = "server";
const ARGUMENT: &str = "server-arg";
const MANIFEST: &str = "server-manifest";

pub struct Servers(Vec<Given>);

struct Given {
    /// Its place on the command line.
    index: usize,
    path: PathBuf,
    arguments: Vec<OsString>,
    manifest: Option<PathBuf>,
}

impl Servers {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().flat_map(|given| given.manifest.iter().chain([&given.path]))
    }

    pub fn read(&self) -> Result<Vec<Server>> {
        let read = |Given { path, arguments, manifest, .. }: &Given| {
            let (parsed, program) = input::program(path)?;
            let manifest = manifest.as_ref().map(|path| super::manifest(path, parsed.measure()));
            let command = [path.into()].into_iter().chain(arguments.clone()).collect();
            Ok(Server { program, command, manifest: manifest.transpose()? })
        };
        self.0.iter().map(read).collect()
    }

    /// The server that `option` is about, when it is at `index`.
    fn before(&mut self, index: usize, option: &str) -> Result<&mut Given, Error> {
        let found = self.0.iter_mut().rfind(|given| given.index < index);
        found.ok_or_else(|| misplaced(format!("--{option} must follow a --server")))
    }
}

fn misplaced(message: String) -> Error {
    Error::raw(ErrorKind::ArgumentConflict, message)
}

impl Args for Servers {
    fn augment_args(command: Command) -> Command {
        let option = |name, value, help: &'static str| {
            let option = Arg::new(name).long(name).value_name(value).help(help);
            option.action(ArgAction::Append).value_parser(value_parser!(OsString))
        };
        let start = "First start this in an enclave, until it has a name, and stop it at the end";
        command.args([
            option(SERVER, "PROGRAM", start),
            option(ARGUMENT, "ARG", "An argument for the --server before it")
                .allow_hyphen_values(true),
            option(MANIFEST, "FILE", "That server's manifest, so that callers can check its owner"),
        ])
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Servers {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let placed = |name| {
            let values = matches.get_many::<OsString>(name).into_iter().flatten().cloned();
            matches.indices_of(name).into_iter().flatten().zip(values)
        };
        let given = |(index, path): (_, OsString)| Given {
            index,
            path: path.into(),
            arguments: Vec::new(),
            manifest: None,
        };
        let mut servers = Self(placed(SERVER).map(given).collect());
        for (index, argument) in placed(ARGUMENT) {
            servers.before(index, ARGUMENT)?.arguments.push(argument);
        }
        for (index, path) in placed(MANIFEST) {
            if servers.before(index, MANIFEST)?.manifest.replace(path.into()).is_some() {
                return Err(misplaced(format!("a server has one --{MANIFEST}")));
            }
        }
        Ok(servers)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
