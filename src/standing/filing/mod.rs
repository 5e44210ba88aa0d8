//! The topics that each entry bears on. Nothing is judged here, and a kind or a field that this
//! release does not know is filed nowhere.

mod authorship;
mod statements;

use self::authorship::{continued_chain, likely_author, possible_authors};
use super::names::{fingerprint_hash, look_of};
use super::{
    Act, Answer, ChainPlace, Declaration, Detail, Facts, Held, Link, Shared, Topic, design,
};
use crate::identity::Key;
use crate::log::Entry;
use crate::record::{Kind, Name, Record};

/// An act, and where it goes.
pub struct Filed {
    pub topic: Topic,
    pub position: u64,
    pub act: Act,
    /// It is a repeat, and is left out, if one of these lists had acts before this entry.
    pub unless: [Option<Topic>; 2],
}

/// What the index keeps of a record, made at its first entry. `record` is `None` if it was erased.
pub fn held<F: Facts>(facts: &F, entry: &Entry, record: Option<&Record>) -> Answer<Held, F> {
    let (first, kind) = (Act::from(entry), entry.known_kind());
    let lesson = record.filter(|_| kind.is_some_and(Kind::is_lesson));
    let continued = lesson.map_or(Ok(None), |lesson| continued_chain(facts, &first, lesson))?;
    Ok(Held {
        first,
        kind,
        signers: 1,
        subject: record.and_then(Record::subject),
        takedown: None,
        chain: continued.unwrap_or(ChainPlace::start_of(entry.name)),
        design: record.and_then(design::digest),
    })
}

/// For a key's first profile.
pub fn declaration(entry: &Entry, profile: Option<&Record>) -> Declaration {
    let parent = profile.and_then(|profile| profile.key("parent"));
    Declaration { profile: entry.into(), parent, was_erased: profile.is_none() }
}

/// `facts` must have the entry's record and, for a first profile, its declaration.
pub fn topics<F: Facts>(
    facts: &F,
    entry: &Entry,
    record: Option<&Record>,
    held: &Held,
) -> Answer<Vec<Filed>, F> {
    let (act, is_first) = (Act::from(entry), held.first.index == entry.index);
    let has_own_voice = matches!(held.kind, Some(Kind::Profile | Kind::Revocation));
    // Nearly every entry is a new lesson that names no other, and is filed nowhere.
    let stands_alone = is_first
        && held.kind.is_some_and(Kind::is_lesson)
        && record.is_none_or(|it| it.links().next().is_none() && it.synced_from().is_none());
    if stands_alone {
        return Ok(Vec::new());
    }
    let authors = possible_authors(facts, act.signer)?;
    let voices = if has_own_voice { vec![act.signer] } else { authors.clone() };
    let mut filing = Filing { facts, act, held, authors, voices, filed: Vec::new() };
    if !is_first {
        filing.cosignature();
    }
    if held.kind == Some(Kind::Profile) {
        filing.profile(record)?;
    }
    if let (Some(record), Some(kind)) = (record, held.kind) {
        filing.links(kind, record)?;
        filing.statement(kind, record)?;
        filing.power(kind, record);
    }
    Ok(filing.filed)
}

/// One entry, being filed.
struct Filing<'a, F> {
    facts: &'a F,
    act: Act,
    held: &'a Held,
    authors: Vec<Key>,
    /// The authors or, for a profile or a revocation, the signer.
    voices: Vec<Key>,
    filed: Vec<Filed>,
}

