//! What a receipt leaves unsaid. It is only advice, so a request that fails is passed over.

use itertools::Itertools;

use super::output;
use crate::client::{Client, Receipt};
use crate::identity::Key;
use crate::record::{Kind, Name, Record};
use crate::wire::{Description, Standing};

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
    few(true).for_each(|record| record.mention_retraction(signer, &client));
    for lesson in few(false).filter(|record| record.is_lesson) {
        if lesson.supersedes.is_empty() {
            lesson.suggest_superseding(sent, signer, &client);
        } else {
            lesson.mention_proposals(signer, &client);
        }
    }
}

/// Enough of a record to advise on it.
pub struct Sent {
    label: String,
    name: Name,
    kind: String,
    title: String,
    is_lesson: bool,
    supersedes: Vec<Name>,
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
        }
    }

    fn mention_retraction(&self, signer: Key, client: &Client) {
        let Ok(Description { signers, .. }) = client.describe(self.name) else { return };
        if signers
            .iter()
            .any(|it| it.signer.key == signer && matches!(it.standing, Standing::Retracted { .. }))
        {
            output::notice(format_args!(
                "{}: you have retracted this, and it stays retracted. To stand by it again, \
                 publish an edited version",
                self.label
            ));
        }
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
