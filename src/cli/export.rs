//! `cairn export`

use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use super::{Failure, Options, audit, copy, output, restore};
use crate::backup;
use crate::client::audit::{Source, retry_if_log_grew};
use crate::client::{Client, Error};
use crate::commons::{Commons, Config, Settings};
use crate::identity::Key;
use crate::plumbing::durable;
use crate::server::static_site;
use crate::store::StoredPolicy;
use crate::store::folder::Folder;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("form").args(["out", "site"]).required(true))]
pub struct Args {
    /// The JSON Lines file to write, or - for standard output. It replaces only an earlier export of
    /// the same log
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Let --out replace an export that has entries which this one lacks
    #[arg(long, requires = "out")]
    force: bool,
    /// The folder to write a static site in, or to bring up to date
    #[arg(long, value_name = "DIR")]
    site: Option<PathBuf>,
    /// A key whose fleet's word the site shows as trusted; may be repeated [default: the commons' own]
    #[arg(long, value_name = "KEY", value_delimiter = ',', requires = "site")]
    trust: Vec<Key>,
    /// Write the site of a private commons, though its pages ask for no token
    #[arg(long, requires = "site")]
    public: bool,
    /// Read this data folder instead of --server, which also keeps idempotency keys
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Read the journal in this PostgreSQL database [with --data, default: CAIRN_DATABASE]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// The log's private key, to sign the checkpoint [default: log.key in the data folder]
    #[arg(long, env = "CAIRN_LOG_KEY_FILE", value_name = "FILE", hide_env_values = true, value_parser = super::input::key_file())]
    log_key_file: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let Args { out, force, site, trust, public, data, database, log_key_file, options } = args;
    let folder = (data.is_some() || database.is_some()).then(|| {
        restore::folder(data.unwrap_or_else(|| "cairn-data".into()), database, log_key_file)
    });
    let client = options.client()?;
    let open = || folder.as_ref().map_or_else(|| copy::served(&client), stored);
    out.iter().try_for_each(|out| to_file(out, force, &open, &options))?;
    let Some(site) = site else { return Ok(()) };
    if !public && may_be_private(folder.as_ref(), &client)? {
        return Err(Failure::usage(
            "this commons is private, or may be, and a static site asks nobody for a token. Give \
             --public to write its pages all the same",
        ));
    }
    to_site(&site, &trust, &open, &options)
}

fn may_be_private(folder: Option<&Folder>, client: &Client) -> Result<bool, Failure> {
    let Some(folder) = folder else {
        let (log_key, _) = client.checkpoint()?;
        let is_private = client.site().policy(&log_key)?.is_some_and(|policy| policy.private);
        return Ok(is_private || client.site().needs_login());
    };
    let journal = folder.inspect_journal()?;
    Ok(folder.is_marked_private()
        || match folder.policy(&*journal)?.1 {
            // Releases before policies marked a private commons only in its server's data folder.
            // So a folder that has never been served says nothing either way.
            StoredPolicy::Absent => !folder.has_been_served(),
            StoredPolicy::Unknown => true,
            StoredPolicy::Signed(policy) => policy.private,
        })
}

type Open<'a> = &'a dyn Fn() -> Result<Source, Error>;

fn to_file(out: &Path, force: bool, open: Open, options: &Options) -> Result<(), Failure> {
    let piped = out == Path::new("-");
    let earlier = if piped { None } else { export_at(out)?.filter(|_| !force) };
    let staging = if piped { std::env::temp_dir() } else { durable::parent(out).to_owned() };
    let exported = retry_if_log_grew(open, |source| {
        let bar = output::progress("exporting", source.size);
        backup::export(source, earlier.as_ref(), &staging, |done| bar.inc(done))
    })?;
    let (mut file, report) = exported.map_err(|why| {
        Failure::refused(format_args!("not replaced, since {why}")).about(out.display()).advise(
            "If the commons has lost entries, this file may be their only copy: see `cairn repair` \
             and `cairn restore`. Otherwise give another file, or --force",
        )
    })?;
    if piped {
        file.rewind()?;
        return output::copy(io::BufReader::new(file));
    }
    let kept =
        file.persist(out).map_err(io::Error::from).and_then(|_| durable::sync_folder(&staging));
    kept.map_err(|error| Failure::refused(error).about(out.display()))?;
    audit::print("exported", &report, options)
}

/// The export that `out` already holds, if any. Any other file is refused, so that a mistyped path
/// cannot overwrite, say, the log's key.
fn export_at(out: &Path) -> Result<Option<Source>, Failure> {
    let refusal = || {
        let why = "not an export, so --out will not replace it. Give another file, or - for \
                   standard output";
        Failure::usage(why).about(out.display())
    };
    match out.metadata() {
        Ok(existing) if !existing.is_file() => Err(refusal()),
        Ok(existing) if existing.len() > 0 => {
            copy::export_file(out).map(Some).map_err(|_| refusal())
        }
        _ => Ok(None),
    }
}

/// The pages are made from a temporary, verified copy, so that the log cannot grow while they are
/// written.
fn to_site(site: &Path, trust: &[Key], open: Open, options: &Options) -> Result<(), Failure> {
    let scratch = tempfile::tempdir()?;
    let folder = Folder::at(scratch.path().join("data"));
    let report = retry_if_log_grew(open, |source| {
        let bar = output::progress("copying", source.size);
        backup::restore(source, &folder, &[], move |done| bar.inc(done))
    })?;
    let settings =
        Settings { private: Some(false), trust: Some(trust.to_vec()), ..Settings::default() };
    let config = Config { folder, settings, rate: None, follows: None };
    let commons = Commons::open(config, |_| Ok::<_, Failure>(report.log_key.clone()))?;
    let bar = output::progress("writing pages", report.entries);
    let written = static_site::write(&commons, site, |done| bar.inc(done));
    drop(bar);
    commons.close()?;
    written.map_err(|error| Failure::refused(error).about(site.display()))?;
    audit::print("exported", &report, options)
}

fn stored(folder: &Folder) -> Result<Source, Error> {
    let (source, left_out) = backup::as_signed(folder)?;
    if left_out > 0 {
        output::notice(format_args!(
            "leaving out the last {}: no saved checkpoint covers so many, and {} is missing or \
             holds another key. Name the log's key with --log-key-file",
            output::count(left_out, "entry", "entries"),
            folder.key_file().display()
        ));
    }
    Ok(source)
}
