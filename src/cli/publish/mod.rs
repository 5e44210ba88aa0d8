//! `cairn publish`

mod reading;

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::json;

use self::reading::{File, Read, Reader};
use super::advice::{self, Sent};
use super::delivery::{self, Tally};
use super::notices::{self, Notices};
use super::{Failure, Options, input, output, target};
use crate::client::{Client, Error, Letter};
use crate::record::{Kind, Record};
use crate::sync::{Skip, Walk};
use crate::wire::{Code, Envelope};

#[derive(clap::Args)]
pub struct Args {
    /// Markdown or JSON files, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The kind of a file that does not say [default: postmortem]
    #[arg(long, value_parser = input::kind(), ignore_case = true)]
    kind: Option<Kind>,
    /// An earlier record that this one file replaces; may be repeated
    #[arg(long, value_name = "NAME")]
    supersedes: Vec<String>,
    /// Publish files that are marked as drafts too
    #[arg(long)]
    drafts: bool,
    /// In a folder, skip what this matches, as a line of .gitignore would; may be repeated
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Publish a copy of a synced lesson together with its repository's address
    #[arg(long)]
    keep_link_base: bool,
    /// Say what would be published, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Say what was inferred from each file, however many there are
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let Args {
        paths,
        kind,
        supersedes,
        drafts,
        exclude,
        keep_link_base,
        dry_run,
        verbose,
        options,
    } = args;
    let (client, identity) = (options.client()?, options.identity()?);
    let (mut tally, mut files, mut skipped) = (Tally::default(), Vec::new(), Vec::new());
    for path in paths.iter().unique() {
        match files_in(path, &exclude, &mut skipped) {
            Ok(found) => files.extend(found),
            Err(failure) => tally.skip(&input::label(path), &failure, &options)?,
        }
    }
    if !supersedes.is_empty() && files.len() > 1 {
        return Err(Failure::usage("--supersedes is for one file: publish the others apart"));
    }
    let supersedes = supersedes.iter().map(|it| target::name(it, &client)).try_collect()?;
    let reader = Reader {
        kind,
        supersedes,
        drafts,
        keep_link_base,
        client: &client,
        signer: identity.key(),
    };

    let (mut ready, mut notices) = (Vec::new(), Notices::for_files(files.len(), verbose));
    for file in output::progress("reading", files.len() as u64).wrap_iter(files.iter()) {
        let label = input::label(&file.path);
        match reader.read(file, &mut notices) {
            Ok(Read::Skipped(why)) => skipped.push((label, why)),
            Ok(Read::Ready(record, date_warning)) => {
                match client.letter(Envelope::sign(record, &identity)) {
                    Ok(letter) => ready.push(((label, letter), date_warning)),
                    Err(problem) => tally.refuse(&label, problem, &options)?,
                }
            }
            Err(failure) => tally.skip(&label, &failure, &options)?,
        }
    }
    notices::mention_skipped(&skipped);
    if skipped.iter().any(|(_, why)| *why == Skip::Draft) {
        output::notice("give --drafts to publish drafts too");
    }
    ready.sort_by_key(|((_, letter), _)| sending_order(&letter.envelope.record));
    let (letters, date_warnings): (Vec<_>, Vec<_>) = ready.into_iter().unzip();
    let sent = letters.iter().map(|(label, it)| Sent::of(label, &it.envelope.record)).collect_vec();
    if dry_run {
        let new = list(&letters, &mut tally, &client, &options);
        notices.sum_up();
        new?.into_iter().for_each(|position| sent[position].warn(date_warnings[position].clone()));
        return tally.conclude_dry_run();
    }

    let accepted = tally.send(letters, Some(&identity), &client, &options);
    notices.sum_up();
    let accepted = accepted?;
    for (position, _) in accepted.iter().filter(|(_, receipt)| !receipt.replayed) {
        sent[*position].warn(date_warnings[*position].clone());
    }
    advice::print(&sent, &accepted, identity.key(), &client);
    if let waiting @ 1.. = client.outbox().count_waiting()? {
        output::notice(delivery::reminder(waiting, &client));
    }
    tally.conclude(&client)
}

/// For `--dry-run`: prints what sending these would do. Returns the positions of the new ones.
fn list(
    letters: &[(String, Letter)],
    tally: &mut Tally,
    client: &Client,
    options: &Options,
) -> Result<Vec<usize>, Failure> {
    let mut erased =
        client.refuse_erased(&letters.iter().map(|(_, it)| &it.envelope).collect_vec())?;
    let mut new = Vec::new();
    for (position, (label, letter)) in letters.iter().enumerate() {
        let Envelope { record, signer, .. } = &letter.envelope;
        let (name, title, occurred) = (record.name(), record.title(), record.get("occurred"));
        let replayed = match erased
            .remove(&position)
            .map_or_else(|| client.describe(name), |it| Err(it.into()))
        {
            Ok(description) => description.entries.iter().any(|entry| entry.signer == *signer),
            Err(Error::Refused(problem)) if problem.code() == Some(Code::NotFound) => false,
            Err(Error::Refused(problem)) => {
                tally.refuse(label, problem, options)?;
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        *(if replayed { &mut tally.unchanged } else { &mut tally.published }) += 1;
        new.extend((!replayed).then_some(position));
        if options.json {
            output::json(&json!({
                "source": label, "name": name, "title": title, "occurred": occurred,
                "replayed": replayed, "dry_run": true,
            }))?;
        } else {
            let what = if replayed { "unchanged" } else { "new" };
            let date = occurred.map(|date| format!(" ({date})")).unwrap_or_default();
            output::line(output::inline(&format!(
                "{what:9} {} {label}: {title}{date}",
                name.short()
            )))?;
        }
    }
    Ok(new)
}

/// Profiles go first, because a key must be declared before it signs anything else. A record goes
/// before the statements that are about it.
fn sending_order(record: &Record) -> u8 {
    match record.kind() {
        Some(Kind::Profile) => 0,
        Some(kind) if kind.is_lesson() => 1,
        Some(Kind::Reproduction) => 2,
        Some(Kind::Attestation | Kind::Trial | Kind::Vouch | Kind::Delegation | Kind::Ban) => 3,
        _ => 4,
    }
}

/// The file at `path`, or the files in that folder. Drafts are included, because `--drafts`
/// publishes them and one may be published already.
fn files_in(
    path: &Path,
    exclude: &[String],
    skipped: &mut Vec<(String, Skip)>,
) -> Result<Vec<File>, Failure> {
    if input::is_stdin(path) || !path.is_dir() {
        return Ok(vec![File { path: path.to_owned(), in_folder: None }]);
    }
    let mut walk = Walk::of(path, exclude).map_err(Failure::refused)?;
    for (file, why) in walk.skipped {
        match why {
            Skip::Draft => walk.files.push(file),
            _ => skipped.push((input::label(&path.join(file)), why)),
        }
    }
    if walk.files.is_empty() {
        let why = "holds no lesson to publish: give a folder of *.md, *.markdown, *.mdx, *.qmd or \
                   *.json files, or name a file that was skipped";
        return Err(Failure::refused(why).about(path.display()));
    }
    let found = |file: PathBuf| File {
        path: path.join(&file),
        in_folder: Some(file.to_string_lossy().into_owned()),
    };
    Ok(walk.files.into_iter().map(found).collect())
}
