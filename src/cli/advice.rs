//! What a receipt leaves unsaid. It is only advice, so a request that fails is passed over.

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

/// `accepted` gives each receipt with its record's place in `sent`.
pub fn give(sent: &[Sent], accepted: &[(usize, Receipt)], signer: Key, client: &Client) {
    let client = client.clone().with_retries(0);
    let few = |replayed| {
        let these = accepted.iter().filter(move |(_, receipt)| receipt.replayed == replayed);
        let most = if these.clone().count() <= MOST_ADVISED { MOST_ADVISED } else { 0 };
        these.take(most).map(|(place, _)| &sent[*place])
    };
    for record in few(true) {
        record.mention(on_replay(record.name, signer, &client));
    }
    for lesson in few(false).filter(|record| record.is_lesson) {
        lesson.mention(missing_links(lesson.links.iter().copied(), &client));
        // A new delegate's signature is no replay, even where its author has withdrawn the lesson.
        lesson.mention(on_replay(lesson.name, signer, &client));
        if lesson.supersedes.is_empty() {
            lesson.suggest_superseding(sent, signer, &client);
        } else {
            lesson.mention_proposals(signer, &client);
        }
    }
}

/// What "unchanged" hides, if the signer has since withdrawn the record.
pub fn on_replay(name: Name, signer: Key, client: &Client) -> Option<String> {
    let said = client.describe(name).ok()?;
    said.signers.iter().find(|it| it.signer.key == signer)?.standing.on_replay()
}

/// The lessons that are not listed because another author signed them first and then withdrew them,
/// each by its place and with what to do. A later signature cannot revive such a lesson.
pub fn unlisted(accepted: &[(usize, Receipt)], client: &Client) -> Vec<(usize, String)> {
    let lessons = accepted.iter().map(|(place, receipt)| (*place, &receipt.entry));
    let lessons = lessons.filter(|(_, entry)| entry.known_kind().is_some_and(Kind::is_lesson));
    let mut unlisted = Vec::new();
    for (signer, lessons) in lessons.into_group_map_by(|(_, entry)| entry.signer) {
        let backings: HashMap<Name, Backing> = if lessons.len() <= MOST_ADVISED {
            let said = lessons.iter().flat_map(|(_, entry)| client.describe(entry.name));
            said.map(|said| (said.name, said.backing)).collect()
        } else {
            let all = client.list_all(&[("signer", &signer.to_string()), ("all", "true")]);
            all.into_iter().flatten().map(|it| (it.brief.name, it.brief.backing)).collect()
        };
        let own = LazyCell::new(|| client.author_of(signer).unwrap_or(signer));
        for (place, entry) in lessons {
            let Some(backing) = backings.get(&entry.name) else { continue };
            unlisted.extend(backing.why_unlisted(|author| author == *own).map(|why| (place, why)));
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

/// Enough of a record to advise on it.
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

    pub fn mention(&self, warnings: impl IntoIterator<Item = String>) {
        warnings.into_iter().for_each(|it| output::notice(format_args!("{}: {it}", self.label)));
    }

    fn mention_proposals(&self, signer: Key, client: &Client) {
        let author = client.author_of(signer).unwrap_or(signer);
        for earlier in &self.supersedes {
            if let Ok(Description { signers, next: None, .. }) = client.describe(*earlier)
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
