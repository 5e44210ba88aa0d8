//! A reproduction: a live trial's plan, and the files that it runs.

pub(super) mod files;
#[cfg(test)]
mod tests;

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use itertools::Itertools;

pub use self::files::{File, MAX_FILES};
use super::normalise::clean;
use super::visible::shorten;
use super::{Draft, DraftError, FieldError, Kind, Name, Record, credentials};

/// What the plan is called in a reproduction's folder, whatever its author called it.
pub const PLAN_FILE: &str = "plan.toml";

#[rustfmt::skip]
const LANGUAGES: [(&str, &[&str]); 13] = [
    ("Python", &["py"]), ("JavaScript", &["js", "mjs", "cjs"]), ("TypeScript", &["ts", "mts", "cts"]),
    ("Ruby", &["rb", "ru"]), ("Go", &["go"]), ("Rust", &["rs"]), ("Java", &["java"]),
    ("Kotlin", &["kt", "kts"]), ("C#", &["cs"]), ("PHP", &["php"]), ("Elixir", &["ex", "exs"]),
    ("Perl", &["pl"]), ("Shell", &["sh", "bash"]),
];

/// The record of a plan and its files, each given as its path from the plan's folder and its text.
/// Their order, line endings and byte-order marks make no difference. A fault names its file.
pub fn record<P: AsRef<str>, T: AsRef<str>>(
    about: Name,
    plan: &str,
    files: impl IntoIterator<Item = (P, T)>,
) -> Result<Record, DraftError> {
    let mut faults = Vec::new();
    let mut checked = |path: &str, text: &str| {
        let text = files::check_path(path).and_then(|()| publishable(text));
        text.map_err(|why| faults.push(FieldError::new(path, why))).unwrap_or_default()
    };
    let plan = checked(PLAN_FILE, plan);
    let files = files.into_iter().map(|(path, text)| (checked(path.as_ref(), text.as_ref()), path));
    let files = files.collect_vec();
    if !faults.is_empty() {
        return Err(DraftError::Invalid(faults));
    }
    let files = files::join(files.iter().map(|(text, path)| File { path: path.as_ref(), text }));
    let draft = Draft::new(Kind::Reproduction).with("subject", about.to_string());
    draft.with("plan", plan).with("files", files).normalise()
}

fn publishable(text: &str) -> Result<String, String> {
    let text = clean(text.strip_prefix('\u{feff}').unwrap_or(text))?;
    files::check_shown(&text)?;
    if let Some(before) = text.lines().position(|line| files::heading(line).is_some()) {
        return Err(format!("line {} looks like the start of another file: reword it", before + 1));
    }
    match credentials::first_in(&text) {
        None => Ok(text.into_owned()),
        Some((line, what)) => Err(format!(
            "line {line} holds what looks like {what}. Take it from the environment instead, as \
             db = \"{{{{env.DATABASE_URL}}}}\" does in a plan"
        )),
    }
}

/// A view of a `reproduction` record. Its files have not been checked.
pub struct Reproduction<'a> {
    record: &'a Record,
    pub plan: File<'a>,
    /// All but the plan.
    pub files: Vec<File<'a>>,
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(
        "this release would not publish these files as they are, so it does not write them: {0}"
    )]
    Unfit(String),
    #[error("it exists, and was left as it is: name a new folder")]
    Exists,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl<'a> Reproduction<'a> {
    /// `None` for another kind.
    pub fn of(record: &'a Record) -> Option<Self> {
        (record.kind() == Some(Kind::Reproduction)).then(|| Self {
            record,
            plan: File { path: PLAN_FILE, text: record.get("plan").unwrap_or_default() },
            files: files::split(record.get("files").unwrap_or_default()),
        })
    }

    /// The plan, and then the others.
    pub fn all(&self) -> impl Iterator<Item = &File<'a>> {
        std::iter::once(&self.plan).chain(&self.files)
    }

    /// The longest file that is a program, and its language.
    fn program(&self) -> Option<(&File<'a>, &'static str)> {
        let programs = self.files.iter().filter_map(|file| Some((file, file.language()?)));
        programs.max_by_key(|(file, _)| file.text.len())
    }

    pub fn language(&self) -> Option<&'static str> {
        self.program().map(|(_, language)| language)
    }

    /// A title for display. The record stores none, so that the same files have the same name
    /// whoever publishes them.
    pub fn title(&self) -> String {
        match self.program() {
            Some((file, language)) => {
                format!("{language} reproduction: {}", shorten(file.path, 70))
            }
            None => Kind::Reproduction.label().into(),
        }
    }

    /// Creates `folder` and writes the files in it. The record may come from a commons that checks
    /// nothing, so it is refused unless normalising leaves it unchanged.
    pub fn write_into(&self, folder: &Path) -> Result<(), WriteError> {
        match Draft::from(self.record).normalise() {
            Ok(normal) if normal == *self.record => {}
            Ok(_) => return Err(WriteError::Unfit("they are not in normal form".into())),
            Err(error) => return Err(WriteError::Unfit(error.to_string())),
        }
        folder.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::create_dir(folder).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => WriteError::Exists,
            _ => error.into(),
        })?;
        let written = self.all().try_for_each(|file| file.write_into(folder));
        Ok(written.inspect_err(|_| drop(fs::remove_dir_all(folder)))?)
    }
}

impl File<'_> {
    fn language(&self) -> Option<&'static str> {
        let (_, ending) = self.path.rsplit_once('.')?;
        LANGUAGES.iter().find(|(_, endings)| endings.contains(&ending)).map(|(name, _)| *name)
    }

    /// Its bytes on disk.
    pub fn content(&self) -> String {
        if self.text.is_empty() { String::new() } else { format!("{}\n", self.text) }
    }

    fn write_into(&self, folder: &Path) -> io::Result<()> {
        let path = folder.join(self.path);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        // A record stores no file modes, so a file is executable if it starts with `#!`.
        let mode = if self.text.starts_with("#!") { 0o777 } else { 0o666 };
        let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
        file.write_all(self.content().as_bytes())
    }
}
