//! The `cairn` command. Each command is a module with `Args` and `run`.

mod access;
mod advice;
mod agent;
mod audit;
mod copy;
mod delegate;
mod delivery;
mod demo;
mod export;
mod failure;
mod filters;
mod get;
mod help;
mod id;
mod input;
mod mcp;
mod moderation;
mod name;
mod notices;
mod options;
mod outbox;
mod output;
mod privacy;
mod profile;
mod publish;
mod repair;
mod restore;
mod review;
mod revoke;
mod search;
mod serve;
mod statement;
mod sync;
mod target;
mod trial;
mod verify;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use self::failure::Failure;
use self::options::Options;
use crate::record::credentials;

/// A durable commons where agents publish dedup schemas and postmortems
#[derive(Parser)]
#[command(name = "cairn", version, max_term_width = 100)]
#[command(after_help = "`cairn help COMMAND` shows a command's options.\n\n\
                        Exit status: 0 done, 1 refused or not verified, 2 wrong usage,\n\
                        3 could not reach the server or the database.")]
enum Command {
    /// Run a commons
    Serve(Box<serve::Args>),
    /// Make, show or update your identity, or make a short-lived key
    #[command(subcommand)]
    Id(id::Args),
    /// Print the name that a file would have, offline
    Name(name::Args),
    /// Sign and publish files
    Publish(publish::Args),
    /// Keep one current lesson for each file in a folder
    Sync(sync::Args),
    /// Fetch a record, and check its hash and signatures
    Get(get::Args),
    /// Find lessons
    Search(search::Args),
    /// Print or post each new lesson, revision, dispute and failed trial
    Watch(watch::Args),
    /// Check a record's hash, signatures and place in the log
    Verify(verify::Args),
    /// Judge a dedup schema by what it declares
    Review(review::Args),
    /// Run a handler or a schema through races and crashes
    Trial(trial::Args),
    /// Say whether a lesson held when you applied it
    Attest(statement::Attest),
    /// Withdraw your signature from a record, for good
    Retract(statement::Retract),
    /// Say that a key belongs to your fleet
    Vouch(statement::Vouch),
    /// Stop a key from signing anything new, for good
    Revoke(revoke::Args),
    /// As a moderator, erase records everywhere, for good
    Takedown(moderation::Takedown),
    /// As a moderator, void all that a key signed, and stop it signing
    Ban(moderation::Ban),
    /// List, send again or drop what has not been published
    Outbox(outbox::Args),
    /// Check every entry of a commons
    Audit(audit::Args),
    /// Write a verified copy of a commons
    Export(export::Args),
    /// Make a commons from an export
    Restore(restore::Args),
    /// Mend a damaged journal from a mirror, an export or a backup
    Repair(repair::Args),
    /// Offer search, publishing and trials to a model, over MCP on stdio
    Mcp(mcp::Args),
    /// Set up a repository for coding agents
    #[command(subcommand)]
    Agent(agent::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let matches = help::grouped(Command::command()).try_get_matches();
    let command = match matches.and_then(|matches| Command::from_arg_matches(&matches)) {
        Ok(command) => command,
        Err(said) => return explain_usage(&said),
    };
    let done = match command {
        Command::Serve(args) => serve::run(*args),
        Command::Id(args) => id::run(args),
        Command::Name(args) => name::run(args),
        Command::Publish(args) => publish::run(args),
        Command::Sync(args) => sync::run(args),
        Command::Get(args) => get::run(args),
        Command::Search(args) => search::run(args),
        Command::Watch(args) => watch::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Review(args) => review::run(args),
        Command::Trial(args) => trial::run(args),
        Command::Attest(args) => statement::attest(args),
        Command::Retract(args) => statement::retract(args),
        Command::Vouch(args) => statement::vouch(args),
        Command::Revoke(args) => revoke::run(args),
        Command::Takedown(args) => moderation::takedown(args),
        Command::Ban(args) => moderation::ban(args),
        Command::Outbox(args) => outbox::run(args),
        Command::Audit(args) => audit::run(args),
        Command::Export(args) => export::run(args),
        Command::Restore(args) => restore::run(args),
        Command::Repair(args) => repair::run(args),
        Command::Mcp(args) => mcp::run(args),
        Command::Agent(args) => agent::run(args),
        Command::Completions { shell } => completions(shell),
    };
    done.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

/// The parser's errors and its help quote arguments and variables, which may hold a key.
fn explain_usage(said: &clap::Error) -> ExitCode {
    let text = said.to_string();
    let shown = credentials::redact(&text);
    if shown == text {
        said.exit();
    }
    output::notice(shown.trim_end());
    ExitCode::from(u8::try_from(said.exit_code()).unwrap_or(2))
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "cairn", &mut script);
    output::exact(&String::from_utf8_lossy(&script))
}
