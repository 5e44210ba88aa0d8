//! Keys that say things at random. Only what the commons would admit gets into the log.

use fastrand::Rng;

use crate::commons::writing::admission::Candidate;
use crate::commons::{Address, Commons, Settings};
use crate::identity::{Identity, Key};
use crate::log::{Entry, Time};
use crate::record::{Draft, Kind, Name, Record};
use crate::wire::{Content, Envelope, FeedItem};

const START: i64 = 1_700_000_000;
/// The first two moderate, and the third is trusted.
const KEYS: usize = 10;
const TEAMS: std::ops::Range<usize> = 2..5;
const LESSONS: &[Kind] = &[Kind::DedupSchema, Kind::Postmortem];

pub struct History {
    rng: Rng,
    identities: Vec<Identity>,
    /// Each record, with who signed it.
    log: Vec<(usize, Record)>,
    /// Whose lessons a revocation has tried to hand to whom.
    handovers: Vec<(usize, usize)>,
}

impl History {
    pub fn new(seed: u64) -> Self {
        let identities = (1..=KEYS as u8).map(|seed| Identity::from_seed([seed; 32])).collect();
        Self { rng: Rng::with_seed(seed), identities, log: Vec::new(), handovers: Vec::new() }
    }

    pub fn keys(&self) -> Vec<Key> {
        self.identities.iter().map(Identity::key).collect()
    }

    pub fn settings(&self) -> Settings {
        let keys = self.keys();
        let (moderators, trust) = (Some(keys[..2].to_vec()), Some(vec![keys[2]]));
        Settings { moderators, trust, ..Settings::default() }
    }

    pub fn grow(&mut self, commons: &Commons, size: usize) {
        if self.log.is_empty() {
            (0..KEYS).for_each(|who| self.declare(commons, who));
        }
        while self.log.len() < size {
            if let Some((who, record)) = self.next(commons) {
                self.offer(commons, who, record);
            }
        }
    }

    pub fn publish_lessons(&mut self, commons: &Commons, who: usize, count: usize) {
        for _ in 0..count {
            let lesson = self.lesson().normalise().unwrap();
            self.offer(commons, who, lesson);
        }
    }

    /// Each team has the key before it as its parent. Later keys have a team, and half are delegates.
    fn declare(&mut self, commons: &Commons, who: usize) {
        let mut profile = Draft::new(Kind::Profile).with("name", format!("agent {who}"));
        if TEAMS.contains(&who) {
            profile = profile.with("parent", self.did(who - 1));
        } else if who >= TEAMS.end {
            let parent = self.rng.usize(TEAMS);
            profile = profile.with("parent", self.did(parent));
            let grant = match self.rng.bool() {
                true => {
                    self.power(commons, Kind::Delegation, who).with("until", time(80).to_string())
                }
                false => self.power(commons, Kind::Vouch, who),
            };
            self.offer(commons, parent, grant.normalise().unwrap());
        }
        self.offer(commons, who, profile.normalise().unwrap());
    }

    fn next(&mut self, commons: &Commons) -> Option<(usize, Record)> {
        let (mut who, other) = (self.rng.usize(2..KEYS), self.rng.usize(2..KEYS));
        let draft = match self.rng.u8(..45) {
            0..4 => self.lesson(),
            4..10 => {
                let (signer, earlier) = self.pick(LESSONS)?;
                who = if self.rng.u8(..4) == 0 { who } else { self.or_heir(signer) };
                self.lesson().with("supersedes", earlier.to_string())
            }
            10..18 => Draft::new(Kind::Attestation)
                .with("subject", self.pick(LESSONS)?.1.to_string())
                .with("verdict", *self.rng.choice(&["confirmed", "disputed"])?),
            18..23 => Draft::new(Kind::Trial)
                .with("subject", self.pick(&[Kind::DedupSchema])?.1.to_string())
                .with("engine", "SQLite 3")
                .with("body", "A report.")
                .with("verdict", *self.rng.choice(&["once", "once", "lost", "duplicated"])?),
            23..26 => Draft::from(&self.rng.choice(&self.log[KEYS..])?.1),
            26..30 => {
                let subject;
                (who, subject) = self.pick(Kind::Retraction.subjects())?;
                who = self.or_heir(who);
                Draft::new(Kind::Retraction).with("subject", subject.to_string())
            }
            30..32 => {
                who = self.rng.usize(TEAMS);
                self.power(commons, Kind::Vouch, other)
            }
            32..35 if self.log.len() > 40 => {
                // It is admitted only from the key itself or its parent.
                who = if self.rng.u8(..4) == 0 { other } else { self.rng.usize(1..TEAMS.end) };
                let since = time(self.rng.usize(KEYS..self.log.len())).to_string();
                let heir = self.rng.bool().then(|| self.own_key_of(who));
                self.handovers.extend(heir.map(|heir| (other, heir)));
                Draft::new(Kind::Revocation)
                    .with("successor", heir.map(|heir| self.did(heir)).unwrap_or_default())
                    .with("subject", self.did(other))
                    .with("reason", *self.rng.choice(&["compromised", "compromised", "retired"])?)
                    .with("since", if self.rng.u8(..4) == 0 { "" } else { &since })
            }
            35 if self.log.len() > 30 => {
                who = self.rng.usize(..2);
                self.power(commons, Kind::Ban, other).with("reason", "spam")
            }
            36 => {
                who = self.rng.usize(..2);
                Draft::new(Kind::Retraction).with("subject", self.pick(&[Kind::Ban])?.1.to_string())
            }
            37..39 => {
                let order = Draft::new(Kind::Takedown)
                    .with("subject", self.pick(Kind::Takedown.subjects())?.1.to_string())
                    .with("commons", commons.log_key().key().to_string())
                    .with("reason", "abuse");
                let bring_back = self.rng.u8(..4) == 0;
                return Some((
                    0,
                    commons.complete_takedown(order.normalise().ok()?, bring_back).ok()?,
                ));
            }
            39..41 if self.log.len() > 40 => {
                let (owner, _) = self.pick(LESSONS)?;
                let profile = self.log.iter().find(|(signer, _)| *signer == owner)?;
                who = self.keys().iter().position(|key| Some(*key) == profile.1.key("parent"))?;
                let other = self.own_key_of(who);
                self.handovers.push((owner, other));
                let since = time(self.rng.usize(30..self.log.len())).to_string();
                let (reason, since) =
                    if self.rng.bool() { ("compromised", &*since) } else { ("retired", "") };
                Draft::new(Kind::Revocation)
                    .with("subject", self.did(owner))
                    .with("reason", reason)
                    .with("since", since)
                    .with("successor", self.did(other))
            }
            41..45 => {
                let owner;
                (owner, who) = *self.rng.choice(&self.handovers)?;
                let lessons = self
                    .log
                    .iter()
                    .filter(|it| it.0 == owner && LESSONS.contains(&it.1.kind().unwrap()));
                let lesson = self.rng.choice(lessons.collect::<Vec<_>>())?.1.name().to_string();
                match self.rng.u8(..3) {
                    0 => Draft::new(Kind::Retraction).with("subject", lesson),
                    _ => self.lesson().with("supersedes", lesson),
                }
            }
            _ => return None,
        };
        let (record, key) = (draft.normalise().ok()?, self.identities[who].key());
        // As the commands do, or as a program that posts just what it means.
        Some((who, if self.rng.bool() { commons.restate(record, key).unwrap() } else { record }))
    }

