//! `cairn verify`

use std::path::Path;

use serde_json::json;

use super::{Failure, Options, get, input, output, target};
use crate::client::http::if_served;
use crate::client::{Bundle, Client, Error};
use crate::record::{Kind, Name, Record, read_file, without_mark};
use crate::sync::find_lesson;
use crate::wire::{Code, Standing};

/// Several times a bundle with the largest record and the most signatures.
const MAX_FILE_BYTES: usize = 16 * 1024 * 1024;

#[derive(clap::Args)]
pub struct Args {
    /// A record's name, first digits or URL; a file that was published or synced; or a bundle
    #[arg(value_name = "NAME|URL|FILE")]
    target: String,
    /// The kind of a file that does not say [default: postmortem]
    #[arg(long, value_parser = input::kind(), ignore_case = true)]
    kind: Option<Kind>,
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { target, kind, options }: Args) -> Result<(), Failure> {
    let checked = if target::is_file(&target) {
        let path = Path::new(&target);
        let bytes = input::bytes(path, MAX_FILE_BYTES)?;
        from_file(&bytes, path, kind, &options)
            .map_err(|failure| failure.about(input::label(path)))?
    } else {
        let (client, name) = target::locate(&target, &options)?;
        let bundle = client.verify(name).map_err(explain)?;
        Checked::at(&client, bundle, Vec::new())
    };
    get::warn(checked.bundle.signed());
    if let Some(why) = &checked.staleness {
        let why = output::inline(why);
        output::notice(format_args!("{why}, so it may not tell of a retraction or a revocation"));
    }
    print(&checked, &options)
}

struct Checked {
    bundle: Bundle,
    /// What the file holds that is not signed.
    uncovered: Vec<String>,
    /// Why what is known of the record's standing may be out of date.
    staleness: Option<String>,
    /// Whether the commons trusts any signer. A bundle and a static copy cannot be asked.
    is_trusted: Option<bool>,
}

impl Checked {
    fn at(client: &Client, bundle: Bundle, uncovered: Vec<String>) -> Self {
        let said = client.describe(bundle.signed().record().name()).ok();
        let is_trusted = said.map(|said| said.backing.trusted || said.backing.author().trusted);
        Self { bundle, uncovered, staleness: client.staleness(), is_trusted }
    }
}

fn from_file(
    bytes: &[u8],
    path: &Path,
    kind: Option<Kind>,
    options: &Options,
) -> Result<Checked, Failure> {
    if is_bundle(bytes) {
        let bundle = Bundle::open(bytes)?;
        options.check_log_key(bundle.log_key())?;
        let staleness = Some("this is a bundle".into());
        return Ok(Checked { bundle, uncovered: Vec::new(), staleness, is_trusted: None });
    }
    let client = options.client()?;
    let published = as_published(bytes, kind, &client);
    let is_current = |(name, _): &(Name, _)| {
        client.describe(*name).is_ok_and(|it| it.backing.standing == Standing::Current)
    };
    let synced = match published.as_ref().is_ok_and(is_current) {
        true => None,
        // A static copy cannot be searched.
        false => if_served(find_lesson(bytes, path, kind, &client))?.flatten(),
    };
    let (name, uncovered) = synced.map_or(published, Ok)?;
    let checked = |bundle| Checked::at(&client, bundle, uncovered);
    client.verify(name).map(checked).map_err(|error| match &error {
        Error::Refused(problem) if problem.code() == Some(Code::NotFound) => Failure::from(error).advise(
            "No lesson was synced from this text either. Any edit to a file changes its name, and so \
             does publishing it with --supersedes or another --kind. `cairn search` finds what was \
             published",
        ),
        _ => explain(error),
    })
}

/// The name that `cairn publish` gives a file, and what the file holds that its record does not.
fn as_published(
    bytes: &[u8],
    kind: Option<Kind>,
    client: &Client,
) -> Result<(Name, Vec<String>), Failure> {
    // A downloaded record of a kind that this release does not know cannot be normalised, so its
    // bytes are used as they are.
    let exact = match Record::parse(bytes) {
        Ok(record) if record.kind().is_none() => return Ok((record.name(), Vec::new())),
        exact => exact,
    };
    let file = read_file(bytes, kind).map_err(Failure::refused)?;
    let uncovered = file.uncovered().map_err(Failure::refused)?;
    let draft = file.draft.complete_names(|digits| client.resolve(digits))?;
    let record = draft.normalise().or_else(|error| exact.map_err(|_| error));
    Ok((record.map_err(|error| input::with_real_cause(error.into(), bytes))?.name(), uncovered))
}

fn is_bundle(bytes: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Marked {
        format: String,
    }

    serde_json::from_slice(without_mark(bytes))
        .is_ok_and(|Marked { format }| format.starts_with("cairn-bundle/"))
}

fn explain(error: Error) -> Failure {
    match &error {
        Error::Refused(problem) if problem.code() == Some(Code::TakenDown) => {
            Failure::from(error).advise("`cairn audit` checks that a takedown was really logged")
        }
        _ => error.into(),
    }
}

fn print(checked: &Checked, options: &Options) -> Result<(), Failure> {
    let Checked { bundle, uncovered, staleness, is_trusted } = checked;
    let (signed, log_key, size) = (bundle.signed(), bundle.log_key(), bundle.checkpoint().size());
    let (record, entries) = (signed.record(), signed.entries());
    if options.json {
        return output::json(&json!({
            "name": record.name(), "kind": record.kind_word(), "title": record.title(),
            "entries": entries, "cautions": signed.cautions(), "uncovered": uncovered, "stale": staleness,
            "trusted": is_trusted, "log_key": log_key, "checkpoint": bundle.checkpoint().as_str(),
        }));
    }
    let what = output::inline(&format!("{}: {}", record.kind_word(), record.title()));
    output::line(format_args!("verified {}\n  {what}", record.name()))?;
    if let Some(file) = record.get("synced_from") {
        output::line(format_args!("  synced from {}", output::inline(file)))?;
    }
    for entry in entries {
        let (signer, time, index) = (entry.signer, entry.time, entry.index);
        output::line(format_args!("  signed by {signer}, entry {index}, {time}"))?;
    }
    output::line(match is_trusted {
        Some(true) => "  the commons trusts a key that signed it",
        Some(false) => {
            "  the commons trusts no key that signed it: compare with a key that you know"
        }
        None => "  anyone can sign: compare with a key that you know",
    })?;
    if !uncovered.is_empty() {
        let list = output::inline(&uncovered.join(", "));
        output::line(format_args!("  not covered by any signature: {list}"))?;
    }
    let size = output::count(size, "entry", "entries");
    output::line(format_args!("  in the log {}, which has {size}", log_key.origin()))
}
