//! Drafts as people keep them: JSON, or Markdown with or without front matter.
//!
//! The name of a file's record depends on these rules, so they never change. Only the file's
//! content is read, never its path.

mod front_matter;
mod markdown;
mod not_lessons;
pub mod report;
mod title;
mod write;

use itertools::Itertools;

pub use self::not_lessons::{COST_PROMPT, FIX_PROMPT, check_format};
use super::field::Type;
use super::normalise::LINK_TO_IMAGES;
use super::prose::embedded_bytes;
use super::visible::{shorten, visible};
use super::{Draft, Kind, MAX_DRAFT_BYTES};

/// A limit on front-matter keys, far above what any kind needs. The work grows with the square of
/// their number.
const MAX_KEYS: usize = 256;

/// A draft read from a file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileDraft {
    pub draft: Draft,
    /// What was inferred or left out, for the author to check.
    pub notices: Vec<String>,
    /// The mark that says it is not ready to publish, such as `draft: true`.
    pub draft_mark: Option<String>,
    /// Why a title that was inferred may not be the one that its author had in mind.
    title_doubt: Option<&'static str>,
    /// What the file holds that is in no field.
    uncovered: Vec<String>,
    /// The kind of each notice, in the same order.
    notice_kinds: Vec<NoticeKind>,
}

/// What a notice is about, so that commands can choose and sum up notices without reading them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum NoticeKind {
    /// The text is the same for every file, as in "title taken from the first heading".
    Inferred(String),
    /// Front-matter keys that are in no field.
    LeftOut { keys: Vec<String>, has_misspelt_field: bool },
    /// A `#` ended a value early, as in `title: Incident #42`.
    CutByComment,
    /// Any other reason why the record may not be what its author meant.
    Warning,
}

/// Why a file holds no draft.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    #[error("the file is empty")]
    Empty,
    #[error("the file is over the limit of {MAX_DRAFT_BYTES} bytes: shorten or split it")]
    TooLarge,
    #[error(
        "the file is over the limit of {MAX_DRAFT_BYTES} bytes, because of its embedded images: \
         {LINK_TO_IMAGES}"
    )]
    EmbeddedImages,
    #[error("this is a PDF: save its text as Markdown")]
    Pdf,
    #[error("this is HTML: export it as Markdown, or convert it with `pandoc -f html -t gfm`")]
    Html,
    #[error("this is RTF: save its text as Markdown")]
    Rtf,
    #[error("this is TOML, and no lesson. If it is a trial's plan, run it with `cairn trial`")]
    Toml,
    #[error("this is a Git LFS pointer, and not the file itself: run `git lfs pull`")]
    LfsPointer,
    #[error("line {line} is not UTF-8 text: save the file as Markdown or JSON, encoded as UTF-8")]
    NotUtf8 { line: usize },
    #[error("the file starts like JSON but is not one valid JSON object: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the file is JSON inside a Markdown code fence: remove the ``` lines around it")]
    Fenced,
    #[error("the front matter that opens with {0} is never closed: add a {0} line after it")]
    Unclosed(&'static str),
    #[error("the front matter has over {MAX_KEYS} keys: remove those that are not fields")]
    TooManyKeys,
    #[error("line {line} is not valid {language} front matter: {message}")]
    FrontMatter { language: &'static str, line: usize, message: String },
    #[error(
        "not verified: the file states Cairn's format, and holds what no signature covers: {}. It \
         may have been added since: download the record again", .0.join(", ")
    )]
    Uncovered(Vec<String>),
}

/// Reads a draft. Its kind is the file's own, else `kind`, else postmortem.
pub fn read_file(bytes: &[u8], kind: Option<Kind>) -> Result<FileDraft, FileError> {
    let text = with_line_feeds(decode(bytes)?);
    if is_fenced_json(&text) {
        return Err(FileError::Fenced);
    }
    if !looks_like_json(&text) {
        let mut file = markdown::read(&text, kind)?;
        file.draft_mark = file.draft_mark.or_else(|| not_lessons::draft_mark(&text));
        // Notices quote the file, and are printed to a terminal.
        for notice in file.notices.iter_mut().chain(&mut file.uncovered) {
            *notice = visible(notice).replace(['\n', '\t'], " ");
        }
        return Ok(file);
    }
    let mut file = FileDraft::of(serde_json::from_str(&text)?);
    file.assume_kind(kind);
    Ok(file)
}

/// If a file states no kind and has fields that only a dedup schema has, returns those fields.
/// Publishing it as a postmortem, the default, would drop them for good.
pub fn fields_lost_without_kind(bytes: &[u8]) -> Option<String> {
    let read_as = |kind| {
        let draft = read_file(bytes, Some(kind)).ok()?.draft;
        (draft.kind().ok()? == kind).then_some(draft)
    };
    let schema = read_as(Kind::DedupSchema)?;
    let fields = Kind::DedupSchema.fields().map(|field| field.name);
    let mut lost = fields.filter(|it| Kind::Postmortem.field(it).is_none() && !schema.is_blank(it));
    // Only a file that states no kind can be read as either.
    Some(lost.join(", ")).filter(|lost| !lost.is_empty() && read_as(Kind::Postmortem).is_some())
}

