//! The one definition of a field, from which validation, forms and JSON Schema are derived.

use super::Kind;

pub const MAX_LINE: usize = 300;
pub const MAX_SUMMARY: usize = 2_000;
pub const MAX_LABEL: usize = 64;
pub const MAX_URL: usize = 2_000;
pub const MAX_ITEMS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    /// One line of at most this many characters.
    Line(usize),
    Markdown,
    Sql,
    /// A live trial's plan, in TOML.
    Plan,
    /// Text files, each after a line with its path.
    Files,
    Label,
    /// Words, each with what it means.
    Choice(&'static [(&'static str, &'static str)]),
    Duration,
    Date,
    /// A whole second, in UTC.
    Time,
    Url,
    Name,
    Key,
}

#[derive(Debug, Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub label: &'static str,
    pub hint: &'static str,
    pub holds: Type,
    pub required: bool,
    /// Whether the field is a set of its type.
    pub many: bool,
    /// Whether it was added after its kind was first released.
    pub later: bool,
    /// Whether a command fills it in, so that no form or tool asks for it.
    pub automatic: bool,
}

impl Field {
    pub const fn new(name: &'static str, label: &'static str, holds: Type) -> Self {
        let (required, many, later, automatic) = (false, false, false, false);
        Self { name, label, hint: "", holds, required, many, later, automatic }
    }

    pub const fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub const fn many(self) -> Self {
        Self { many: true, ..self }
    }

    pub const fn later(self) -> Self {
        Self { later: true, ..self }
    }

    pub const fn automatic(self) -> Self {
        Self { automatic: true, ..self }
    }

    /// Its key in a file's front matter. A field that was added later has the prefix `cairn_`. An
    /// existing file may already use the plain word for something else, and that file's name must
    /// not change.
    pub fn front_matter_key(&self) -> String {
        format!("{}{}", if self.later { "cairn_" } else { "" }, self.name)
    }

    /// The words that it allows, each with its meaning. Empty unless the field is a choice.
    pub fn choices(&self) -> &'static [(&'static str, &'static str)] {
        if let Type::Choice(choices) = self.holds { choices } else { &[] }
    }

    /// What a choice's word means.
    pub fn meaning(&self, word: &str) -> Option<&'static str> {
        self.choices().iter().find(|(choice, _)| *choice == word).map(|(_, meaning)| *meaning)
    }

    /// The hint, followed by the accepted spellings and limits.
    pub fn guidance(&self) -> String {
        let form = match (self.holds, self.many) {
            (Type::Line(most), _) => format!("At most {most} characters."),
            (Type::Label, _) => {
                format!("Comma-separated; up to {MAX_ITEMS}, of {MAX_LABEL} characters each.")
            }
            (Type::Duration, _) => "Such as 90s, 24 hours, 2 weeks or forever.".into(),
            (Type::Date, _) => "Such as 2026-03-27, 2026-03 or 2026.".into(),
            (Type::Time, _) => "Such as 2026-12-26T10:00:00Z, or with another zone.".into(),
            (Type::Url, true) => format!("One http or https address a line; up to {MAX_ITEMS}."),
            (Type::Url, false) => "An http or https address.".into(),
            (Type::Name, true) => format!("One name or page address a line; up to {MAX_ITEMS}."),
            (Type::Name, false) => "Its name, or the address of its page.".into(),
            (Type::Key, _) => "A did:key, or 64 hex digits.".into(),
            (Type::Files, _) => "Begin each with a line such as ==> shop.py <==".into(),
            (Type::Markdown | Type::Sql | Type::Plan | Type::Choice(_), _) => String::new(),
        };
        format!("{} {form}", self.hint).trim().to_owned()
    }
}

/// Fields that belong together on a form or a page.
#[derive(Debug, Clone, Copy)]
pub struct Section {
    pub title: &'static str,
    pub fields: &'static [Field],
}

impl Kind {
    pub(crate) fn fields(self) -> impl Iterator<Item = &'static Field> {
        self.sections().iter().flat_map(|section| section.fields)
    }

    pub(crate) fn field(self, name: &str) -> Option<&'static Field> {
        self.fields().find(|field| field.name == name)
    }
}

/// The candidate that `word` is most likely a misspelling of, if any is near enough to be one.
pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(MAX_LABEL).flat_map(char::to_lowercase).collect();
    candidates
        .map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate))
        .filter(|(score, it)| *score >= 0.87 || strsim::damerau_levenshtein(&word, it) <= 1)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}
