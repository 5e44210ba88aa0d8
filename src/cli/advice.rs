//! What a receipt leaves unsaid. It is only advice, so a request that fails is passed over.

use itertools::Itertools;

use super::output;
use crate::client::{Client, Error, Receipt};
use crate::identity::Key;
use crate::record::{Kind, Name, Record};
use crate::tools::missing_link;
use crate::wire::{Code, Description};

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
        lesson.mention(withdrawn_by_another(lesson.name, &client));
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

/// For a new signature, which cannot revive what its first author has withdrawn.
pub fn withdrawn_by_another(lesson: Name, client: &Client) -> Option<String> {
    let backing = client.describe(lesson).ok()?.backing;
    let (state, author) = (backing.standing.caution()?, backing.author().key);
    Some(format!(
        "{author} signed this first, and it is {state}, so it is not listed. To publish one that \
         is yours alone, change any word"
    ))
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
        let author = author_of(signer, self.name, client);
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
        let author = author_of(signer, self.name, client);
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

/// For whom the key signs, as a record that it has just signed shows.
fn author_of(signer: Key, signed: Name, client: &Client) -> Key {
    let signers = client.describe(signed).into_iter().flat_map(|said| said.signers);
    signers
        .filter(|it| it.signer.key == signer)
        .find_map(|it| it.signer.delegate_of)
        .unwrap_or(signer)
}
