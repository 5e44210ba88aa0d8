//! How a lesson fared: attestations and trials. Each author has one voice, bad news comes first,
//! and everything is counted, however much there is.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;

use super::{Act, Answer, Attested, Detail, Facts, Held, Judge, SUITE, Topic, Tried};
use crate::identity::Key;
use crate::record::{Kind, Name};
use crate::wire::{Crowd, SharedParent, Standing, Tally, TrustedTally};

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
}

/// A trial record, and the signatures that stand by it.
#[derive(Debug, Clone, PartialEq)]
pub struct TrialRun {
    /// The trusted first.
    pub signatures: Vec<Act>,
    pub verdict: Tried,
    pub is_trusted: bool,
    pub has_warning: bool,
    /// It played fewer scenarios than a trial does today, or does not say which.
    pub is_older_suite: bool,
}

/// All the trials that have one verdict.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TrialGist {
    pub verdict: Tried,
    /// One of them.
    pub example: Act,
    pub is_trusted: bool,
    pub has_warning: bool,
    pub is_older_suite: bool,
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
            complete: true,
            trusted: TrustedTally {
                confirmed: count(Attested::Confirmed, true),
                disputed: count(Attested::Disputed, true),
            },
            disputed_earlier: self.inherited.len() as u64,
        }
    }
}

/// Every verdict among these runs, worst first.
pub fn gists(runs: &[TrialRun]) -> Vec<TrialGist> {
    let gist = |alike: &[TrialRun]| {
        // A stranger can neither add to a trusted verdict nor take from it.
        let heard = alike.iter().filter(|run| run.is_trusted == alike[0].is_trusted);
        TrialGist {
            verdict: alike[0].verdict,
            example: alike[0].signatures[0],
            is_trusted: alike[0].is_trusted,
            has_warning: heard.clone().any(|run| run.has_warning),
            is_older_suite: heard.clone().all(|run| run.is_older_suite),
        }
    };
    runs.chunk_by(|a, b| a.verdict == b.verdict).map(gist).collect()
}

/// Whether the schema counts as `once`: no worse verdict counts, and where trusted authors have
/// tried it, only theirs do.
pub fn passes(runs: &[TrialRun]) -> bool {
    let only_trusted = runs.iter().any(|run| run.is_trusted);
    let mut counted = runs.iter().filter(|run| run.is_trusted || !only_trusted);
    !runs.is_empty() && counted.all(|run| run.verdict == Tried::Once)
}

impl<F: Facts> Judge<'_, F> {
    pub fn opinions(&self, lesson: &Held) -> Answer<Opinions, F> {
        let holder = self.holder(lesson)?;
        let mut own = self.latest_words(lesson.first.name)?;
        for signature in holder.iter().chain([&lesson.first]) {
            let author = self.key(signature.signer)?.author;
            own.retain(|opinion| {
                opinion.author != author || opinion.verdict != Attested::Confirmed
            });
        }
        let mut inherited = Vec::new();
        // Or a stranger who signed a revision first would shed its real author's disputes.
        let authors = holder.into_iter().chain(self.trusted_signatures(lesson.first.name)?);
        let authors = authors.unique_by(|signature| signature.index);
        let earlier: Vec<Act> =
            authors.map(|it| self.earlier_versions(&it)).flatten_ok().try_collect()?;
        for earlier in earlier.into_iter().unique_by(|version| version.name) {
            let words = self.latest_words(earlier.name)?;
            inherited.extend(words.into_iter().filter(|it| it.verdict == Attested::Disputed));
        }
        for list in [&mut own, &mut inherited] {
            list.sort_by_key(|it| (it.verdict, !it.is_trusted, Reverse(it.act.index)));
        }
        Ok(Opinions { own, inherited: inherited.into_iter().unique_by(|it| it.author).collect() })
    }

    /// An author's latest attestation of a lesson, whether or not they stand by it.
    pub fn latest_attestation(&self, lesson: Name, author: Key) -> Answer<Option<Act>, F> {
        let latest = self.latest_attestations(lesson)?;
        Ok(latest.into_iter().find(|(voice, _)| *voice == author).map(|(_, act)| act))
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

    /// Every trial of a schema that some author stands by: the worst first, then the trusted, then
    /// the newest.
    pub fn trials(&self, schema: Name) -> Answer<Vec<TrialRun>, F> {
        let mut standing = Vec::new();
        for (_, act) in self.counting(Topic::Trials(schema), Kind::Trial)? {
            if !self.is_erased(act.name)? && self.standing(&act)? == Standing::Current {
                standing.push((act.name, (!self.trusts(&act)?, act)));
            }
        }
        let run = |mut signed: Vec<(bool, Act)>| {
            signed.sort_by_key(|(is_untrusted, act)| (*is_untrusted, act.index));
            let (is_untrusted, Act { detail, .. }) = signed[0];
            let Detail::Tried { verdict, suite, has_warning } = detail else { return None };
            Some(TrialRun {
                signatures: signed.into_iter().map(|(_, act)| act).collect(),
                verdict,
                is_trusted: !is_untrusted,
                has_warning,
                is_older_suite: suite < SUITE.parse().ok(),
            })
        };
        let runs = standing.into_iter().into_group_map().into_values().filter_map(run);
        Ok(runs
            .sorted_by_key(|it| (it.verdict, !it.is_trusted, Reverse(it.signatures[0].index)))
            .collect())
    }

    /// The schemas that a key has signed a trial of, whatever came of that.
    pub fn tried_by(&self, signer: Key) -> Answer<Vec<Name>, F> {
        let mut schemas = Vec::new();
        for trial in self.facts.acts(Topic::TrialsBy(signer))? {
            schemas.extend(self.held(trial.name)?.and_then(|held| held.subject));
        }
        Ok(schemas)
    }

    fn latest_words(&self, lesson: Name) -> Answer<Vec<Opinion>, F> {
        let mut words = Vec::new();
        for (author, act) in self.latest_attestations(lesson)? {
            if let Detail::Attested(verdict) = act.detail
                && self.standing(&act)? == Standing::Current
            {
                words.push(Opinion {
                    act,
                    author,
                    lesson,
                    verdict,
                    is_trusted: self.trusts(&act)?,
                });
            }
        }
        Ok(words)
    }

    fn latest_attestations(&self, lesson: Name) -> Answer<Vec<(Key, Act)>, F> {
        let (mut latest, mut heard) = (Vec::new(), HashSet::new());
        for (author, act) in
            self.counting(Topic::Attestations(lesson), Kind::Attestation)?.into_iter().rev()
        {
            if !heard.contains(&author) && !self.is_erased(act.name)? {
                heard.insert(author);
                latest.push((author, act));
            }
        }
        Ok(latest)
    }
}
