//! `cairn sync`

mod report;

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use url::Url;

use self::report::Report;
use super::{Failure, Options, notices, output};
use crate::client::{Client, Error, Letter};
use crate::identity::Identity;
use crate::record::synced::SyncPath;
use crate::record::{Draft, Kind, Name, Record, is_web_address};
use crate::sync::{Folder, FolderError, Plan, Remote, Source};
use crate::wire::{Code, Envelope, Problem};

const MAX_NAME: usize = 64;
/// How many times to revise a version again, if another author keeps signing it first.
const ROUNDS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// A folder of Markdown files, at any depth
    folder: PathBuf,
    /// What to call the collection. It starts each file's address, so keep to it
    #[arg(long = "as", value_name = "NAME", value_parser = collection)]
    collection: String,
    /// Retract the lessons whose files are gone
    #[arg(long)]
    prune: bool,
    /// Prune even if that retracts most of the collection
    #[arg(long, requires = "prune")]
    force: bool,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Sync a file again whose lesson was taken down, once what had to go is out of it; may be repeated
    #[arg(long, value_name = "FILE")]
    release: Vec<PathBuf>,
    /// Sync even from a commit that is older than the one that was last synced
    #[arg(long)]
    rewind: bool,
    /// Skip what this matches, as a line of .gitignore would; may be repeated
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// The folder's address in its repository, for links to images and other files, such as
    /// https://github.com/acme/ops/blob/main/incidents
    #[arg(long, value_name = "URL", value_parser = link_base)]
    link_base: Option<Url>,
    /// The kind of a file that does not say [default: postmortem]
    #[arg(long, value_parser = lesson_kind())]
    kind: Option<Kind>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let Args {
        folder,
        collection,
        prune,
        force,
        dry_run,
        release,
        rewind,
        exclude,
        link_base,
        kind,
        options,
    } = args;
    let source = Source { folder, collection, exclude, kind, link_base, release };
    let (client, identity) = (options.client()?, options.identity()?);
    let folder = Folder::read(&source, &client).map_err(|error| match error {
        FolderError::Commons(error) => error.into(),
        FolderError::Walk(_) => Failure::refused(error),
    })?;
    notices::mention_skipped(&folder.skipped);
    if folder.lessons.is_empty() && folder.faults.is_empty() && !force {
        let why = "holds no lesson to sync: give a folder of *.md, *.markdown, *.mdx or *.qmd files. \
                   To retract a whole collection, give --prune --force";
        return Err(Failure::refused(why).about(source.folder.display()));
    }
    let is_a_lesson = |typed| folder.lessons.values().any(|it| source.refers_to(typed, &it.file));
    if let Some(typed) = source.release.iter().find(|typed| !is_a_lesson(typed)) {
        let why = "--release names no lesson in this folder: give a file's path as sync prints it";
        return Err(Failure::usage(why).about(typed.display()));
    }
    let job = Job { client: &client, identity: &identity, source: &source, folder: &folder };
    let remote = job.remote()?;
    let plan = Plan::new(&folder, &remote);
    let retracted = if prune { &plan.orphans[..] } else { &[] };
    if !rewind && (!plan.records.is_empty() || !retracted.is_empty()) {
        job.refuse_an_old_commit(&remote)?;
    }
    let (gone, held) = (plan.orphans.len(), remote.count_current());
    if prune && !force && 2 * gone > held {
        return Err(Failure::refused(format_args!(
            "--prune would retract {gone} of the {held} lessons in {}, so nothing was done. Check \
             the folder and the name. If they are right, give --force too",
            source.collection
        )));
    }
    let mut report = Report::new(&source, &folder, &remote, &plan, client.server(), prune, dry_run);
    if !dry_run {
        job.carry_out(&plan, retracted, &mut report)?;
    }
    report.conclude(options.json)
}

struct Job<'a> {
    client: &'a Client,
    identity: &'a Identity,
    source: &'a Source,
    folder: &'a Folder,
}