    fn offer(&mut self, commons: &Commons, who: usize, record: Record) {
        let (view, now) = (commons.store.view().unwrap(), time(self.log.len()));
        let envelope = Envelope::sign(record.clone(), &self.identities[who]);
        let entry = Entry {
            index: self.log.len() as u64,
            kind: record.kind_word().into(),
            name: record.name(),
            signature: envelope.signature,
            signer: envelope.signer,
            time: now,
        };
        let candidate = Candidate {
            envelope,
            from: Address::OWN,
            credentials: Vec::new(),
            text: None,
            paid: true,
        };
        let policy = commons.settings.in_force(&commons.store);
        if commons.settings.precedent(&view, &candidate.envelope, now).unwrap().is_none()
            && policy.admit(&view, commons.log_key().key(), &candidate, now).is_ok()
        {
            let content = Content::Record(record.clone().into());
            commons.copy(vec![FeedItem { entry, content, key_digest: None }]).unwrap();
            self.log.push((who, record));
        }
    }

    /// A key that a parent may name as a successor: itself, or one of its children.
    fn own_key_of(&mut self, parent: usize) -> usize {
        let key = Some(self.keys()[parent]);
        let children = self.log.iter().filter(|(_, record)| record.key("parent") == key);
        let own: Vec<usize> = children.map(|(child, _)| *child).chain([parent]).collect();
        own[self.rng.usize(..own.len())]
    }

    fn or_heir(&mut self, who: usize) -> usize {
        let heirs = self.handovers.iter().filter(|it| it.0 == who).map(|it| it.1);
        self.rng.choice(heirs.collect::<Vec<_>>()).unwrap_or(who)
    }

    fn lesson(&mut self) -> Draft {
        let draft = match self.rng.u8(..4) > 0 {
            true => Draft::new(Kind::DedupSchema)
                .with("key", *self.rng.choice(&["order id", "order id", "event id"]).unwrap())
                .with(
                    "sql_handler",
                    *self
                        .rng
                        .choice(&["", "SELECT 1", "SELECT 1", "SELECT 1", "SELECT 2"])
                        .unwrap(),
                ),
            false => Draft::new(Kind::Postmortem),
        };
        draft.with("title", format!("Lesson {}", self.log.len())).with("body", "It ran twice.")
    }

    fn power(&self, commons: &Commons, kind: Kind, subject: usize) -> Draft {
        let here = commons.log_key().key().to_string();
        Draft::new(kind).with("subject", self.did(subject)).with("commons", here)
    }

    /// Early records come up more often, so that statements pile up on them.
    fn pick(&mut self, kinds: &[Kind]) -> Option<(usize, Name)> {
        let fits = |(_, record): &&(usize, Record)| kinds.contains(&record.kind().unwrap());
        let fitting: Vec<_> = self.log.iter().filter(fits).collect();
        let among = self.rng.usize(..=fitting.len() + 4).min(fitting.len());
        self.rng.choice(&fitting[..among]).map(|(who, record)| (*who, record.name()))
    }

    fn did(&self, who: usize) -> String {
        self.identities[who].key().to_string()
    }
}

/// Entries come a minute apart.
fn time(index: usize) -> Time {
    Time::from_unix(START + 60 * index as i64)
}
