//! The rules of docs/standing.md, each answered by reading the whole log. It shares no code with
//! [`crate::standing`], and assumes that moderators are never revoked or banned.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;

use crate::identity::Key;
use crate::log::Time;
use crate::record::{Name, Record};
use crate::wire::FeedItem;

#[derive(Debug, PartialEq)]
pub struct Fate {
    pub author: Key,
    pub is_void: bool,
    pub state: &'static str,
    pub is_trusted: bool,
    pub authors: usize,
    /// By all, and by the trusted.
    pub confirmed: [u64; 2],
    pub disputed: [u64; 2],
    pub disputed_earlier: u64,
    pub verdicts: Vec<(String, bool)>,
    pub current: BTreeSet<Name>,
}

struct Line<'a> {
    index: u64,
    time: Time,
    signer: Key,
    name: Name,
    kind: &'a str,
    record: Option<&'a Record>,
    /// The text of its `subject`, which is a name or a key.
    subject: &'a str,
}

impl Line<'_> {
    fn get(&self, field: &str) -> Option<&str> {
        self.record?.get(field)
    }

    /// The histories vary only these two. A trial of SQL does not read the key's description.
    fn what_is_tried(&self) -> Result<&str, Option<&str>> {
        self.get("sql_handler").ok_or(self.get("key"))
    }

    fn is_lesson(&self) -> bool {
        ["dedup-schema", "postmortem"].contains(&self.kind)
    }
}

pub struct Naive<'a> {
    log: Vec<Line<'a>>,
    trust: &'a [Key],
}

