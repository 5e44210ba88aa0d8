//! `cairn publish`

use std::path::{Path, PathBuf};

use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use super::advice::{self, Sent};
use super::delivery::{self, Tally};
use super::notices::Notices;
use super::{Failure, Options, input, output, target};
use crate::client::Client;
use crate::record::{
    Draft, Kind, MAX_DRAFT_BYTES, Name, Record, lost_for_want_of_a_kind, read_file,
};
use crate::wire::Envelope;

const EXTENSIONS: [&str; 3] = ["md", "markdown", "json"];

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
    /// Say what was inferred from each file, however many there are
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(
    Args { paths, kind, supersedes, drafts, verbose, options }: Args,
) -> Result<(), Failure> {
    let (client, identity) = (options.client()?, options.identity()?);
    let (mut tally, mut files) = (Tally::default(), Vec::new());
    for path in paths.iter().unique() {
        for file in files_in(path) {
            match file {
                Ok(file) => files.push(file),
                Err(failure) => tally.skip(&input::label(path), &failure, &options)?,
            }
        }
    }
    if !supersedes.is_empty() && files.len() > 1 {
        return Err(Failure::usage("--supersedes is for one file: publish the others apart"));
    }
    let earlier: Vec<Name> = supersedes.iter().map(|it| target::name(it, &client)).try_collect()?;

    let (mut letters, mut skipped) = (Vec::new(), 0);
    let mut notices = Notices::for_files(files.len(), verbose);
    for file in output::progress("reading", files.len() as u64).wrap_iter(files.iter()) {
        let label = input::label(file);
        let record = input::bytes(file, MAX_DRAFT_BYTES).and_then(|bytes| {
            let is_ours = |name| client.has_published(name, identity.key());
            match (!drafts).then(|| unready(file, &bytes, kind, is_ours)).flatten() {
                None => read(file, &bytes, kind, &earlier, &client, &mut notices).map(Some),
                Some(_) if !paths.contains(file) => Ok(None),
                Some(mark) => Err(Failure::refused(format_args!(
                    "{label}: it is a draft ({mark}), and publishing is for good. If it is ready, \
                     take the mark away, or give --drafts"
                ))),
            }
        });
        match record.map(|it| it.map(|it| client.letter(Envelope::sign(it, &identity)))) {
            Ok(None) => skipped += 1,
            Ok(Some(Ok(letter))) => letters.push((label, letter)),
            Ok(Some(Err(problem))) => tally.refuse(&label, problem, &options)?,
            Err(failure) => tally.skip(&label, &failure, &options)?,
        }
    }
    letters.sort_by_key(|(_, letter)| turn(&letter.envelope.record));
    let sent: Vec<_> =
        letters.iter().map(|(label, it)| Sent::of(label, &it.envelope.record)).collect();

    let accepted = tally.send(letters, Some(&identity), &client, &options);
    notices.sum_up();
    if skipped > 0 {
        let skipped = output::count(skipped, "draft", "drafts");
        output::notice(format_args!("skipped {skipped}: give --drafts to publish those too"));
    }
    advice::give(&sent, &accepted?, identity.key(), &client);
    if let waiting @ 1.. = client.outbox().count_waiting()? {
        output::notice(delivery::reminder(waiting, &client));
    }
    tally.conclude(&client)
}

/// What marks a file as a draft, unless it is too late for that to matter.
fn unready(
    file: &Path,
    bytes: &[u8],
    kind: Option<Kind>,
    is_published: impl Fn(Name) -> bool,
) -> Option<String> {
    let read = read_file(bytes, kind).ok();
    let mark = read.as_ref().and_then(|read| read.draft_mark.clone());
    let mark =
        mark.or_else(|| is_among_drafts(file).then(|| "it is in a folder of drafts".into()))?;
    let record = read.and_then(|read| read.draft.normalise().ok());
    (!record.is_some_and(|record| is_published(record.name()))).then_some(mark)
}

/// Site generators keep them in `_drafts`, at any depth. A plain `drafts` higher up may be anything.
fn is_among_drafts(file: &Path) -> bool {
    let path = file.canonicalize().unwrap_or_default();
    let mut folders = path.iter().rev().skip(1);
    folders.clone().any(|folder| folder.eq_ignore_ascii_case("_drafts"))
        || folders.next().is_some_and(|folder| folder.eq_ignore_ascii_case("drafts"))
}

fn read(
    file: &Path,
    bytes: &[u8],
    kind: Option<Kind>,
    earlier: &[Name],
    client: &Client,
    notices: &mut Notices,
) -> Result<Record, Failure> {
    if kind.is_none()
        && let Some(fields) = lost_for_want_of_a_kind(bytes)
    {
        return Err(Failure::refused(format_args!(
            "no kind is given, and only a dedup schema has {fields}: add `kind: dedup-schema`, or \
             give --kind. With --kind postmortem it is published as one"
        ))
        .about(input::label(file)));
    }
    let draft = input::draft_in(bytes, file, kind, notices)?
        .complete_names(|digits| client.resolve(digits));
    let draft = draft.map_err(|error| Failure::from(error).about(input::label(file)))?;
    let record = input::normalise(draft, file)?;
    if earlier.is_empty() {
        return Ok(record);
    }
    let add = |draft: Draft, name: &Name| draft.adding("supersedes", name.to_string());
    let revised = earlier.iter().fold((&record).into(), add).normalise();
    let revised = revised.map_err(|error| Failure::refused(error).about(input::label(file)))?;
    if revised != record {
        output::notice(format_args!(
            "{}: to verify it or publish it again under the same name, give the file this field\n  \
             supersedes: {:?}",
            input::label(file),
            revised.list("supersedes")
        ));
    }
    Ok(revised)
}

/// A signer must be declared before it speaks, and a subject be here before what is said of it.
fn turn(record: &Record) -> u8 {
    match record.kind() {
        Some(Kind::Profile) => 0,
        Some(kind) if kind.is_lesson() => 1,
        Some(Kind::Attestation | Kind::Trial | Kind::Vouch | Kind::Delegation | Kind::Ban) => 2,
        _ => 3,
    }
}

/// Publishing is for good, so a folder gives no hidden file and follows no link.
fn files_in(path: &Path) -> Vec<Result<PathBuf, Failure>> {
    if input::is_stdin(path) || !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let shown =
        |it: &DirEntry| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    let (mut files, mut passed_over) = (Vec::new(), 0);
    for found in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(shown) {
        match found {
            Ok(found) if found.file_type().is_dir() || found.depth() == 0 => {}
            Ok(found) if is_a_record_file(&found) => files.push(Ok(found.into_path())),
            Ok(_) => passed_over += 1,
            Err(error) => files.push(Err(Failure::refused(error))),
        }
    }
    let (path, wanted) = (path.display(), format!("*.{}", EXTENSIONS.join(", *.")));
    if files.is_empty() {
        return vec![Err(Failure::refused(format_args!("{path}: holds no file called {wanted}")))];
    }
    if passed_over > 0 {
        let others = output::count(passed_over, "link or other file", "links or other files");
        output::notice(format_args!("{path}: took {wanted}, and left {others}"));
    }
    files
}

fn is_a_record_file(file: &DirEntry) -> bool {
    let extension = file.path().extension().unwrap_or_default();
    file.file_type().is_file() && EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it))
}