impl Job<'_> {
    fn remote(&self) -> Result<Remote, Failure> {
        let read =
            Remote::read(self.client, self.identity.key(), &self.source.collection, self.folder);
        read.map_err(|error| match error {
            Error::Refused(problem) if problem.code() == Some(Code::NotFound) => Failure::refused(
                "it does not answer for synced folders: give a running commons, of this release or later",
            )
            .about(self.client.server()),
            error => error.into(),
        })
    }

    fn refuse_an_old_commit(&self, remote: &Remote) -> Result<(), Failure> {
        let Some(head) = &self.folder.commit else { return Ok(()) };
        match remote.last_commit(self.client)? {
            Some(last) if self.folder.is_older_than(&last).map_err(Failure::refused)? => {
                Err(Failure::refused(format_args!(
                    "{} was last synced from a later commit, so nothing was changed\n  \
                     checked out  {head}\n  \
                     last synced  {last}\n\
                     Sync the newest commit. To go back to this one on purpose, give --rewind",
                    self.source.collection
                )))
            }
            _ => Ok(()),
        }
    }

    fn carry_out(&self, plan: &Plan, gone: &[&Record], report: &mut Report) -> Result<(), Failure> {
        let mut sent = self.send(plan, gone, report)?;
        // Anyone who can read the repository can sign a version before we do, and so become its
        // author. Such a version is revised again, to get one that is ours.
        for _ in 0..ROUNDS {
            if sent.is_empty() {
                return Ok(());
            }
            let now =
                Remote::collection(self.client, self.identity.key(), &self.source.collection)?;
            if !sent.iter().any(|name| now.is_held_by_another(*name)) {
                return Ok(());
            }
            let remote = self.remote()?;
            sent = self.send(&Plan::new(self.folder, &remote), &[], report)?;
        }
        Err(Failure::refused(
            "other keys had signed each of this sync's versions first: run it again, or edit the files",
        ))
    }

    /// Retractions go last. Returns the names of the versions that were accepted.
    fn send(
        &self,
        plan: &Plan,
        gone: &[&Record],
        report: &mut Report,
    ) -> Result<Vec<Name>, Failure> {
        let mut records: Vec<_> = plan
            .records
            .iter()
            .map(|(path, record)| (Some((*path).clone()), record.clone()))
            .collect();
        for lesson in gone {
            let retraction = self
                .folder
                .stamp(Draft::new(Kind::Retraction))
                .with("subject", lesson.name().to_string());
            records
                .push((lesson.synced_from(), retraction.with("reason", "outdated").normalise()?));
        }
        let (paths, records): (Vec<_>, Vec<_>) = records.into_iter().unzip();
        let sign = |record| Letter::new(Envelope::sign(record, self.identity));
        let letters: Vec<Letter> = records.into_iter().map(sign).collect::<Result<_, _>>()?;
        let bar = output::progress("syncing", letters.len() as u64);
        let (mut accepted, mut key_problem) = (Vec::new(), None);
        let delivered =
            self.client.deliver(&letters, Some(self.identity), None, |position, outcome| {
                bar.inc(1);
                let Some(path) = &paths[position] else { return };
                match outcome {
                    Ok(receipt) if position < plan.records.len() => {
                        report.published(path, receipt.entry.name);
                        accepted.push(receipt.entry.name);
                    }
                    Ok(_) => {}
                    Err(problem) if is_about_the_key(&problem) => key_problem = Some(problem),
                    Err(problem) => report.refused(path, problem),
                }
            });
        let again = "Part of the sync may be done. Running it again does the rest";
        delivered.map_err(|error| Failure::from(error).advise(again))?;
        key_problem.map_or(Ok(accepted), |problem| Err(problem.into()))
    }
}

/// Whether the refusal is about the signing key. Every record would get it, so it is reported once.
fn is_about_the_key(problem: &Problem) -> bool {
    use Code::{Banned, Expired, NotAdmitted, ReadOnly, Revoked, Undeclared};
    matches!(problem.code(), Some(NotAdmitted | Revoked | Expired | Banned | ReadOnly | Undeclared))
}

fn collection(name: &str) -> Result<String, String> {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it));
    let is_a_part = format!("{name}/-").parse::<SyncPath>().is_ok();
    if is_plain && is_a_part && name.len() <= MAX_NAME {
        return Ok(name.to_owned());
    }
    Err(format!("give up to {MAX_NAME} letters, digits, `-`, `_` and `.`, such as incidents"))
}

fn link_base(text: &str) -> Result<Url, &'static str> {
    let is_bare =
        |url: &Url| url.query().or(url.fragment()).is_none() && !url.authority().contains('@');
    let url = Url::parse(text).ok().filter(|url| is_web_address(url.as_str()) && is_bare(url));
    url.ok_or("give a folder's http:// or https:// address, with no login, `?` or `#`")
}

fn lesson_kind() -> impl TypedValueParser<Value = Kind> {
    let lessons = Kind::ALL.iter().filter(|kind| kind.is_lesson());
    PossibleValuesParser::new(lessons.map(|kind| kind.as_str()))
        .try_map(|word| Kind::from_word(&word).ok_or("not a kind"))
}