impl<F: Facts> Filing<'_, F> {
    fn put(&mut self, topic: Topic, position: u64, act: Act) {
        self.filed.push(Filed { topic, position, act, unless: [None; 2] });
    }

    fn add(&mut self, topic: Topic, detail: Detail) {
        self.put(topic, self.act.index, Act { detail, ..self.act });
    }

    fn add_unless(&mut self, repeated: Topic, topic: Topic, detail: Detail) {
        let (position, act) = (self.act.index, Act { detail, ..self.act });
        self.filed.push(Filed { topic, position, act, unless: [Some(repeated), None] });
    }

    /// Adds to each voice's part of a list. Every job of a team may sign the same record, so with
    /// `once` it is left out if the voice has co-signed the record before.
    fn share(&mut self, list: Shared, position: u64, detail: Detail, once: bool) {
        let (act, cosigners) = (self.act, Shared::Cosigners(self.act.name));
        for &voice in &self.voices {
            let (own, repeat) =
                (Topic::By(list, voice), once.then_some(Topic::By(cosigners, voice)));
            let unless = [repeat, None];
            self.filed.push(Filed { topic: own, position, act: Act { detail, ..act }, unless });
            let (topic, act) = (Topic::Authors(list), Act { detail: Detail::Key(voice), ..act });
            // A lesson may fix several versions in one chain.
            if list.lists_authors()
                && !self.filed.iter().any(|it| it.topic == topic && it.act == act)
            {
                let unless = [repeat, Some(own)];
                self.filed.push(Filed { topic, position: act.index, act, unless });
            }
        }
    }

    fn is_first(&self) -> bool {
        self.held.first.index == self.act.index
    }

    fn chain_of(&self, name: Name) -> Answer<ChainPlace, F> {
        Ok(self.facts.held(name)?.map_or(ChainPlace::start_of(name), |held| held.chain))
    }

    fn cosignature(&mut self) {
        let (act, first) = (self.act, self.held.first.index);
        self.add(Topic::Cosigners(act.name), Detail::Nothing);
        self.share(Shared::Cosigners(act.name), act.index, Detail::Nothing, false);
        let of_authors = self.authors.clone().into_iter().map(Topic::CosignedFor);
        for topic in of_authors.chain([Topic::CosignedBy(act.signer)]) {
            self.put(topic, first, Act { detail: Detail::FirstEntry(first), ..act });
        }
    }

    /// Even an erased profile keeps its place among its signer's.
    fn profile(&mut self, profile: Option<&Record>) -> Answer<(), F> {
        let Act { signer, name, index, .. } = self.act;
        self.add(Topic::Profiles(signer), Detail::Nothing);
        if self.facts.declaration(signer)?.is_some_and(|it| it.profile.index == index) {
            self.add(Topic::Fingerprint(fingerprint_hash(&signer.fingerprint())), Detail::Nothing);
            if self.authors != [signer] {
                self.add(Topic::DelegatesMadeBy(name), Detail::Nothing);
            }
        }
        if let Some(profile) = profile {
            self.add(Topic::Namesakes(look_of(profile.title())), Detail::Nothing);
            if !profile.list("custody").is_empty() {
                self.add(Topic::HostedProfiles(signer), Detail::Nothing);
            }
        }
        Ok(())
    }

    fn links(&mut self, kind: Kind, record: &Record) -> Answer<(), F> {
        let (act, chain) = (self.act, self.held.chain);
        if let Some(path) = record.synced_from() {
            for list in [Shared::synced(&path), Shared::collection(path.collection())] {
                self.share(list, act.index, Detail::Nothing, false);
            }
        }
        for earlier in record.names("supersedes").filter(|_| kind.field("supersedes").is_some()) {
            self.share(Shared::Successors(earlier), act.index, Detail::Nothing, true);
            if self.is_first() {
                self.put(Topic::Predecessors(act.name), act.index, Act { name: earlier, ..act });
            }
            if let Some(held) = self.facts.held(earlier)?.filter(|_| kind.is_lesson())
                && held.chain.start != chain.start
                && self.voices.contains(&likely_author(self.facts, held.first.signer)?)
            {
                let repeat = Topic::By(Shared::Cosigners(act.name), self.voices[0]);
                self.add_unless(
                    repeat,
                    Topic::Branches(held.chain.start),
                    Detail::Version(earlier),
                );
            }
        }
        if !kind.is_lesson() {
            return Ok(());
        }
        for fixed in record.names(Link::Fixes.field()) {
            let ChainPlace { start, depth } = self.chain_of(fixed)?;
            self.share(Shared::Fixes(start), depth, Detail::Version(fixed), true);
        }
        if self.is_first() {
            for link in Link::ALL {
                record
                    .names(link.field())
                    .for_each(|to| self.add(Topic::Links(to, link), Detail::Nothing));
            }
            if chain.depth > 0 {
                self.add(Topic::Chain(chain.start), Detail::Nothing);
            }
        }
        Ok(())
    }
}
