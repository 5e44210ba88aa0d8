//! `cairn restore`

use std::path::PathBuf;

use super::{Failure, Options, audit, copy, output};
use crate::backup;
use crate::identity::Key;
use crate::store::folder::Folder;

#[derive(clap::Args)]
pub struct Args {
    /// An export, or - for standard input
    file: PathBuf,
    /// The data folder to restore into. It must hold no journal
    #[arg(long, env = "CAIRN_DATA", value_name = "DIR")]
    data: PathBuf,
    /// Put the journal in this empty PostgreSQL database [default: CAIRN_DATABASE]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Where the server will find the log's private key [default: log.key in the data folder]
    #[arg(long, env = "CAIRN_LOG_KEY_FILE", value_name = "FILE", hide_env_values = true, value_parser = super::input::key_file())]
    log_key_file: Option<PathBuf>,
    /// Refuse a takedown or a ban by anyone else; may be repeated [default: the policy's moderators]
    #[arg(long, value_name = "KEY")]
    moderator: Vec<Key>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let Args { file, data, database, log_key_file, moderator, options } = args;
    let (source, folder) = (copy::export_file(&file)?, folder(data, database, log_key_file));
    // If the log's private key is here, the export is ours, and needs no pinned key to prove that.
    let writable = folder.signer(&source.log_key)?.is_some();
    if !writable || options.log_key.is_some() {
        options.check_log_key(&source.log_key)?;
    }
    let (loss, size) = (backup::lost_by_restoring(&source, &folder), source.size);
    let (policy, exported_from) = (source.policy.clone(), source.folder.clone().map(Folder::at));
    let bar = output::progress("restoring", source.size);
    let report = backup::restore(source, &folder, &moderator, move |done| bar.inc(done))?;
    if let Some(backup::Loss { served, taken_down }) = loss {
        output::notice(format_args!(
            "this folder had served {served} entries, and the export has only {size}. The rest are \
             lost, and so are any takedowns, revocations and retractions among them"
        ));
        for name in taken_down {
            output::notice(format_args!(
                "{name} was taken down, and is back: take it down again before you open"
            ));
        }
    }
    if folder.database.is_some() {
        // The commons is restored by now, so trouble with the old folder is only reported.
        let mut old = exported_from.into_iter().chain([folder.of_key_file()]);
        match old.find_map(|old| old.retire(&report.log_key, size).transpose()) {
            Some(Ok(left)) => output::notice(left),
            Some(Err(error)) => output::notice(format_args!("delete the old journal/: {error}")),
            None => {}
        }
    }
    match policy {
        Some(policy) if policy.private => output::notice("it is private: serve it with --readers"),
        Some(_) => {}
        None => output::notice(
            "this export does not say whether it is private: serve it with --readers or --public",
        ),
    }
    if !writable {
        let key_file = folder.key_file();
        let wanted = format!("the log's private key is in {}", key_file.display());
        output::notice(format_args!("the commons is read-only until {wanted}"));
    }
    audit::print("restored", &report, &options)
}

/// The store as `cairn serve` would find it. `CAIRN_DATABASE` is read here and not by clap, so that
/// setting it does not make `cairn export --server` read a database instead.
pub fn folder(path: PathBuf, database: Option<String>, key_file: Option<PathBuf>) -> Folder {
    let inherited = || std::env::var("CAIRN_DATABASE").ok().filter(|url| !url.is_empty());
    Folder { path, database: database.or_else(inherited), key_file }
}
