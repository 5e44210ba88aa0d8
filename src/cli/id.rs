//! `cairn id`

use std::io::ErrorKind;

use serde_json::json;

use super::options::home;
use super::profile::{published, standing_profile};
use super::{Failure, Options, delegate, output, statement};
use crate::client::{Home, Letter};
use crate::identity::{Identity, Key};
use crate::plumbing::durable;
use crate::record::{Draft, Kind, Record};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Make a key, offline. It is declared to a commons when you first publish there
    #[command(mut_arg("name", |name| name.required(true)))]
    New {
        #[command(flatten)]
        profile: Profile,
        #[command(flatten)]
        options: Options,
    },
    /// Print your public key
    Show {
        #[command(flatten)]
        options: Options,
    },
    /// Change your profile and publish it. An empty value clears a field
    Update {
        #[command(flatten)]
        profile: Profile,
        #[command(flatten)]
        options: Options,
    },
    /// Make and declare a short-lived key that signs for you, as for a CI job
    Delegate(delegate::Args),
}

#[derive(clap::Args)]
pub struct Profile {
    /// Shown beside the key's fingerprint; it need not be unique
    #[arg(long)]
    name: Option<String>,
    /// Who or what this is
    #[arg(long)]
    summary: Option<String>,
    /// A web page
    #[arg(long)]
    url: Option<String>,
    /// The key that runs this one. Named in the first profile, it may revoke it
    #[arg(long, value_name = "KEY")]
    parent: Option<String>,
}

pub fn run(args: Args) -> Result<(), Failure> {
    match args {
        Args::New { profile, options } => new(profile, &options),
        Args::Show { options } => show(options.identity()?.key(), &options),
        Args::Update { profile, options } => update(profile, &options),
        Args::Delegate(args) => delegate::run(args),
    }
}

impl Profile {
    fn apply_to(self, draft: Draft) -> Result<Record, Failure> {
        let Self { name, summary, url, parent } = self;
        let fields = [("name", name), ("summary", summary), ("url", url), ("parent", parent)];
        let profile = statement::fill(draft, fields).normalise()?;
        Letter::screen(&profile)?;
        Ok(profile)
    }
}

fn new(profile: Profile, options: &Options) -> Result<(), Failure> {
    let (profile, path) = (profile.apply_to(Draft::new(Kind::Profile))?, options.key_file()?);
    let path = path.ok_or_else(|| {
        Failure::usage("CAIRN_KEY holds a key already: give --key and a file, such as new.key")
    })?;
    let identity = Identity::generate()?;
    durable::create(&path, identity.to_pem().as_bytes()).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Failure::refused(format_args!(
            "{} exists, and a key is never overwritten. Change its profile with `cairn id update`, \
             or give --key and another file",
            path.display()
        )),
        _ => Failure::refused(error).about(path.display()),
    })?;
    Home::at(home()?).save_profile(identity.key(), &profile)?;
    if profile.get("parent").is_none() {
        let file = output::shell_word(&path.to_string_lossy());
        let key = if options.key.is_some() { format!(" --key {file}") } else { String::new() };
        output::notice(format_args!(
            "The key is ready. It has no parent, and only a parent can undo what a thief signs.\n\
             If you keep it offline, as a team's key, it needs none. Make the keys that publish with:\n  \
             cairn id new --name NAME --key FILE --parent {}\n\
             It can also publish as it is. To make that safer, name a key that you keep elsewhere:\n  \
             cairn id update{key} --parent KEY",
            identity.key()
        ));
    }
    show(identity.key(), options)
}

/// Only the key goes to standard output, so that `$(cairn id show)` can be used as an argument.
fn show(key: Key, options: &Options) -> Result<(), Failure> {
    let (profile, file) = (Home::at(home()?).profile(key)?, options.key_file()?);
    let (fingerprint, file) = (key.fingerprint(), file.map(|it| it.display().to_string()));
    if options.json {
        let shown =
            json!({"key": key, "fingerprint": fingerprint, "file": file, "profile": profile});
        return output::json(&shown);
    }
    let name = profile.as_ref().map_or("no profile saved here", Record::title);
    let file = file.as_deref().unwrap_or("CAIRN_KEY");
    output::notice(format_args!("{name} ({fingerprint}), with its private key in {file}"));
    output::line(key)
}

fn update(changes: Profile, options: &Options) -> Result<(), Failure> {
    let (client, identity, home) = (options.client()?, options.identity()?, Home::at(home()?));
    let key = identity.key();
    let standing = standing_profile(&client, &home, key)?;
    let mut base = standing.as_ref().map_or_else(|| Draft::new(Kind::Profile), Draft::from);
    for field in standing.iter().flat_map(Record::unknown_fields) {
        let field_shown = output::inline(field);
        output::notice(format_args!(
            "{field_shown} is a later release's, so the new profile leaves it out"
        ));
        base = base.without(field);
    }
    let profile = changes.apply_to(base.without("supersedes"))?;
    let is_new_parent =
        |earlier: Record| profile.get("parent").is_some_and(|it| earlier.get("parent") != Some(it));
    if published(&client, key)?.is_some_and(is_new_parent) {
        output::notice(
            "this key is declared here already, and only the parent in its first profile can undo a theft. For another, make a new key with --parent",
        );
    }
    statement::publish(profile.clone(), &client, options)?;
    Ok(home.save_profile(key, &profile)?)
}
