//! An event in the forms that are delivered: a line for a terminal, and JSON with a `text` for a
//! chat.

use itertools::Itertools;
use serde::Serialize;

use super::quote::{escaped, for_slack, for_terminal};
use crate::client::events::CheckedEvent;
use crate::identity::Key;
use crate::log::{Entry, LogKey, Time};
use crate::record::Name;
use crate::record::visible::shorten;
use crate::wire::{Event, Occasion};

const NOTE_LENGTH: usize = 300;

/// The payload that Standard Webhooks recommends, with an `id` and a `text` beside it.
#[derive(Serialize)]
pub struct Alert {
    pub id: String,
    #[serde(rename = "type")]
    kind: String,
    timestamp: Time,
    pub(super) text: String,
    data: Details,
}

#[derive(Serialize)]
struct Details {
    on: Occasion,
    /// The page of what the entry signs.
    url: String,
    entry: Entry,
    author: Author,
    trusted: bool,
    lesson: Lesson,
    revises: Vec<Name>,
    verdict: Option<String>,
    /// The start of what a disputer wrote.
    note: Option<String>,
}

#[derive(Serialize)]
struct Author {
    key: Key,
    name: Option<String>,
    cautions: Vec<String>,
}

#[derive(Serialize)]
struct Lesson {
    name: Name,
    kind: String,
    title: String,
    url: String,
    cautions: Vec<String>,
}

impl Alert {
    pub fn new(checked: &CheckedEvent, log: &LogKey, server: &str) -> Self {
        let CheckedEvent { event, record, lesson } = checked;
        let note = record.get("body").filter(|_| event.on == Occasion::Disputed);
        let data = Details {
            on: event.on,
            url: format!("{server}/r/{}", record.name()),
            entry: event.entry.clone(),
            author: Author::of(event),
            trusted: event.trusted,
            lesson: Lesson {
                name: lesson.name(),
                kind: lesson.kind_word().to_owned(),
                title: lesson.shown_title().into_owned(),
                url: format!("{server}/r/{}", lesson.name()),
                cautions: event.lesson.backing.cautions(),
            },
            revises: event.revises.clone(),
            verdict: record.get("verdict").map(str::to_owned),
            note: note.map(|note| shorten(note, NOTE_LENGTH).into_owned()),
        };
        Self {
            id: id(log, &event.entry),
            kind: format!("lesson.{}", event.on.as_str().replace('-', "_")),
            timestamp: event.entry.time,
            text: format!("{}\n{}", data.sentence(for_slack), escaped(&data.lesson.url)),
            data,
        }
    }

    /// What happened. Whatever is not this program's own wording goes through `quote`.
    pub(super) fn sentence(&self, quote: impl Fn(&str) -> String) -> String {
        self.data.sentence(quote)
    }

    pub(super) fn lesson_url(&self) -> &str {
        &self.data.lesson.url
    }

    pub fn line(&self) -> String {
        let Details { on, lesson, .. } = &self.data;
        format!("{} {} {} {}", self.timestamp, on.as_str(), lesson.url, self.sentence(for_terminal))
    }
}

impl Details {
    fn sentence(&self, quote: impl Fn(&str) -> String) -> String {
        let Self { author, lesson, .. } = self;
        let (title, kind) = (quote(&lesson.title), lesson.kind.replace('-', " "));
        let name = author.name.as_deref().map_or("A key with no name".into(), &quote);
        let marks = author.cautions.iter().map(|mark| format!(", {mark}")).join("");
        let trust = if self.trusted { "" } else { ", not trusted here" };
        let who = format!("{name} ({}{trust}{marks})", author.key.fingerprint());
        let mut sentence = match (self.on, &self.verdict, &self.note) {
            (Occasion::New, ..) => format!("{who} published the {kind} {title}."),
            (Occasion::Revised, ..) => format!("{who} revised the {kind} {title}."),
            (Occasion::Disputed, _, None) => format!("{who} disputed {title}."),
            (Occasion::Disputed, _, Some(note)) => {
                format!("{who} disputed {title}: {}.", quote(note))
            }
            (Occasion::FailedTrial, verdict, _) => {
                format!("{who} says that {title} failed a trial: {}.", verdict.iter().join(""))
            }
        };
        if !lesson.cautions.is_empty() {
            sentence += &format!(" Its standing now: {}.", quote(&lesson.cautions.join("; ")));
        }
        sentence
    }
}

impl Author {
    fn of(Event { signer, author, .. }: &Event) -> Self {
        let cautions = author.cautions().chain(signer.cautions()).unique().map(str::to_owned);
        Self { key: author.key, name: author.name.clone(), cautions: cautions.collect() }
    }
}

/// An event's id, which is the same for every watch of any copy of the log. It covers the entry as
/// well as its index, because an index is used again after an old backup is restored.
fn id(log: &LogKey, entry: &Entry) -> String {
    let hash = blake3::hash(format!("{log}\n{}", entry.to_json()).as_bytes());
    format!("cairn_{}_{}", entry.index, &hash.to_hex()[..32])
}
