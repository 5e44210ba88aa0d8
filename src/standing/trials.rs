//! The trials of a schema or a reproduction. Each verdict has a list of its own, so no number of
//! passes hides a failure.
//!
//! A schema keeps the trials of its author's earlier versions that have the same
//! [design](super::design), since running it again would try the very same thing.

use std::cmp::Reverse;

use itertools::Itertools;

use super::crowds::Wanted;
use super::lineage::Ancestry;
use super::topics::trials_hash;
use super::{Act, Answer, Detail, Facts, Held, Judge, SUITE, Scan, Shared, Topic, Tried};
use crate::identity::Key;
use crate::record::{Kind, Name};

/// A trial record, and the signatures that stand by it.
#[derive(Debug, Clone, PartialEq)]
pub struct TrialRun {
    /// The trusted first.
    pub signatures: Vec<Act>,
    /// The version that was tried.
    pub subject: Name,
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
    /// The trials of a schema that some author stands by: the worst first, then the trusted, then
    /// the newest.
    pub fn trials(&self, schema: &Held) -> Answer<Vec<TrialRun>, F> {
        self.runs(schema, Wanted::LIST)
    }

    /// Enough of them for [`gists`] and [`passes`].
    pub fn sample_of_trials(&self, schema: &Held) -> Answer<Vec<TrialRun>, F> {
        self.runs(schema, Wanted { from_each: 4, ..Wanted::LIST })
    }

    /// One or two for each verdict. For a judge that trusts nobody, that is enough for [`passes`].
    pub fn examples_of_trials(&self, schema: &Held) -> Answer<Vec<TrialRun>, F> {
        self.runs(schema, Wanted { from_each: 1, in_all: 1, ..Wanted::LIST })
    }

    /// The records that an author has signed a trial of, whatever came of that, and the later
    /// versions that may have kept the trial.
    pub fn tried_by(&self, author: Key) -> Answer<Vec<Held>, F> {
        let (mut tried, mut from) = (Vec::new(), 0);
        // It skips from record to record, since every job of a team may try the same one.
        while let Some(trial) = self.facts.scan(Topic::TriedBy(author), Scan::From(from)).next()
            && let Some(schema) = self.held(trial?.name)?
        {
            from = schema.first.index + 1;
            tried.push(schema);
            let Some(holder) = self.holder(&schema)? else { continue };
            for later in self.later_versions(&holder)? {
                tried.extend(self.held(later.name)?.filter(|it| it.design == schema.design));
            }
        }
        Ok(tried)
    }

    fn runs(&self, schema: &Held, wanted: Wanted) -> Answer<Vec<TrialRun>, F> {
        if !schema.kind.is_some_and(|kind| Kind::Trial.subjects().contains(&kind)) {
            return Ok(Vec::new());
        }
        let ancestry = self.ancestry(schema, self.revisers(schema)?)?;
        let chains = ancestry.chains().into_iter();
        let chains =
            chains.map(|it| (trials_hash(it.start, schema.design), it.depth)).collect_vec();
        let counts =
            |trial: &Act| Ok(self.is_about(trial, schema, &ancestry)? && self.stands(trial)?);
        let mut standing = Vec::new();
        for (verdict, has_warning) in Tried::ALL.into_iter().cartesian_product([true, false]) {
            let lists = chains
                .iter()
                .map(|&(of, depth)| (Shared::Trials { of, verdict, has_warning }, depth));
            for signature in self.gather(lists, wanted, counts)? {
                standing.push((signature.name, (!self.trusts(&signature)?, signature)));
            }
        }
        let mut runs = Vec::new();
        for (name, mut signed) in standing.into_iter().into_group_map() {
            signed.sort_by_key(|(is_untrusted, act)| (*is_untrusted, act.index));
            let (is_untrusted, Act { detail, .. }) = signed[0];
            let Detail::Tried { verdict, suite, has_warning } = detail else { continue };
            runs.push(TrialRun {
                signatures: signed.into_iter().map(|(_, act)| act).collect(),
                subject: self.held(name)?.and_then(|it| it.subject).unwrap_or(schema.first.name),
                verdict,
                is_trusted: !is_untrusted,
                has_warning,
                is_older_suite: suite < SUITE.parse().ok(),
            });
        }
        runs.sort_by_key(|it| (it.verdict, !it.is_trusted, Reverse(it.signatures[0].index)));
        Ok(runs)
    }

    /// A schema's holder, and the holders of what it supersedes if they signed it too. Without
    /// those, a stranger who signed a revision first would shed its real author's trials.
    fn revisers(&self, schema: &Held) -> Answer<Vec<Act>, F> {
        let (name, mut signatures) = (schema.first.name, Vec::new());
        if schema.design.is_none() || !self.facts.has_acts(Topic::Predecessors(name))? {
            return Ok(signatures);
        }
        signatures.extend(self.holder(schema)?);
        if self.facts.has_acts(Topic::Authors(Shared::Cosigners(name)))? {
            for earlier in self.superseded_by(name)? {
                if let Some(holder) = self.held(earlier)?.map_or(Ok(None), |it| self.holder(&it))? {
                    signatures.extend(self.signature_of(name, self.key(holder.signer)?.author)?);
                }
            }
        }
        Ok(signatures)
    }

    /// Whether a trial is of this schema, or of an earlier version that was its reviser's own.
    /// Co-signing a schema and then revising it must not borrow its passes.
    fn is_about(&self, trial: &Act, schema: &Held, ancestry: &Ancestry) -> Answer<bool, F> {
        let Some(subject) = self.held(trial.name)?.and_then(|it| it.subject) else {
            return Ok(false);
        };
        if subject == schema.first.name {
            return Ok(true);
        }
        let held_by_reviser =
            self.as_earlier(ancestry, subject)?.into_iter().map(|it| self.is_holder(&it));
        Ok(held_by_reviser.process_results(|mut all| all.contains(&true))?
            && !self.is_erased(subject)?)
    }
}
