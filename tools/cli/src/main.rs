//! The `ringfort` command.
//!
//! The exit status is 0 for success, 1 when a check finds a problem, and 2 for a wrong call or
//! unreadable input. Results go to standard output; progress and messages to standard error.

#![forbid(unsafe_code)]

mod commands;
mod comparison;
mod html;
mod input;
mod json;
mod library;
mod options;
mod output;
mod progress;
mod reach;
mod report;
mod text;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;

/// Record a program natively, and tune the memory of its SGX enclave
///
/// `vm`, `attest` and `storage` are for enclaves on RISC-V, and `tree` models their hardware.
///
/// The exit status is 0 for success, 1 when a check finds a problem, and 2 for a wrong call or
/// unreadable input. Sizes are written as 64M or 1.5G, and times as 500ms or 30s.
#[derive(Parser)]
#[command(name = "ringfort", version, max_term_width = 100)]
#[command(after_help = "Start with: ringfort tune -- PROGRAM [ARG]...")]
struct Ringfort {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    Ringfort::parse().command.run().unwrap_or_else(|error| {
        text::say_error(format_args!("{error:#}"));
        ExitCode::from(2)
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::Ringfort;

    const PAGE: &str = include_str!("../../../docs/commands.md");

    /// The commands under `parent`, and the options of each, that the page does not name.
    fn undocumented(parent: &clap::Command, path: &str) -> Vec<String> {
        let words: Vec<_> = PAGE.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
        let mut missing = Vec::new();
        for command in parent.get_subcommands() {
            let name = format!("{path}{}", command.get_name());
            let options = command.get_arguments().filter_map(clap::Arg::get_long);
            let options = options.map(|long| format!("--{long}"));
            missing.extend(options.filter(|option| !words.contains(&option.as_str())));
            missing.extend(undocumented(command, &format!("{name} ")));
            if !PAGE.contains(&format!("`{name}")) {
                missing.push(name);
            }
        }
        missing
    }

    #[test]
    fn the_page_of_commands_names_every_command_and_option() {
        assert_eq!(undocumented(&Ringfort::command(), ""), [""; 0]);
    }
}