impl FileDraft {
    fn of(draft: Draft) -> Self {
        Self {
            draft,
            notices: Vec::new(),
            draft_mark: None,
            title_doubt: None,
            uncovered: Vec::new(),
            notice_kinds: Vec::new(),
        }
    }

    fn note(&mut self, notice: String, kind: NoticeKind) {
        self.notices.push(notice);
        self.notice_kinds.push(kind);
    }

    fn note_inference(&mut self, notice: String) {
        self.note(notice.clone(), NoticeKind::Inferred(notice));
    }

    fn warn(&mut self, notice: String) {
        self.note(notice, NoticeKind::Warning);
    }

    fn keep_notices(&mut self, is_wanted: impl Fn(&NoticeKind) -> bool) {
        let all = self.notices.drain(..).zip(self.notice_kinds.drain(..));
        (self.notices, self.notice_kinds) = all.filter(|(_, kind)| is_wanted(kind)).unzip();
    }

    pub(crate) fn notices_with_kinds(&self) -> impl Iterator<Item = (&String, &NoticeKind)> {
        self.notices.iter().zip(&self.notice_kinds)
    }

    /// What the file shows a reader that the record's signature does not cover, such as a comment.
    /// If the file states Cairn's format, as a download does, any such thing is an error.
    pub fn uncovered(&self) -> Result<Vec<String>, FileError> {
        let mut uncovered = self.uncovered.clone();
        let repeated = self.draft.fields.iter().map(|(name, _)| name).duplicates().take(MAX_KEYS);
        uncovered.extend(repeated.map(|name| second(name)));
        uncovered = uncovered.into_iter().unique().collect();
        for field in self.draft.kind().into_iter().flat_map(Kind::fields) {
            let holds = |sign| self.draft.given(field.name).iter().any(|it| it.contains(sign));
            match field.holds {
                Type::Name if holds('/') => uncovered.push(format!("an address in {}", field.name)),
                Type::Date if holds(':') => uncovered.push(format!("the time in {}", field.name)),
                _ => {}
            }
        }
        match uncovered.is_empty() || self.draft.is_blank("format") {
            true => Ok(uncovered),
            false => Err(FileError::Uncovered(uncovered)),
        }
    }

    fn assume_kind(&mut self, kind: Option<Kind>) {
        let stated =
            |(name, given): &(String, _)| name == "kind" && *given != super::draft::Given::Nothing;
        if self.draft.fields.iter().any(stated) {
            return;
        }
        if kind.is_none() {
            self.note_inference("no kind is given, so this is read as a postmortem".into());
        }
        let kind = kind.unwrap_or(Kind::Postmortem);
        self.draft = std::mem::take(&mut self.draft).with("kind", kind.as_str());
    }
}

/// How a repeated field is listed among what is not covered.
fn second(field: &str) -> String {
    format!("a second {}", visible(&shorten(field, 40)))
}

fn decode(mut bytes: &[u8]) -> Result<&str, FileError> {
    if bytes.len() > MAX_DRAFT_BYTES {
        // The caller may have read only the start, so the whole size is not known.
        let start = String::from_utf8_lossy(&bytes[..MAX_DRAFT_BYTES]);
        let is_mostly_images = embedded_bytes(&start) > MAX_DRAFT_BYTES / 2;
        return Err(if is_mostly_images { FileError::EmbeddedImages } else { FileError::TooLarge });
    }
    while let Some(rest) = bytes.strip_prefix("\u{feff}".as_bytes()) {
        bytes = rest;
    }
    if bytes.starts_with(b"%PDF-") {
        return Err(FileError::Pdf);
    }
    let not_text = |offset: usize| FileError::NotUtf8 {
        line: memchr::memchr_iter(b'\n', &bytes[..offset]).count() + 1,
    };
    let text = std::str::from_utf8(bytes).map_err(|error| not_text(error.valid_up_to()))?;
    // UTF-16 with no byte-order mark can pass as UTF-8, but it has zero bytes.
    if let Some(offset) = text.find('\0') {
        return Err(not_text(offset));
    }
    if text.trim().is_empty() { Err(FileError::Empty) } else { Ok(text) }
}

fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Whether the text is JSON inside a code fence, as a model's saved answer often is.
fn is_fenced_json(text: &str) -> bool {
    let inside = || Some(text.trim().strip_prefix("```")?.strip_suffix("```")?.split_once('\n')?.1);
    inside().is_some_and(|inside| looks_like_json(inside) && !inside.contains("\n```"))
}

/// This errs towards yes, so that broken JSON is reported and not published as prose. A file that
/// opens with a link, or with the `{{` or `{%` of a site generator, is Markdown.
fn looks_like_json(text: &str) -> bool {
    let text = text.trim_start();
    match text.strip_prefix('[') {
        Some(list) => list.trim_start().starts_with('{'),
        None if text.starts_with("{{") || text.starts_with("{%") => false,
        None => ["{", "//", "/*"].iter().any(|opening| text.starts_with(opening)),
    }
}
