//! `cairn get`

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::output::shell_word;
use super::{Failure, Options, output, target};
use crate::client::{Client, SignedRecord};
use crate::record::Record;
use crate::record::reproduction::{PLAN_FILE, Reproduction, WriteError};
use crate::wire::{Evidence, Reproduced};

#[derive(clap::Args)]
pub struct Args {
    /// A record's name, at least 8 of its first digits, or its URL
    name: String,
    /// Print the bytes that are hashed and signed, instead of Markdown
    #[arg(long, conflicts_with_all = ["bundle", "json"])]
    canonical: bool,
    /// Print the record with its entries and proofs, for `cairn verify FILE` to check offline
    #[arg(long)]
    bundle: bool,
    /// Write a reproduction's files into this new folder. Nothing is run
    #[arg(long, value_name = "DIR", conflicts_with_all = ["bundle", "canonical"])]
    into: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (client, name) = target::locate(&args.name, &args.options)?;
    if args.bundle {
        let bundle = client.verify(name)?;
        warn(bundle.signed());
        return output::json(&bundle);
    }
    let signed = match args.into {
        Some(_) => client.verify(name)?.signed().clone(),
        None => client.get(name)?,
    };
    warn(&signed);
    let (record, entries) = (signed.record(), signed.entries());
    let Evidence { trials, reproductions } = signed.evidence();
    if !args.options.json && !args.canonical {
        let (first, all) =
            (entries[0].signer, output::count(entries.len(), "signature", "signatures"));
        output::notice(format_args!("checked the hash and {all}; first signed by {first}"));
        print_evidence(signed.evidence());
    }
    let written = args.into.as_ref().map(|folder| write(record, folder)).transpose()?;
    if args.options.json {
        let cautions = signed.cautions();
        output::json(&serde_json::json!({
            "name": name, "record": record, "entries": entries, "cautions": cautions,
            "trials": trials, "reproductions": reproductions,
        }))
    } else if let Some(paths) = written {
        paths.iter().try_for_each(|path| output::line(output::inline(&path.to_string_lossy())))?;
        output::notice(what_next(record, &paths, &client));
        Ok(())
    } else if args.canonical {
        output::exact(record.as_str())
    } else {
        output::exact(&record.to_markdown())
    }
}

pub fn warn(signed: &SignedRecord) {
    if !signed.cautions().is_empty() {
        let cautions = output::inline(&signed.cautions().join("; "));
        output::notice(format_args!("the commons says: {cautions}"));
    }
}

/// Prints the record's trials and reproductions. These are what the commons says, and are not
/// verified.
fn print_evidence(Evidence { trials, reproductions }: &Evidence) {
    let whose = |is_trusted| if is_trusted { "trusted" } else { "claimed" };
    for trial in trials {
        let warning = trial.warning.iter().map(|it| format!(". {it}")).join("");
        let (name, verdict, whose) = (trial.name.short(), &trial.verdict, whose(trial.trusted));
        output::notice(output::inline(&format!("trial {name}: {verdict} ({whose}){warning}")));
    }
    for Reproduced { brief, .. } in reproductions {
        let verdicts = brief.backing.verdicts.iter();
        let warned = |has_warning| if has_warning { ", with a warning" } else { "" };
        let verdicts = verdicts
            .map(|it| format!("{} ({}){}", it.verdict, whose(it.trusted), warned(it.warning)))
            .join("; ");
        let verdicts = if verdicts.is_empty() { "not tried" } else { &verdicts };
        output::notice(output::inline(&format!(
            "{}  {}: {verdicts}",
            brief.name.short(),
            brief.title
        )));
    }
    if !reproductions.is_empty() {
        output::notice("to fetch a reproduction's files: cairn get NAME --into DIR");
    }
}

/// Returns the files' paths, with the plan's first.
fn write(record: &Record, folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let reproduction = Reproduction::of(record).ok_or_else(|| {
        let kind = output::inline(record.kind_word());
        Failure::usage(format_args!("--into is for a reproduction, and this is a {kind}"))
    })?;
    reproduction.write_into(folder).map_err(|error| match error {
        WriteError::Unfit(_) => Failure::refused(output::inline(&error.to_string())),
        _ => Failure::refused(error).about(folder.display()),
    })?;
    Ok(reproduction.all().map(|file| folder.join(file.path)).collect())
}

fn what_next(record: &Record, paths: &[PathBuf], client: &Client) -> String {
    let mut words = paths.iter().map(|path| shell_word(&path.to_string_lossy()));
    let plan = words.next().unwrap_or(PLAN_FILE.into());
    let with = if paths.len() > 1 { format!(" --with {}", words.join(" ")) } else { String::new() };
    let (about, server) = (record.get("subject").unwrap_or_default(), shell_word(client.server()));
    format!(
        "Nothing has been run. These files would run with your rights, so read them first. Then:\n  \
         cairn trial {plan}\nTo run them and sign the result:\n  \
         cairn trial {plan} --publish{with} --about {about} --server {server}"
    )
}
