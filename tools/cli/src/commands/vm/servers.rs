//! `--server`, and the options that belong to the one before them. So their order counts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches, value_parser};
use ringfort_vm::Server;

use crate::input;

const SERVER: &str = "server";
const ARGUMENT: &str = "server-arg";
const MANIFEST: &str = "server-manifest";

/// Each of the three options with its value, in the order of the command line.
pub struct Servers(Vec<(&'static str, OsString)>);

/// One `--server`, with what follows it.
pub struct Given {
    path: PathBuf,
    arguments: Vec<OsString>,
    manifest: Option<PathBuf>,
}

impl Servers {
    /// It is not part of parsing, where clap would add the usage of the top command to an error.
    pub fn group(&self) -> Result<Vec<Given>> {
        let mut servers = Vec::new();
        for (option, value) in self.0.iter().cloned() {
            if option == SERVER {
                servers.push(Given { path: value.into(), arguments: Vec::new(), manifest: None });
                continue;
            }
            let server = servers.last_mut();
            let server = server.with_context(|| format!("--{option} must follow a --server"))?;
            if option == ARGUMENT {
                server.arguments.push(value);
            } else {
                ensure!(server.manifest.is_none(), "a server has one --{MANIFEST}");
                server.manifest = Some(value.into());
            }
        }
        Ok(servers)
    }
}

impl Given {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.manifest.iter().chain([&self.path])
    }

    pub fn read(&self) -> Result<Server> {
        let Self { path, arguments, manifest } = self;
        let (parsed, program) = input::program(path)?;
        let manifest = manifest.as_ref().map(|path| super::manifest(path, parsed.measure()));
        let command = [path.into()].into_iter().chain(arguments.clone()).collect();
        Ok(Server { program, command, manifest: manifest.transpose()? })
    }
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
        let mut by_place = BTreeMap::new();
        for option in [SERVER, ARGUMENT, MANIFEST] {
            let values = matches.get_many::<OsString>(option).into_iter().flatten();
            let places = matches.indices_of(option).into_iter().flatten();
            by_place.extend(places.zip(values.map(|value| (option, value.clone()))));
        }
        Ok(Self(by_place.into_values().collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
