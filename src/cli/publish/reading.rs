//! Turns one file into a record. Publishing cannot be undone, so drafts, templates and files with a
//! doubtful title are refused.

use std::path::{Path, PathBuf};

use crate::cli::notices::Notices;
use crate::cli::{Failure, input, output};
use crate::client::Client;
use crate::identity::Key;
use crate::record::report::{Missed, missed};
use crate::record::{
    Draft, FileDraft, Kind, MAX_DRAFT_BYTES, Name, Record, check_format, fields_lost_without_kind,
    read_file,
};
use crate::sync::{Skip, by_content, by_path};

/// Extensions that are accepted on a file named on the command line, besides those that are taken
/// from a folder.
const TEXT_EXTENSIONS: [&str; 4] = ["txt", "text", "mdown", "mkd"];
/// A longer ending is not taken for a file type. `mktemp` makes names like `tmp.x7Gq2LmZ0a`.
const LONGEST_EXTENSION: usize = 5;

pub struct File {
    pub path: PathBuf,
    /// Its path within the folder that was given. `None` if the file itself was named.
    pub in_folder: Option<String>,
}

pub enum Read {
    /// The record, and a warning about its date, to print only if the record is new.
    Ready(Record, Option<String>),
    Skipped(Skip),
}

pub struct Reader<'a> {
    pub kind: Option<Kind>,
    pub supersedes: Vec<Name>,
    pub drafts: bool,
    pub keep_link_base: bool,
    pub client: &'a Client,
    pub signer: Key,
}

impl Reader<'_> {
    pub fn read(&self, file: &File, notices: &mut Notices) -> Result<Read, Failure> {
        let (label, bytes) = (input::label(&file.path), input::bytes(&file.path, MAX_DRAFT_BYTES)?);
        self.read_bytes(file, &bytes, &label, notices).map_err(|failure| failure.about(&label))
    }

    fn read_bytes(
        &self,
        file: &File,
        bytes: &[u8],
        label: &str,
        notices: &mut Notices,
    ) -> Result<Read, Failure> {
        if let Some(why) = file.in_folder.as_ref().and_then(|it| by_content(it, bytes, self.kind)) {
            return Ok(Read::Skipped(why));
        }
        let read = read_file(bytes, self.kind);
        let record =
            read.as_ref().map_err(Failure::refused).and_then(|read| self.record(read, bytes));
        let name = file.in_folder.clone().unwrap_or_else(|| file.name());
        let missed = read.as_ref().ok().and_then(|read| missed(bytes, read, &name));
        let mark = file.draft_mark(read.as_ref().ok()).filter(|_| !self.drafts);
        let objection = match (&mark, &missed) {
            (Some(mark), _) => Some(format!(
                "it is a draft ({mark}), and publishing is for good. If it is ready, take the mark \
                 away, or give --drafts"
            )),
            (_, Some(Missed::Title(why))) => {
                Some(file.why_not_a_lesson(bytes).unwrap_or(why.clone()))
            }
            _ => file.why_not_a_lesson(bytes),
        };
        // A record that is published already is let through, since sending it again changes
        // nothing.
        if let Some(why) = objection
            && !record.as_ref().is_ok_and(|it| self.client.has_published(it.name(), self.signer))
        {
            let is_skipped = mark.is_some() && file.in_folder.is_some();
            return if is_skipped {
                Ok(Read::Skipped(Skip::Draft))
            } else {
                Err(Failure::refused(why))
            };
        }
        read.iter().for_each(|read| notices.add(label, read));
        let record = record?;
        self.check_link_base(&record)?;
        if !self.supersedes.is_empty() {
            output::notice(format_args!(
                "{label}: to verify it or publish it again under the same name, give the file this \
                 field\n  supersedes: {:?}",
                record.list("supersedes")
            ));
        }
        Ok(Read::Ready(
            record,
            if let Some(Missed::Date(advice)) = missed { Some(advice) } else { None },
        ))
    }

    fn record(&self, read: &FileDraft, bytes: &[u8]) -> Result<Record, Failure> {
        if self.kind.is_none()
            && let Some(fields) = fields_lost_without_kind(bytes)
        {
            return Err(Failure::refused(format_args!(
                "no kind is given, and only a dedup schema has {fields}: add `kind: dedup-schema`, \
                 or give --kind. With --kind postmortem it is published as one"
            )));
        }
        let draft = read.draft.clone().complete_names(|digits| self.client.resolve(digits))?;
        let add = |draft: Draft, name: &Name| draft.adding("supersedes", name.to_string());
        Ok(self.supersedes.iter().fold(draft, add).normalise()?)
    }

    /// Refuses a copy of a synced lesson that still holds its repository's address. That address
    /// may be internal, and is easy to overlook.
    fn check_link_base(&self, record: &Record) -> Result<(), Failure> {
        let is_here = || self.client.clone().with_retries(0).describe(record.name()).is_ok();
        match record.get("link_base") {
            Some(address) if !self.keep_link_base && !is_here() => {
                Err(Failure::refused(format_args!(
                    "it holds the address of the repository that it was synced from, which may be \
                 internal: {address}\nDelete its link_base, which gives it another name, or give \
                 --keep-link-base"
                )))
            }
            _ => Ok(()),
        }
    }
}

impl File {
    /// The file's name with its folder's, since the folder gives the title of a report called
    /// `README.md`. Empty for standard input.
    fn name(&self) -> String {
        let whole = self.path.canonicalize().ok().filter(|_| !input::is_stdin(&self.path));
        let whole = whole.unwrap_or_default();
        let above = whole.ancestors().nth(2).unwrap_or(Path::new(""));
        whole.strip_prefix(above).unwrap_or(&whole).to_string_lossy().into_owned()
    }

    fn draft_mark(&self, read: Option<&FileDraft>) -> Option<String> {
        // Site generators keep drafts under `_drafts`, at any depth. A folder called `drafts`
        // counts only as the file's own folder, or within the folder that was given, since one
        // higher up may mean anything.
        let whole = self.path.canonicalize().unwrap_or_default();
        let is_among_drafts = whole.iter().any(|folder| folder.eq_ignore_ascii_case("_drafts"))
            || whole.iter().nth_back(1).is_some_and(|folder| folder.eq_ignore_ascii_case("drafts"))
            || self.in_folder.as_deref().and_then(by_path) == Some(Skip::Draft);
        let stated = read.and_then(|read| read.draft_mark.clone());
        stated.or_else(|| is_among_drafts.then(|| "it is in a folder of drafts".into()))
    }

    /// Why the file is not a lesson at all. Such files get named by accident, through a shell's
    /// `*`.
    fn why_not_a_lesson(&self, bytes: &[u8]) -> Option<String> {
        if let Err(error) = check_format(bytes) {
            return Some(error.to_string());
        }
        let name = self.path.file_name()?.to_string_lossy();
        let extension = self.path.extension()?.to_string_lossy().to_lowercase();
        let is_a_type =
            extension.len() <= LONGEST_EXTENSION && extension.starts_with(char::is_alphabetic);
        let what = match by_path(&name) {
            Some(Skip::Other) if is_a_type && !TEXT_EXTENSIONS.contains(&&*extension) => {
                // For a PDF or an image, `read_file` has a better error, so leave it to that.
                read_file(bytes, None).ok()?;
                format!("a .{extension} file is neither Markdown nor JSON")
            }
            Some(Skip::Template) => "it is a template".into(),
            _ if by_content(&name, bytes, None) == Some(Skip::Template) => {
                "it is a template".into()
            }
            _ => return None,
        };
        Some(format!("{what}. If it is a lesson, rename it, or give it on standard input"))
    }
}