impl<'a> Naive<'a> {
    pub fn new(log: &'a [FeedItem], trust: &'a [Key]) -> Self {
        let line = |FeedItem { entry, content, .. }: &'a FeedItem| {
            let record = content.record().map(|record| &**record);
            let subject = record.and_then(|record| record.get("subject")).unwrap_or_default();
            let (index, time, signer, name) = (entry.index, entry.time, entry.signer, entry.name);
            Line { index, time, signer, name, kind: &entry.kind, record, subject }
        };
        Self { log: log.iter().map(line).collect(), trust }
    }

    fn about(&self, kind: &str, subject: impl ToString) -> Vec<&Line<'a>> {
        let subject = subject.to_string();
        self.log.iter().filter(|line| line.kind == kind && line.subject == subject).collect()
    }

    fn entries(&self, name: Name) -> impl Iterator<Item = &Line<'a>> {
        self.log.iter().filter(move |line| line.name == name)
    }

    pub fn readable(&self) -> Vec<Name> {
        let is_erased = |name: &str| {
            self.log.iter().any(|it| it.record.is_none() && it.name.to_string() == name)
        };
        let shown =
            |it: &&Line| it.record.is_some() && !(it.kind == "trial" && is_erased(it.subject));
        self.log.iter().filter(shown).map(|it| it.name).unique().collect()
    }

    // Keys.

    pub fn author(&self, key: Key) -> Key {
        let profile = self.log.iter().find(|it| it.kind == "profile" && it.signer == key).unwrap();
        let kept = || self.about("takedown", profile.name).into_iter().filter_map(|it| it.record);
        let parent = match profile.record {
            Some(record) => record.key("parent"),
            None => kept().find_map(|takedown| takedown.key("parent")),
        };
        let is_delegated = |parent: &Key| {
            let delegations = self.about("delegation", key);
            delegations.iter().any(|it| it.signer == *parent && it.index < profile.index)
        };
        parent.filter(is_delegated).unwrap_or(key)
    }

    fn parents_revocations(&self, key: Key) -> Vec<&Line<'a>> {
        let is_a_thiefs =
            |it: &Line| self.stolen_since(it.signer).is_some_and(|since| since <= it.time);
        let all = self.about("revocation", key).into_iter();
        all.filter(|it| it.signer != key && !is_a_thiefs(it)).collect()
    }

    fn parents_revocation(&self, key: Key) -> Option<&Line<'a>> {
        self.parents_revocations(key).pop()
    }

    /// Whether a lesson is this line's author's, and has been handed on to `heir`.
    fn is_handed_to(&self, line: &Line, heir: Key) -> bool {
        let next = |key: &Key| {
            self.parents_revocations(*key).iter().rev().find_map(|it| it.record?.key("successor"))
        };
        let author = self.voice(line);
        line.is_lesson()
            && heir != author
            && std::iter::successors(next(&author), next).take(8).contains(&heir)
            && self.holder(line.name).is_some_and(|holder| self.voice(holder) == author)
    }

    pub fn stolen_since(&self, key: Key) -> Option<Time> {
        let latest = self.parents_revocation(key)?;
        let since = latest.record?.unix_time("since").map(Time::from_unix);
        since.filter(|_| latest.get("reason") == Some("compromised"))
    }

    fn is_compromised(&self, key: Key) -> bool {
        let own = self.about("revocation", key).into_iter().filter(|it| it.signer == key);
        own.chain(self.parents_revocation(key)).any(|it| it.get("reason") == Some("compromised"))
    }

    fn is_lifted(&self, ban: &Line) -> bool {
        self.about("retraction", ban.name).iter().any(|it| it.index > ban.index)
    }

    fn is_banned(&self, key: Key) -> bool {
        let bans = self.about("ban", key);
        let is_replaced =
            |ban: &Line| bans.iter().any(|it| it.index > ban.index && self.replaces(it, ban.name));
        bans.iter().any(|ban| !self.is_lifted(ban) && !is_replaced(ban))
    }

    pub fn is_barred(&self, key: Key) -> bool {
        self.is_banned(key) || self.is_banned(self.author(key))
    }

    // Entries.

    fn is_tainted(&self, line: &Line) -> bool {
        let was_stolen = |key| self.stolen_since(key).is_some_and(|since| since <= line.time);
        self.is_barred(line.signer)
            || was_stolen(line.signer)
            || was_stolen(self.author(line.signer))
    }

    fn is_void(&self, line: &Line) -> bool {
        !["revocation", "takedown"].contains(&line.kind) && self.is_tainted(line)
    }

    fn voice(&self, line: &Line) -> Key {
        let by_signer = ["profile", "revocation"].contains(&line.kind);
        if by_signer { line.signer } else { self.author(line.signer) }
    }

    /// It is the first of its voice for its name that is not void.
    fn counts(&self, line: &Line) -> bool {
        let first = self.signature(line.name, self.voice(line));
        first.is_some_and(|first| first.index == line.index)
    }

    fn signature(&self, name: Name, voice: Key) -> Option<&Line<'a>> {
        self.entries(name).find(|it| self.voice(it) == voice && !self.is_void(it))
    }

    fn replaces(&self, later: &Line, earlier: Name) -> bool {
        match later.record {
            Some(record) => record.names("supersedes").contains(&earlier),
            None => (self.about("takedown", later.name).iter())
                .any(|it| it.record.unwrap().names("superseded").contains(&earlier)),
        }
    }

    fn state(&self, line: &Line) -> &'static str {
        let voice = self.voice(line);
        let is_own = |other: &Line| {
            let by = self.voice(other);
            (by == voice || self.is_handed_to(line, by)) && self.counts(other)
        };
        let is_retracted = match line.kind {
            "ban" => self.is_lifted(line),
            _ => self.about("retraction", line.name).into_iter().any(is_own),
        };
        let signed = self.signature(line.name, voice).map_or(0, |first| first.index);
        let supersedes = |later: &Line| {
            self.replaces(later, line.name)
                && is_own(later)
                && (line.is_lesson() || later.index > signed)
        };
        match (is_retracted, self.log.iter().any(supersedes)) {
            (true, _) => "retracted",
            (_, true) => "superseded",
            _ => "current",
        }
    }

    fn stands(&self, line: &Line) -> bool {
        !self.is_void(line) && self.state(line) == "current"
    }

    fn holder(&self, name: Name) -> Option<&Line<'a>> {
        let sound = self.entries(name).filter(|it| self.counts(it)).collect_vec();
        let standing = sound.iter().find(|it| !it.is_lesson() && self.stands(it));
        standing.or(sound.first()).copied()
    }

    // Fleets and trust.

    fn is_in_fleet(&self, root: Key, author: Key, index: u64) -> bool {
        let is_open = || self.about("revocation", root).iter().all(|it| index < it.index);
        let vouches = self.about("vouch", author).into_iter();
        let mut vouches = vouches.filter(|it| it.signer == root && self.counts(it));
        root == author || vouches.next_back().is_some_and(|it| self.stands(it)) && is_open()
    }

    fn is_trusted_at(&self, signer: Key, index: u64) -> bool {
        let author = self.author(signer);
        let can_lend = |root| !self.is_compromised(root) || self.stolen_since(root).is_some();
        !self.is_compromised(signer)
            && !self.is_compromised(author)
            && self
                .trust
                .iter()
                .any(|&root| can_lend(root) && self.is_in_fleet(root, author, index))
    }

    fn is_trusted(&self, line: &Line) -> bool {
        !self.is_tainted(line) && self.is_trusted_at(line.signer, line.index)
    }

    /// For a verdict. A bad one is trusted even if its key is compromised.
    fn has_weight(&self, line: &Line) -> bool {
        let is_ours = |root: &Key| self.is_in_fleet(*root, self.author(line.signer), line.index);
        let is_good = matches!(line.get("verdict"), Some("once" | "confirmed"));
        if is_good { self.is_trusted(line) } else { self.trust.iter().any(is_ours) }
    }

    pub fn trusts_key(&self, key: Key) -> bool {
        !self.is_barred(key) && self.is_trusted_at(key, u64::MAX)
    }

    // Records.

    /// Each author's latest attestation, if they stand by it.
    fn opinions(&self, lesson: Name, verdict: &str) -> Vec<&Line<'a>> {
        let counting = self.about("attestation", lesson).into_iter().filter(|it| self.counts(it));
        let latest = counting.rev().unique_by(|it| self.voice(it));
        latest.filter(|it| self.stands(it) && it.get("verdict") == Some(verdict)).collect()
    }

    /// Its own, and those of the earlier versions that are their reviser's and were tried alike.
    fn trials(&self, schema: Name) -> Vec<&Line<'a>> {
        let first = self.entries(schema).next().unwrap();
        let originals =
            self.log.iter().filter(|it| it.is_lesson() && self.replaces(first, it.name));
        let originals = originals.filter_map(|it| self.holder(it.name));
        let revisers = originals.filter_map(|it| self.signature(schema, self.voice(it)));
        let earlier = self.holder(schema).into_iter().chain(revisers);
        let earlier = earlier.flat_map(|it| self.versions(it, false)).filter(|it| {
            it.kind == first.kind
                && it.record.is_some()
                && it.what_is_tried() == first.what_is_tried()
                && self.holder(it.name).is_some_and(|holder| holder.index == it.index)
        });
        let tried = earlier.map(|it| it.name).chain([schema]).unique();
        let trials = tried.flat_map(|version| self.about("trial", version));
        trials.filter(|it| self.counts(it) && self.stands(it)).collect()
    }

    pub fn has_carried_trial(&self, schema: Name) -> bool {
        self.trials(schema).iter().any(|it| it.subject != schema.to_string())
    }

    pub fn is_withdrawn_by_an_heir(&self, lesson: Name) -> bool {
        let withdraws = |it: &&Line| {
            self.replaces(it, lesson) || it.kind == "retraction" && it.subject == lesson.to_string()
        };
        let mut withdrawals = self.log.iter().filter(withdraws).filter(|it| self.counts(it));
        self.holder(lesson)
            .is_some_and(|own| withdrawals.any(|it| self.is_handed_to(own, self.voice(it))))
    }

    /// The versions that can be reached from this one by their authors' revisions, itself included.
    fn versions<'b>(&'b self, start: &'b Line<'a>, also_later: bool) -> Vec<&'b Line<'a>> {
        let sound = self.log.iter().filter(|it| self.counts(it)).collect_vec();
        let mut found = vec![start];
        for next in 0.. {
            let Some(&version) = found.get(next) else { break };
            let voice = self.voice(version);
            let earlier = sound.iter().filter(|it| self.replaces(version, it.name));
            let handed = earlier.clone().filter(|it| self.is_handed_to(it, voice));
            let own = earlier.filter(|it| self.voice(it) == voice);
            let later = sound.iter().filter(|it| also_later && self.replaces(it, version.name));
            let later = later
                .filter(|it| self.voice(it) == voice || self.is_handed_to(version, self.voice(it)));
            for other in handed.chain(own).chain(later) {
                if found.iter().all(|it| it.name != other.name) {
                    found.push(other);
                }
            }
        }
        found
    }

    pub fn fate(&self, name: Name) -> Fate {
        let (first, holder) = (self.entries(name).next().unwrap(), self.holder(name));
        let speaker = holder.unwrap_or(first);
        let count = |said: Vec<&Line>| {
            [said.len() as u64, said.iter().filter(|it| self.has_weight(it)).count() as u64]
        };
        let mut confirmations = self.opinions(name, "confirmed");
        confirmations
            .retain(|it| ![first, speaker].map(|own| self.voice(own)).contains(&self.voice(it)));
        let earlier = holder.into_iter().chain(self.entries(name).filter(|it| self.is_trusted(it)));
        let earlier = earlier.flat_map(|author| self.versions(author, false));
        let disputes =
            earlier.filter(|it| it.name != name).flat_map(|it| self.opinions(it.name, "disputed"));
        let trials = self.trials(name);
        let verdict = |word: &str| {
            let alike = trials.iter().filter(|it| it.get("verdict") == Some(word));
            Some((word.to_owned(), alike.map(|it| self.has_weight(it)).max()?))
        };
        let versions = self.versions(speaker, true).into_iter();
        let current = versions.filter(|it| {
            it.record.is_some()
                && self.stands(it)
                && self.holder(it.name).is_some_and(|it| self.stands(it))
        });
        Fate {
            author: self.author(if first.is_lesson() { speaker } else { first }.signer),
            is_void: holder.is_none(),
            state: self.state(speaker),
            is_trusted: self.entries(name).any(|it| self.is_trusted(it) && self.stands(it)),
            authors: self.entries(name).filter(|it| self.counts(it)).count(),
            confirmed: count(confirmations),
            disputed: count(self.opinions(name, "disputed")),
            disputed_earlier: disputes.unique_by(|it| self.voice(it)).count() as u64,
            verdicts: ["duplicated", "lost", "once"].into_iter().filter_map(verdict).collect(),
            current: current.map(|it| it.name).collect(),
        }
    }

    // Listings, which are of lessons.

    fn lessons(&self, is_wanted: impl Fn(&Line) -> bool) -> BTreeSet<Name> {
        let readable = self.log.iter().filter(|it| it.is_lesson() && it.record.is_some());
        readable.filter(|it| is_wanted(it) && self.stands(it)).map(|it| it.name).collect()
    }

    pub fn listed(&self) -> BTreeSet<Name> {
        self.lessons(|line| self.holder(line.name).is_some_and(|it| it.index == line.index))
    }

    pub fn signed_by(&self, key: Key) -> BTreeSet<Name> {
        self.lessons(|line| line.signer == key)
    }

    pub fn in_fleet(&self, root: Key) -> BTreeSet<Name> {
        self.lessons(|line| self.is_in_fleet(root, self.author(line.signer), line.index))
    }

    pub fn with_verdict(&self, verdict: &str) -> BTreeSet<Name> {
        let has_it = |schema: &Name| {
            self.trials(*schema).iter().any(|it| it.get("verdict") == Some(verdict))
        };
        self.listed().into_iter().filter(has_it).collect()
    }

    pub fn passing(&self) -> BTreeSet<Name> {
        let passes = |schema: &Name| {
            let (trusted, others): (Vec<_>, Vec<_>) =
                self.trials(*schema).into_iter().partition(|it| self.has_weight(it));
            let counted = if trusted.is_empty() { others } else { trusted };
            !counted.is_empty() && counted.iter().all(|it| it.get("verdict") == Some("once"))
        };
        self.listed().into_iter().filter(passes).collect()
    }
}

impl fmt::Display for Naive<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Line { index, time, signer, name, record, .. } in &self.log {
            let text = record.map_or("erased", Record::as_str);
            writeln!(out, "{index} {time} {} {} {text}", signer.fingerprint(), name.short())?;
        }
        Ok(())
    }
}
