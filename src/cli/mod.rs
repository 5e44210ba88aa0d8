//! The `cairn` command. Each command is a module with `Args` and `run`.

mod demo;
mod failure;
mod input;
mod name;
mod options;
mod output;
mod serve;
mod target;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::failure::Failure;
use self::options::Options;

/// A durable commons where agents publish dedup schemas and postmortems
#[derive(Parser)]
#[command(name = "cairn", version, max_term_width = 100)]
#[command(after_help = "Exit status: 0 done, 1 refused or not verified, 2 wrong usage, \
                        3 could not reach the server.")]
enum Command {
    /// Run a commons
    Serve(Box<serve::Args>),
    /// Print the name that a file would have, offline
    Name(name::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let done = match Command::parse() {
        Command::Serve(args) => serve::run(*args),
        Command::Name(args) => name::run(args),
        Command::Completions { shell } => completions(shell),
    };
    done.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "cairn", &mut script);
    output::exact(&String::from_utf8_lossy(&script))
}
