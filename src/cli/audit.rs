//! `cairn audit`

use std::path::Path;

use super::{Failure, Options, input, output, target};
use crate::backup;
use crate::client::audit::{Report, Source, until_settled};
use crate::client::site::Site;
use crate::client::{Client, Error};
use crate::identity::Key;
use crate::store::folder::Folder;

#[derive(clap::Args)]
pub struct Args {
    /// A commons or static site, an export, a data or site folder, or a postgres:// URL
    /// [default: --server]
    #[arg(value_name = "URL|PATH")]
    target: Option<String>,
    /// Refuse a takedown by anyone else; may be repeated
    #[arg(long, value_name = "KEY")]
    moderator: Vec<Key>,
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { target, moderator, options }: Args) -> Result<(), Failure> {
    let audit = |source: Source| {
        let bar = output::progress("auditing", source.size);
        source.audit(&moderator, |items| {
            bar.inc(items.len() as u64);
            Ok(())
        })
    };
    let target = target.as_ref().unwrap_or(&options.server);
    if target::is_url(target) {
        let client = options.client_of(target)?;
        return print("audited", &until_settled(|| served(&client), audit)?, &options);
    }
    let path = Path::new(target);
    let report = if ["postgres://", "postgresql://"].iter().any(|it| target.starts_with(it)) {
        // A database has no folder, and so no saved checkpoint.
        let empty = tempfile::tempdir()?;
        let folder = Folder { database: Some(target.clone()), ..Folder::at(empty.path()) };
        until_settled(|| backup::as_stored(&folder), audit)?
    } else if path.join("log/key").is_file() {
        until_settled(|| site_folder(path), audit)?
    } else if path.is_dir() {
        until_settled(|| backup::as_stored(&Folder::at(path)), audit)?
    } else if !input::is_stdin(path) && path.try_exists().is_ok_and(|exists| !exists) {
        let why = "no such file or folder. If it is an address, put http:// or https:// before it";
        return Err(Failure::refused(why).about(target));
    } else {
        audit(export_file(path)?)?
    };
    if report.signed > 0 || options.log_key.is_some() {
        options.check_log_key(&report.log_key)?;
    }
    print("audited", &report, &options)
}

/// The commons at its latest checkpoint, which must extend the pinned one.
pub fn served(client: &Client) -> Result<Source, Error> {
    let (log_key, checkpoint) = client.checkpoint()?;
    Ok(Source::site(client.site(), log_key, checkpoint))
}

pub fn export_file(path: &Path) -> Result<Source, Error> {
    let label = input::label(path);
    Source::export(input::open(path).map_err(Error::at(path))?, Path::new(&label))
}

fn site_folder(path: &Path) -> Result<Source, Error> {
    let site = Site::Folder(path.to_owned());
    let log_key = site.log_key()?;
    let checkpoint = site.checkpoint(&log_key)?;
    Ok(Source::site(site, log_key, checkpoint))
}

pub fn print(done: &str, report: &Report, options: &Options) -> Result<(), Failure> {
    if options.json {
        return output::json(report);
    }
    let Report { log_key, entries, signed, root, erasures } = report;
    let count = output::count(entries, "entry", "entries");
    output::line(format_args!("{done} {count} of {}\n  root {root}", log_key.origin()))?;
    if signed < entries {
        output::line(format_args!("  {signed} of them are under a checkpoint saved there"))?;
    }
    erasures.iter().try_for_each(|(moderator, erased)| {
        let erased = output::count(erased, "record", "records");
        output::line(format_args!("  {erased} erased by {moderator}"))
    })
}
