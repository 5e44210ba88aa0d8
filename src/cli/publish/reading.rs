//! Makes a record of one file, unless publishing it would be a mistake that cannot be undone.

use std::path::{Path, PathBuf};

use crate::cli::notices::Notices;
use crate::cli::{Failure, input, output};
use crate::client::Client;
use crate::identity::Key;
use crate::record::report::{Missed, missed};
use crate::record::{
    Draft, FileDraft, Kind, MAX_DRAFT_BYTES, Name, Record, check_format, lost_for_want_of_a_kind,
    read_file,
};
use crate::sync::{Skip, by_content, by_path};

/// Besides those that a folder gives, for a file that is named.
const TEXT_EXTENSIONS: [&str; 4] = ["txt", "text", "mdown", "mkd"];
/// What follows a dot and is longer than this is no file type: `mktemp` makes such names.
const LONGEST_EXTENSION: usize = 5;

pub struct File {
    pub path: PathBuf,
    /// Its path in the folder where it was found. `None` if it was named.
    pub in_folder: Option<String>,
}

pub enum Read {
    /// With what to say of its date, if the record turns out to be new.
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
            (_, Some(Missed::Title(why))) => Some(file.misfit(bytes).unwrap_or(why.clone())),
            _ => file.misfit(bytes),
        };
        // For a record that is published already, it is too late for any of that to matter.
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
        read.iter().for_each(|read| notices.hear(label, read));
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
            && let Some(fields) = lost_for_want_of_a_kind(bytes)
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

    /// A copy of a synced lesson holds its repository's address, which a reader of it easily misses.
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
    /// With its folder, which names a report that is called `README.md`. Standard input has none.
    fn name(&self) -> String {
        let whole = self.path.canonicalize().ok().filter(|_| !input::is_stdin(&self.path));
        let whole = whole.unwrap_or_default();
        let above = whole.ancestors().nth(2).unwrap_or(Path::new(""));
        whole.strip_prefix(above).unwrap_or(&whole).to_string_lossy().into_owned()
    }

    fn draft_mark(&self, read: Option<&FileDraft>) -> Option<String> {
        // Site generators keep them in `_drafts`, at any depth. A `drafts` above the folder that was
        // given may be anything.
        let whole = self.path.canonicalize().unwrap_or_default();
        let is_among_drafts = whole.iter().any(|folder| folder.eq_ignore_ascii_case("_drafts"))
            || whole.iter().nth_back(1).is_some_and(|folder| folder.eq_ignore_ascii_case("drafts"))
            || self.in_folder.as_deref().and_then(by_path) == Some(Skip::Draft);
        let stated = read.and_then(|read| read.draft_mark.clone());
        stated.or_else(|| is_among_drafts.then(|| "it is in a folder of drafts".into()))
    }

    /// Why it is no record at all. A shell's `*` names such files as readily as a person does.
    fn misfit(&self, bytes: &[u8]) -> Option<String> {
        if let Err(error) = check_format(bytes) {
            return Some(error.to_string());
        }
        let name = self.path.file_name()?.to_string_lossy();
        let extension = self.path.extension()?.to_string_lossy().to_lowercase();
        let is_a_type =
            extension.len() <= LONGEST_EXTENSION && extension.starts_with(char::is_alphabetic);
        let what = match by_path(&name) {
            Some(Skip::Other) if is_a_type && !TEXT_EXTENSIONS.contains(&&*extension) => {
                // Of a PDF or an image, the reader says more.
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
