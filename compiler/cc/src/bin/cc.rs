//! `ringfort-cc`, `ringfort-c++` and their linker: one program, installed under three names.

use std::process::ExitCode;

use ringfort_cc::WrongCall;

fn main() -> ExitCode {
    ringfort_cc::run().unwrap_or_else(|error| {
        eprintln!("ringfort-cc: error: {error:#}");
        ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
    })
}
