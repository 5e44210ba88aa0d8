//! Fetches a commons' events, and checks their hashes, signatures and proofs.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;

use super::http::if_served;
use super::site::Prover;
use super::{Client, Error};
use crate::record::{Kind, Name, Record};
use crate::wire::{Event, Events, Occasion};

/// An event whose entry is proved to be in the log, and whose signed record agrees with it. Whether
/// it counts, and its signer's name and standing, are not verified.
pub struct CheckedEvent {
    pub event: Event,
    /// What the entry signs: the lesson, an attestation or a trial.
    pub record: Record,
    pub lesson: Record,
}

impl Client {
    /// The events in the first part of this range of entries. Unless the range is empty, the reply
    /// covers at least one entry. `interest` has the other parameters of `GET /api/events`.
    pub(crate) fn events(
        &self,
        entries: Range<u64>,
        interest: &[(&str, String)],
    ) -> Result<Events, Error> {
        let Range { start, end } = entries;
        let interest = super::search::query(interest.iter().map(|(name, value)| (*name, &**value)));
        let path = format!("api/events?from={start}&to={end}&{interest}");
        let page: Events = if_served(self.http.get_json(&path))?.ok_or_else(|| {
            let why = "it serves no events, so it is a static copy or an earlier release";
            Error::unverified(self.server(), why)
        })?;
        let indexes = || page.events.iter().map(|event| event.entry.index);
        let is_in_order = (start..=end).contains(&page.next)
            && indexes().all(|index| (start..page.next).contains(&index))
            && indexes().tuple_windows().all(|(earlier, later)| earlier < later);
        if !is_in_order {
            return Err(Error::unverified(self.server(), "its events are out of order"));
        }
        if page.next == start && start < end {
            return Err(self.http.unreachable("it is behind its own checkpoint", None));
        }
        Ok(page)
    }

    pub(crate) fn check_event(&self, event: Event, prover: &Prover) -> Result<CheckedEvent, Error> {
        let entry = &event.entry;
        prover.include(entry)?;
        let record = self.record_of_event(entry.name)?;
        entry.verify(&record).map_err(|why| Error::entry(entry.index, why))?;
        if !agrees_with_record(&event, &record) {
            let why =
                format!("the commons calls it {}, and its record does not", event.on.as_str());
            return Err(Error::entry(entry.index, why));
        }
        let lesson = match event.lesson.name {
            name if name == entry.name => record.clone(),
            name => self.record_of_event(name)?,
        };
        Ok(CheckedEvent { event, record, lesson })
    }

    /// Returns when the log may have grown past this size, or the time has passed.
    pub(crate) fn await_entry(&self, size: u64, timeout: Duration) -> Result<(), Error> {
        let seconds = timeout.as_secs();
        self.http.get(&format!("api/entries?from={size}&limit=1&wait={seconds}")).map(drop)
    }

    /// The file in which a watch saves its place. `described` is the watch's filters and address.
    pub(crate) fn watch_file(&self, described: &str) -> PathBuf {
        let name = Name::of(described.as_bytes()).short();
        self.folder().join("watches").join(format!("{name}.json"))
    }

    fn record_of_event(&self, name: Name) -> Result<Record, Error> {
        // The record may have just been taken down. The error is temporary, since the next page of
        // events will leave it out.
        let gone = || self.http.unreachable(format_args!("it withholds {name}"), None);
        self.record(name)?.ok_or_else(gone)
    }
}

fn agrees_with_record(event: &Event, record: &Record) -> bool {
    let Event { on, entry, signer, author, lesson, revises, .. } = event;
    let is_the_lesson = record.kind().is_some_and(Kind::is_lesson) && lesson.name == entry.name;
    let verdict_of = |kind| {
        let is_about_it = record.kind() == Some(kind) && record.subject() == Some(lesson.name);
        record.get("verdict").filter(|_| is_about_it)
    };
    let says_so = match on {
        Occasion::New | Occasion::Revised => is_the_lesson,
        Occasion::Disputed => verdict_of(Kind::Attestation) == Some("disputed"),
        Occasion::FailedTrial => {
            matches!(verdict_of(Kind::Trial), Some("duplicated" | "lost" | "stuck"))
        }
    };
    says_so
        && revises.is_empty() != (*on == Occasion::Revised)
        && revises.iter().all(|earlier| record.names("supersedes").contains(earlier))
        && signer.key == entry.signer
        && author.key == signer.delegate_of.unwrap_or(signer.key)
}
