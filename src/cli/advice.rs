//! What a receipt leaves unsaid. It is only advice, so a request that fails is passed over.

use itertools::Itertools;
use serde::Deserialize;

use super::output;
use crate::client::{Client, Receipt};
use crate::commons::Standing;
use crate::identity::Key;
use crate::record::{Kind, Name, Record};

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

/// The first page of a record's signers.
#[derive(Deserialize)]
struct Signers {
    signers: Vec<Signer>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Signer {
    key: Key,
    standing: Standing,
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
        let Ok(Signers { signers, .. }) = client.describe(self.name) else { return };
        if signers
            .iter()
            .any(|it| it.key == signer && matches!(it.standing, Standing::Retracted { .. }))
        {
            output::notice(format_args!(
                "{}: you have retracted this, and it stays retracted. To stand by it again, \
                 publish an edited version",
                self.label
            ));
        }
    }

    fn mention_proposals(&self, signer: Key, client: &Client) {
        for earlier in &self.supersedes {
            if let Ok(Signers { signers, next: None }) = client.describe(*earlier)
                && signers.iter().all(|it| it.key != signer)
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
        let signer = signer.to_string();
        let alike = client.search([("q", &*self.title), ("kind", &self.kind), ("signer", &signer)]);
        let earlier = alike.into_iter().flat_map(|page| page.results).filter(|found| {
            found.title == self.title && together.iter().all(|sent| sent.name != found.name)
        });
        let earlier: Vec<Name> = earlier.map(|found| found.name).collect();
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
