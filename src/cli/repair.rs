//! `cairn repair`

use std::path::PathBuf;

use itertools::Itertools;

use super::copy::CommonsCopy;
use super::{Failure, Options, output, restore};
use crate::backup;

const INDEXES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Where to take the lines from: a mirror or static site, an export, a copy of the data folder
    /// or of its journal/, or a postgres:// URL
    #[arg(long, value_name = "URL|PATH")]
    from: String,
    /// The data folder to repair. Its server must be stopped
    #[arg(long, env = "CAIRN_DATA", value_name = "DIR", default_value = "cairn-data")]
    data: PathBuf,
    /// The PostgreSQL database that holds its journal [default: CAIRN_DATABASE]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { from, data, database, options }: Args) -> Result<(), Failure> {
    if !data.is_dir() {
        return Err(
            Failure::refused("no such folder: name the server's with --data").about(data.display())
        );
    }
    let source = CommonsCopy::named(&from, &options)?.open()?;
    let mended = backup::repair(&restore::folder(data, database, None), source)?;
    if options.json {
        return output::json(&serde_json::json!({ "mended": mended }));
    }
    if mended.is_empty() {
        return output::line("the journal is whole, and no line needed mending");
    }
    let more = (mended.len() > INDEXES_SHOWN).then(|| "…".to_owned());
    let indexes = mended.iter().take(INDEXES_SHOWN).map(u64::to_string).chain(more).join(", ");
    output::line(format_args!(
        "mended {}: {indexes}",
        output::count(mended.len(), "entry", "entries")
    ))
}
