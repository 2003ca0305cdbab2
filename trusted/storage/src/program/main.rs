//! `ringfort-storage`: the [`Server`], over the host's files and the calls of other enclaves.

#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod folder;
#[expect(unsafe_code, reason = "it calls the runtime, and borrows the regions that arrive")]
mod gate;
mod options;

use std::convert::Infallible;
use std::env;
use std::process::ExitCode;

use ringfort_requests::Errno;
use ringfort_requests::storage::Failure;
use ringfort_storage::{Server, file_name};

use self::folder::Folder;
use self::gate::Call;
use self::options::{Options, USAGE};

fn main() -> ExitCode {
    if env::args_os().nth(1).is_some_and(|first| first == "--help") {
        print!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    let Err(problem) = Options::parse(env::args_os().skip(1)).and_then(serve);
    eprintln!("ringfort-storage: {problem}");
    ExitCode::from(2)
}

fn serve(Options { folder, roots, prints_roots }: Options) -> Result<Infallible, String> {
    if !folder.is_dir() {
        return Err(format!("{} is not a folder", folder.display()));
    }
    // Either the store was deleted, or the name is mistyped and the true store has no pin.
    for name in roots.keys().filter(|&&name| !folder.join(file_name(name)).exists()) {
        eprintln!("ringfort-storage: warning: the pinned store {name} is not in the folder");
    }
    let mut server = Server::new(Folder { path: folder.into(), prints_roots }, roots);
    let binding = gate::own_binding().map_err(|_| "it runs only in a RISC-V enclave")?;
    gate::publish(&binding.name()).map_err(|error| format!("cannot take its name: {error}"))?;
    let mut next = Call::receive();
    loop {
        let mut call = next.map_err(|error| format!("cannot receive a call: {error}"))?;
        let answer = match call.request() {
            Some((caller, number, arguments, data)) => {
                server.serve(caller, number, arguments, data)
            }
            None => Err(Errno::INVAL.into()),
        };
        next = call.reply(answer.unwrap_or_else(Failure::encode));
    }
}
