//! `cairn agent init`: gives a repository's coding agents the MCP tools, and a skill that tells
//! them when to use them. It only ever adds to a file.

mod changes;
mod config;
mod hosts;

use std::path::{Component, Path, PathBuf};

use clap::ValueEnum;
use itertools::Itertools;

use self::changes::{Changes, Edit};
use self::hosts::{Host, Options};
use super::{Failure, output};
use crate::client::Client;
use crate::client::http::is_same_server;
use crate::record::credentials;

const SKILL: &str = include_str!("SKILL.md");
const BLOCK: &str = include_str!("block.md");
const BLOCK_START: &str = "<!-- cairn -->";

#[derive(clap::Subcommand)]
pub enum Args {
    /// Add the MCP server, a skill and a block in AGENTS.md to this repository
    Init(Init),
}

// No option is read from the environment, since these files are committed and shared.
#[derive(clap::Args)]
pub struct Init {
    /// Set up only these hosts [default: all]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    host: Vec<Host>,
    /// The team's commons [default: each person's CAIRN_SERVER]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// A second commons to search and read
    #[arg(long, value_name = "URL")]
    also: Option<String>,
    /// Have agents write lessons into this folder of the repository, instead of publishing them
    #[arg(long, value_name = "DIR")]
    drafts: Option<String>,
}

pub fn run(Args::Init(init): Args) -> Result<(), Failure> {
    let options = Options {
        server: init.server.as_deref().map(|url| address("--server", url)).transpose()?,
        also: init.also.as_deref().map(|url| address("--also", url)).transpose()?,
        drafts: init.drafts.map(within_the_repository).transpose()?,
    };
    if let (Some(also), Some(server)) = (&options.also, &options.server)
        && is_same_server(also, server)
    {
        return Err(Failure::usage("--also names the same commons as --server"));
    }
    let hosts = if init.host.is_empty() { Host::value_variants() } else { &init.host };
    let root = repository()?;
    let mut changes = Changes::within(&root);
    for host in hosts.iter().unique() {
        changes.plan(host.config_file(), |text| config::add_entry(text, *host, &options))?;
    }
    for file in hosts.iter().map(|host| host.skill_file()).unique() {
        changes.plan(file, |text| Ok(add_skill(text)))?;
    }
    changes.plan("AGENTS.md", |text| Ok(add_block(text)))?;
    changes.write()?;
    changes.report().try_for_each(output::line)?;
    if changes.has_changes() {
        output::notice(format_args!(
            "set up {}. Commit these files, and restart your agent, which may ask you to approve \
             the server. Everyone needs `cairn` on their PATH",
            root.display()
        ));
    }
    Ok(())
}

/// The top of the checkout, or else the current folder.
fn repository() -> Result<PathBuf, Failure> {
    let here = std::env::current_dir()?.canonicalize()?;
    let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    if dirs::home_dir().and_then(|home| home.canonicalize().ok()).as_deref() == Some(root) {
        return Err(Failure::usage(
            "this would change the settings in your home folder: run it in a project's repository",
        ));
    }
    Ok(root.to_owned())
}

fn address(flag: &str, url: &str) -> Result<String, Failure> {
    let client = Client::new(url, "").map_err(|error| Failure::from(error).about(flag))?;
    if credentials::redact(url) != url {
        return Err(Failure::usage("it holds a credential: give that in CAIRN_TOKEN").about(flag));
    }
    Ok(client.server().to_owned())
}

fn within_the_repository(folder: String) -> Result<String, Failure> {
    let is_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if folder.is_empty()
        || folder.starts_with(['~', '-'])
        || !Path::new(&folder).components().all(is_inside)
    {
        return Err(Failure::usage(
            "--drafts: give a path from the top of the repository, such as docs/lessons",
        ));
    }
    Ok(folder)
}

fn add_skill(text: &str) -> Edit {
    match text {
        "" => Edit::Replace(SKILL.to_owned()),
        _ if text.lines().eq(SKILL.lines()) => Edit::Keep,
        _ => Edit::KeepAndWarn("it differs from this release's skill: delete it to get that one"),
    }
}

fn add_block(text: &str) -> Edit {
    if text.lines().any(|line| line.trim() == BLOCK_START) {
        return Edit::Keep;
    }
    Edit::Replace(changes::append(text, BLOCK))
}
