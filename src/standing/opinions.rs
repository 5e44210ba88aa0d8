//! What authors say of a lesson. Each has one voice, and bad news comes first.

use std::cmp::Reverse;

use itertools::Itertools;

use super::crowds::Wanted;
use super::records::CANDIDATES_FOR_LATEST;
use super::{Act, Answer, Attested, Detail, Facts, Held, Judge, Shared, Topic, picked};
use crate::identity::Key;
use crate::record::Name;
use crate::wire::{Crowd, SharedParent, Standing, Tally, TrustedTally};

/// So many of the latest to attest are counted, and of the latest to dispute, besides the trusted.
const AUTHORS_COUNTED: usize = 1_000;
/// How many attestations by one author are read, to find the latest that is neither void nor erased.
const ATTESTATIONS_READ: usize = 100;
/// A key that speaks this soon after it is first seen has no past.
const NEW_KEY_SECONDS: i64 = 24 * 60 * 60;

/// An author's latest word on a lesson.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Opinion {
    pub act: Act,
    pub author: Key,
    /// The version that it is about.
    pub lesson: Name,
    pub verdict: Attested,
    pub is_trusted: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Opinions {
    /// Disputes first, then what is trusted, then what is newest.
    pub own: Vec<Opinion>,
    /// The disputes of earlier versions, one for each author. A revision does not shed them.
    pub inherited: Vec<Opinion>,
    /// Every author who attested this version was heard.
    pub is_complete: bool,
}

impl Opinions {
    pub fn tally(&self) -> Tally {
        let count = |verdict, only_trusted: bool| {
            let counted = |it: &&Opinion| it.verdict == verdict && (it.is_trusted || !only_trusted);
            self.own.iter().filter(counted).count() as u64
        };
        Tally {
            confirmed: count(Attested::Confirmed, false),
            disputed: count(Attested::Disputed, false),
            complete: self.is_complete,
            trusted: TrustedTally {
                confirmed: count(Attested::Confirmed, true),
                disputed: count(Attested::Disputed, true),
            },
            disputed_earlier: self.inherited.len() as u64,
        }
    }
}

impl<F: Facts> Judge<'_, F> {
    pub fn opinions(&self, lesson: &Held) -> Answer<Opinions, F> {
        let (name, holder) = (lesson.first.name, self.holder(lesson)?);
        let (mut authors, is_complete) =
            self.authors_in(Shared::Attestations(name), AUTHORS_COUNTED)?;
        if !is_complete {
            authors
                .extend(self.authors_in(Shared::Disputes(lesson.chain.start), AUTHORS_COUNTED)?.0);
        }
        let own = authors.into_iter().unique().map(|author| self.opinion(name, author));
        let mut own: Vec<Opinion> = own.flatten_ok().try_collect()?;
        for signature in holder.iter().chain([&lesson.first]) {
            let author = self.key(signature.signer)?.author;
            own.retain(|opinion| {
                opinion.author != author || opinion.verdict != Attested::Confirmed
            });
        }
        let mut inherited = self.earlier_disputes(lesson, holder)?;
        for list in [&mut own, &mut inherited] {
            list.sort_by_key(|it| (it.verdict, !it.is_trusted, Reverse(it.act.index)));
        }
        let inherited = inherited.into_iter().unique_by(|it| it.author).collect();
        Ok(Opinions { own, inherited, is_complete })
    }

    /// An author's latest attestation of a lesson, whether or not they stand by it.
    pub fn latest_attestation(&self, lesson: Name, author: Key) -> Answer<Option<Act>, F> {
        if self.key(author)?.ban.is_some() {
            return Ok(None);
        }
        // No thief's flood hides a trusted author's earlier word.
        let most = if self.may_be_trusted(author)? { usize::MAX } else { ATTESTATIONS_READ };
        let latest = self.facts.newest_first(Topic::By(Shared::Attestations(lesson), author));
        let counted = picked(latest.take(most), |it| self.counted_signature(&it, author));
        counted.take(CANDIDATES_FOR_LATEST).process_results(|all| all.max_by_key(|it| it.index))
    }

    /// What is known of the authors who say this and are not trusted, if there are any.
    pub fn crowd(&self, opinions: &[Opinion], verdict: Attested) -> Answer<Option<Crowd>, F> {
        let (mut first_seen, mut parents, mut new_keys) = (Vec::new(), Vec::new(), 0);
        for opinion in opinions.iter().filter(|it| it.verdict == verdict && !it.is_trusted) {
            let author = self.key(opinion.author)?;
            let seen = author.declared.unwrap_or(opinion.act).time;
            new_keys += u64::from(opinion.act.time.unix() - seen.unix() < NEW_KEY_SECONDS);
            first_seen.push(seen);
            parents.extend(author.parent);
        }
        let (Some(word), Some((&oldest, &newest))) =
            (verdict.word(), first_seen.iter().minmax().into_option())
        else {
            return Ok(None);
        };
        let shared = parents.into_iter().counts().into_iter().filter(|(_, children)| *children > 1);
        let commonest = shared.max_by_key(|(parent, children)| (*children, *parent));
        Ok(Some(Crowd {
            verdict: word.to_owned(),
            keys: first_seen.len() as u64,
            new_keys,
            first_seen: [oldest, newest],
            shared_parent: commonest
                .map(|(key, children)| SharedParent { key, children: children as u64 }),
        }))
    }

    fn opinion(&self, lesson: Name, author: Key) -> Answer<Option<Opinion>, F> {
        let Some(act @ Act { detail: Detail::Attested(verdict), .. }) =
            self.latest_attestation(lesson, author)?
        else {
            return Ok(None);
        };
        if self.standing(&act)? != Standing::Current {
            return Ok(None);
        }
        Ok(Some(Opinion { act, author, lesson, verdict, is_trusted: self.trusts(&act)? }))
    }

    fn earlier_disputes(&self, lesson: &Held, holder: Option<Act>) -> Answer<Vec<Opinion>, F> {
        if !self.facts.has_acts(Topic::Predecessors(lesson.first.name))? {
            return Ok(Vec::new());
        }
        // Or a stranger who signed a revision first would shed its real author's disputes.
        let revisers = holder.into_iter().chain(self.trusted_signatures(lesson.first.name)?);
        let ancestry = self.ancestry(lesson, revisers)?;
        let lists = ancestry.chains().into_iter().filter_map(|it| {
            let depth = it.depth.checked_sub(u64::from(it == lesson.chain))?;
            Some((Shared::Disputes(it.start), depth))
        });
        let if_latest_word = |dispute: &Act| {
            let Some(version) = self.held(dispute.name)?.and_then(|it| it.subject) else {
                return Ok(None);
            };
            if self.as_earlier(&ancestry, version)?.is_empty() {
                return Ok(None);
            }
            let opinion = self.opinion(version, self.key(dispute.signer)?.author)?;
            Ok(opinion.filter(|it| it.act.index == dispute.index))
        };
        let wanted = Wanted { authors: AUTHORS_COUNTED, from_each: 1, ..Wanted::LIST };
        let disputes = self.gather(lists, wanted, |it| Ok(if_latest_word(it)?.is_some()))?;
        disputes.iter().map(if_latest_word).flatten_ok().collect()
    }
}
