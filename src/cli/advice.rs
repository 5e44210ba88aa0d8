//! Warnings after a publish, such as a link to a record that is not there. They are only advice, so
//! if a request for one fails, it is left out.

use std::cell::LazyCell;
use std::collections::HashMap;

use itertools::Itertools;

use super::output;
use crate::client::{Client, Error, Receipt};
use crate::identity::Key;
use crate::record::{Kind, Name, Record};
use crate::tools::missing_link;
use crate::wire::{Backing, Code, Description};

/// Advice on a record costs a request, so a large import gets none.
const MOST_ADVISED: usize = 20;

/// Prints the advice. `accepted` pairs each receipt with its record's position in `sent`.
pub fn print(sent: &[Sent], accepted: &[(usize, Receipt)], signer: Key, client: &Client) {
    let client = client.clone().with_retries(0);
    let if_few = |replayed| {
        let these = accepted.iter().filter(move |(_, receipt)| receipt.replayed == replayed);
        let most = if these.clone().count() <= MOST_ADVISED { MOST_ADVISED } else { 0 };
        these.take(most).map(|(position, _)| &sent[*position])
    };
    for record in if_few(true) {
        record.warn(on_replay(record.name, signer, &client));
    }
    for lesson in if_few(false).filter(|record| record.is_lesson) {
        lesson.warn(missing_links(lesson.links.iter().copied(), &client));
        // This is checked for new entries too: a delegate's first signature is a new entry even if
        // its author has withdrawn the lesson.
        lesson.warn(on_replay(lesson.name, signer, &client));
        if lesson.supersedes.is_empty() {
            lesson.suggest_superseding(sent, signer, &client);
        } else {
            lesson.warn_of_proposals(signer, &client);
        }
    }
}

/// A warning if the signer has withdrawn this record, since "unchanged" would suggest that it is
/// still current.
pub fn on_replay(name: Name, signer: Key, client: &Client) -> Option<String> {
    let description = client.describe(name).ok()?;
    description.signers.iter().find(|it| it.signer.key == signer)?.standing.on_replay()
}

/// The lessons that stay out of listings because another author signed them first and then withdrew
/// them. A later signature cannot bring such a lesson back. Returns each one's position, and what
/// to do about it.
pub fn unlisted(accepted: &[(usize, Receipt)], client: &Client) -> Vec<(usize, String)> {
    let lessons = accepted.iter().map(|(position, receipt)| (*position, &receipt.entry));
    let lessons = lessons.filter(|(_, entry)| entry.known_kind().is_some_and(Kind::is_lesson));
    let mut unlisted = Vec::new();
    for (signer, lessons) in lessons.into_group_map_by(|(_, entry)| entry.signer) {
        let backings: HashMap<Name, Backing> = if lessons.len() <= MOST_ADVISED {
            let descriptions = lessons.iter().flat_map(|(_, entry)| client.describe(entry.name));
            descriptions.map(|it| (it.name, it.backing)).collect()
        } else {
            let all = client.list_all(&[("signer", &signer.to_string()), ("all", "true")]);
            all.into_iter().flatten().map(|it| (it.brief.name, it.brief.backing)).collect()
        };
        let own = LazyCell::new(|| client.author_of(signer).unwrap_or(signer));
        for (position, entry) in lessons {
            let Some(backing) = backings.get(&entry.name) else { continue };
            unlisted
                .extend(backing.why_unlisted(|author| author == *own).map(|why| (position, why)));
        }
    }
    unlisted.sort();
    unlisted
}

pub fn missing_links(
    links: impl Iterator<Item = (&'static str, Name)>,
    client: &Client,
) -> Vec<String> {
    let is_missing = |name| matches!(client.describe(name), Err(Error::Refused(it)) if it.code() == Some(Code::NotFound));
    let missing = links.take(MOST_ADVISED).filter(|(_, name)| is_missing(*name));
    missing.map(|(field, name)| missing_link(field, name)).collect()
}

/// The parts of a sent record that advice needs.
pub struct Sent {
    label: String,
    name: Name,
    kind: String,
    title: String,
    is_lesson: bool,
    supersedes: Vec<Name>,
    links: Vec<(&'static str, Name)>,
}

impl Sent {
    pub fn of(label: &str, record: &Record) -> Self {
        Self {
            label: label.to_owned(),
            name: record.name(),
            kind: record.kind_word().to_owned(),
            title: record.title().to_owned(),
            is_lesson: record.kind().is_some_and(Kind::is_lesson),
            supersedes: record.list("supersedes").iter().flat_map(|name| name.parse()).collect(),
            links: record.links().collect(),
        }
    }

    pub fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        warnings.into_iter().for_each(|it| output::notice(format_args!("{}: {it}", self.label)));
    }

    fn warn_of_proposals(&self, signer: Key, client: &Client) {
        let author = client.author_of(signer).unwrap_or(signer);
        for earlier in &self.supersedes {
            if let Ok(Description { signers, backing, next: None, .. }) = client.describe(*earlier)
                && !backing.is_in_charge(author)
                && signers.iter().all(|it| it.signer.delegate_of.unwrap_or(it.signer.key) != author)
            {
                output::notice(format_args!(
                    "{}: you have not signed {}, so it stays current, and this is only a proposed \
                     revision of it",
                    self.label,
                    earlier.short()
                ));
            }
        }
    }

    fn suggest_superseding(&self, together: &[Self], signer: Key, client: &Client) {
        let author = client.author_of(signer).unwrap_or(signer);
        let fleet = author.to_string();
        let alike = client.list([("q", &*self.title), ("kind", &self.kind), ("fleet", &fleet)]);
        let earlier =
            alike.into_iter().flat_map(|page| page.results).map(|found| found.brief).filter(|it| {
                let is_ours = it.backing.author().key == author || it.signers > 1;
                is_ours
                    && it.title == self.title
                    && together.iter().all(|sent| sent.name != it.name)
            });
        let earlier: Vec<Name> = earlier.map(|brief| brief.name).collect();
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
