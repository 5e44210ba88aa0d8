//! A few keys that sign seeded records of every kind, which often bear on one another.

use fastrand::Rng;

use super::takedown_of;
use crate::identity::{Identity, Key};
use crate::log::{Entry, Time};
use crate::record::{Draft, Kind, Name, Record};
use crate::standing::Link;
use crate::wire::{Content, FeedItem, KeyDigest};

/// Profiles take these names, of which the first two look alike.
pub const NAMES: [&str; 3] = ["billing", "bi11ing", "ledger"];
pub const KEY_DIGESTS: [KeyDigest; 2] = [KeyDigest([1; 32]), KeyDigest([2; 32])];

pub struct Authors {
    rng: Rng,
    commons: Key,
    identities: Vec<Identity>,
    /// Signing one again is a co-signature or, if its entry was lost, a retry.
    written: Vec<Record>,
}

impl Authors {
    pub fn new(seed: u64, commons: Key) -> Self {
        let identities = (1..=4).map(|seed| Identity::from_seed([seed; 32])).collect();
        Self { rng: Rng::with_seed(seed), commons, identities, written: Vec::new() }
    }

    pub fn keys(&self) -> Vec<Key> {
        self.identities.iter().map(Identity::key).collect()
    }

    /// Items that may follow `log`: no pair is repeated, and nothing taken down comes back.
    pub fn batch(&mut self, log: &[FeedItem], count: usize) -> Vec<FeedItem> {
        let mut longer = log.to_vec();
        while longer.len() < log.len() + count {
            let Some(record) = self.record(&longer) else { continue };
            let is_logged = |name| longer.iter().any(|item| item.entry.name == name);
            let may_follow = record.subject().is_none_or(is_logged)
                && takedown_of(&longer, record.name()).is_none();
            let item = self.sign(record, longer.len());
            let pair = |item: &FeedItem| (item.entry.name, item.entry.signer);
            if may_follow
                && !changes_an_author(&item, &longer)
                && longer.iter().all(|earlier| pair(earlier) != pair(&item))
            {
                longer.push(item);
            }
        }
        longer.split_off(log.len())
    }

    pub fn sign(&mut self, record: Record, index: usize) -> FeedItem {
        let identity = self.rng.choice(&self.identities).unwrap();
        let entry = Entry {
            index: index as u64,
            kind: record.kind_word().into(),
            name: record.name(),
            signature: identity.sign(record.as_bytes()),
            signer: identity.key(),
            time: Time::from_unix(1_800_000_000 + index as i64),
        };
        let key_digest = KEY_DIGESTS.get(self.rng.usize(..6)).copied();
        FeedItem { entry, content: Content::Record(record.into()), key_digest }
    }

    pub fn postmortem(&mut self) -> Record {
        self.lesson(Kind::Postmortem).normalise().unwrap()
    }

    pub fn takedown(&mut self, subject: Name) -> Record {
        let draft = Draft::new(Kind::Takedown)
            .with("subject", subject.to_string())
            .with("commons", self.commons.to_string())
            .with("reason", self.one_of(["secret", "abuse"]));
        draft.normalise().unwrap()
    }

    /// `None` if the kind that came up has no subject yet.
    fn record(&mut self, log: &[FeedItem]) -> Option<Record> {
        if self.rng.u8(..4) == 0 {
            return self.rng.choice(self.written.iter().rev().take(12)).cloned();
        }
        let kind = *self.rng.choice(Kind::ALL)?;
        let mut draft = match kind {
            Kind::DedupSchema | Kind::Postmortem => self.lesson(kind),
            Kind::Profile => Draft::new(kind)
                .with("name", self.one_of(NAMES))
                .with("summary", self.text())
                .with("parent", self.key())
                .with("custody", self.one_of(["", "", "server"])),
            Kind::Attestation => self
                .statement(kind, log)?
                .with("verdict", self.one_of(["confirmed", "disputed"]))
                .with("body", self.text()),
            Kind::Trial => self
                .statement(kind, log)?
                .with("engine", "SQLite 3")
                .with("verdict", "once")
                .with("body", self.text()),
            Kind::Reproduction => self.statement(kind, log)?.with("plan", self.text()),
            Kind::Retraction => self.statement(kind, log)?,
            Kind::Vouch => Draft::new(kind)
                .with("subject", self.key())
                .with("commons", self.commons.to_string()),
            Kind::Delegation => Draft::new(kind)
                .with("subject", self.key())
                .with("commons", self.commons.to_string())
                .with("until", "2030-01-01T00:00:00Z"),
            Kind::Ban => Draft::new(kind)
                .with("subject", self.key())
                .with("commons", self.commons.to_string())
                .with("reason", "spam"),
            Kind::Revocation => Draft::new(kind).with("subject", self.key()),
            Kind::Takedown => {
                let subject = self.name_in(log, kind.subjects())?;
                Draft::from(&self.takedown(subject))
            }
        };
        for link in Link::ALL.into_iter().filter(|link| kind.field(link.field()).is_some()) {
            let target = self.name_in(log, &[kind]).filter(|_| self.rng.bool());
            draft = draft.with(link.field(), target.map_or(String::new(), |name| name.to_string()));
        }
        self.written.push(draft.normalise().unwrap());
        self.written.last().cloned()
    }

    fn lesson(&mut self, kind: Kind) -> Draft {
        let draft = Draft::new(kind).with("title", "Charged twice").with("body", self.text());
        if kind == Kind::DedupSchema { draft.with("key", "order id") } else { draft }
    }

    fn statement(&mut self, kind: Kind, log: &[FeedItem]) -> Option<Draft> {
        Some(Draft::new(kind).with("subject", self.name_in(log, kind.subjects())?.to_string()))
    }

    fn name_in(&mut self, log: &[FeedItem], kinds: &[Kind]) -> Option<Name> {
        let fits = |item: &&FeedItem| kinds.iter().any(|kind| kind.as_str() == item.entry.kind);
        let fitting: Vec<_> = log.iter().filter(fits).collect();
        self.rng.choice(fitting).map(|item| item.entry.name)
    }

    fn key(&mut self) -> String {
        self.rng.choice(&self.identities).unwrap().key().to_string()
    }

    /// Text that no other record has.
    fn text(&mut self) -> String {
        format!("text-{:016x}", self.rng.u64(..))
    }

    fn one_of<const N: usize>(&mut self, words: [&'static str; N]) -> &'static str {
        self.rng.choice(words).unwrap()
    }
}

/// Whether it makes a delegate of a key that has signed already, or erases a profile that may have
/// made one. A commons admits no entry before a key's profile, nor a takedown that drops its parent.
fn changes_an_author(item: &FeedItem, log: &[FeedItem]) -> bool {
    let delegates_to = |profile: &FeedItem| {
        let parent = profile.content.record().and_then(|record| record.key("parent"));
        let mut delegations = log.iter().filter(|it| it.entry.kind == "delegation");
        delegations.any(|it| {
            let subject = it.content.record().and_then(|record| record.key("subject"));
            (Some(it.entry.signer), subject) == (parent, Some(profile.entry.signer))
        })
    };
    let erased =
        item.content.record().filter(|_| item.entry.kind == "takedown").and_then(|it| it.subject());
    log.iter().any(|earlier| {
        earlier.entry.signer == item.entry.signer && delegates_to(item)
            || Some(earlier.entry.name) == erased && delegates_to(earlier)
    })
}

/// The text that only this item's record has, if it is of a kind that can be erased.
pub fn text_of(item: &FeedItem) -> &str {
    let record = item.content.record().unwrap();
    record.get("body").or(record.get("summary")).or(record.get("plan")).unwrap()
}
