//! `cairn name`

use std::path::PathBuf;

use super::{Failure, input, output};
use crate::record::Kind;

#[derive(clap::Args)]
pub struct Args {
    /// A JSON or Markdown file, or - for standard input
    file: PathBuf,
    /// The kind, if the file does not say [default: postmortem]
    #[arg(long, value_parser = input::kind(), ignore_case = true)]
    kind: Option<Kind>,
    /// Print the bytes that are hashed and signed instead
    #[arg(long)]
    canonical: bool,
    /// Print the name and the canonical text as JSON
    #[arg(long, conflicts_with = "canonical")]
    json: bool,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let record = input::record(&args.file, args.kind)?;
    if args.json {
        output::json(&serde_json::json!({"name": record.name(), "canonical": record.as_str()}))
    } else if args.canonical {
        output::exact(record.as_str())
    } else {
        output::line(record.name())
    }
}
