//! `cairn publish`

use std::path::{Path, PathBuf};

use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use super::delivery::{self, Tally};
use super::{Failure, Options, input, output, target};
use crate::client::{Client, Letter};
use crate::identity::Key;
use crate::record::{Draft, Kind, Name, Record};
use crate::wire::Envelope;

const EXTENSIONS: [&str; 3] = ["md", "markdown", "json"];
/// Each look for an earlier lesson is a search, so a large import gets none.
const MOST_SUGGESTIONS: usize = 20;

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
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { paths, kind, supersedes, options }: Args) -> Result<(), Failure> {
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

    let mut letters = Vec::new();
    for file in output::progress("reading", files.len() as u64).wrap_iter(files.iter()) {
        let label = input::label(file);
        match read(file, kind, &earlier).map(|it| Letter::new(Envelope::sign(it, &identity))) {
            Ok(Ok(letter)) => letters.push((label, letter)),
            Ok(Err(problem)) => tally.refuse(&label, problem, &options)?,
            Err(failure) => tally.skip(&label, &failure, &options)?,
        }
    }
    letters.sort_by_key(|(_, letter)| turn(&letter.envelope.record));
    let sent: Vec<_> =
        letters.iter().map(|(label, it)| Sent::of(label, &it.envelope.record)).collect();

    let new = tally.send(letters, Some(&identity), &client, &options)?;
    if new.len() <= MOST_SUGGESTIONS {
        let lessons = new.iter().map(|place| &sent[*place]).filter(|it| it.may_be_a_revision);
        lessons.for_each(|lesson| lesson.suggest_superseding(&sent, identity.key(), &client));
    }
    if let waiting @ 1.. = client.outbox().count_waiting()? {
        output::notice(delivery::reminder(waiting, &client));
    }
    tally.conclude()
}

fn read(file: &Path, kind: Option<Kind>, earlier: &[Name]) -> Result<Record, Failure> {
    let record = input::record(file, kind)?;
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
        Some(Kind::Attestation | Kind::Trial | Kind::Vouch) => 2,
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
            Ok(found) if is_draft(&found) => files.push(Ok(found.into_path())),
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

fn is_draft(file: &DirEntry) -> bool {
    let extension = file.path().extension().unwrap_or_default();
    file.file_type().is_file() && EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it))
}

/// Enough of a record to look for an earlier version of it.
struct Sent {
    label: String,
    name: Name,
    kind: String,
    title: String,
    may_be_a_revision: bool,
}

impl Sent {
    fn of(label: &str, record: &Record) -> Self {
        let is_lesson = record.kind().is_some_and(Kind::is_lesson);
        Self {
            label: label.to_owned(),
            name: record.name(),
            kind: record.kind_word().to_owned(),
            title: record.title().to_owned(),
            may_be_a_revision: is_lesson && record.list("supersedes").is_empty(),
        }
    }

    /// Only advice, so a search that fails is passed over.
    fn suggest_superseding(&self, together: &[Self], signer: Key, client: &Client) {
        let (signer, client) = (signer.to_string(), client.clone().with_retries(0));
        let alike = client.search([("q", &*self.title), ("kind", &self.kind), ("signer", &signer)]);
        let earlier = alike.into_iter().flat_map(|page| page.results).filter(|found| {
            found.title == self.title && together.iter().all(|sent| sent.name != found.name)
        });
        let earlier: Vec<Name> = earlier.map(|found| found.name).collect();
        if !earlier.is_empty() {
            let all = earlier.iter().chain([&self.name]).map(Name::short).join(" --supersedes ");
            output::notice(format_args!(
                "{}: you have published this title before. To leave one current version, publish \
                 the file again with --supersedes {all}",
                self.label
            ));
        }
    }
}
