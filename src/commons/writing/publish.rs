//! Publishing. Every door ends in [`Commons::publish_all`].

use std::sync::Arc;

use super::admission::Candidate;
use super::precedent::Precedent;
use super::sequencer::Outcome;
use crate::commons::{Activity, Address, Commons, Receipt};
use crate::identity::Key;
use crate::record::{Fingerprints, Kind, Record, credentials};
use crate::review::Review;
use crate::standing::Facts;
use crate::wire::{Code, Envelope, Preview, Problem};

/// An envelope that needs the sequencer, or an answer that does not.
enum Screened {
    Waiting(Box<Candidate>),
    Answered(Outcome),
}

impl Commons {
    pub async fn publish(self: &Arc<Self>, envelope: Envelope, from: Address) -> Outcome {
        let mut outcomes = self.publish_all(vec![Ok(envelope)], from).await;
        outcomes.pop().unwrap_or_else(|| Err(Problem::new(Code::Internal, "No answer came.")))
    }

    /// Takes envelopes in order, and gives an outcome for each. One that could not be read keeps
    /// its place as its problem.
    pub async fn publish_all(
        self: &Arc<Self>,
        envelopes: Vec<Result<Envelope, Problem>>,
        from: Address,
    ) -> Vec<Outcome> {
        let count = envelopes.len();
        let screened = self.blocking(move |commons| Ok(commons.screen_all(envelopes, from))).await;
        let (answers, candidates) = match screened {
            Ok(screened) => part(screened),
            Err(problem) => return vec![Err(problem); count],
        };
        let outcomes = fill_in(answers, self.sequence(candidates).await);
        for outcome in &outcomes {
            self.conclude(outcome).await;
        }
        outcomes
    }

    fn screen_all(
        &self,
        envelopes: Vec<Result<Envelope, Problem>>,
        from: Address,
    ) -> Vec<Screened> {
        // An item may depend on one before it, or on what another server has just written. Without
        // either, a repeat needs no place in the queue.
        let alone = envelopes.len() == 1 && !self.store.journal().is_shared();
        let mut screened = Vec::new();
        for envelope in envelopes {
            let passed = envelope.and_then(|envelope| self.screen(envelope, from, alone));
            screened.push(passed.unwrap_or_else(|refusal| Screened::Answered(Err(refusal))));
        }
        screened
    }

    /// One outcome for each candidate, in order.
    async fn sequence(&self, candidates: Vec<Candidate>) -> Vec<Outcome> {
        let count = candidates.len();
        if count == 0 {
            return Vec::new();
        }
        let bytes = candidates.iter().map(|it| it.envelope.record.as_bytes().len()).sum();
        let sequenced = match self.backlog.take_room(bytes).await {
            Ok(room) => self.sequencer.publish(candidates, room).await,
            Err(problem) => Err(problem),
        };
        sequenced.unwrap_or_else(|problem| vec![Err(problem); count])
    }

    /// Fails if nobody can publish here, and says why.
    pub fn check_open(&self) -> Result<(), Problem> {
        if !self.is_read_only() {
            return Ok(());
        }
        let instead = self.follows().map(|origin| format!("Publish at {origin}."));
        let why = instead.as_deref().unwrap_or("Its log's private key is missing.");
        Err(Problem::new(Code::ReadOnly, format!("This commons is read-only. {why}")))
    }

    /// The checks that need no order, so that they run in parallel.
    fn screen(&self, envelope: Envelope, from: Address, alone: bool) -> Result<Screened, Problem> {
        self.check_open()?;
        let precedent = if alone {
            self.settings.precedent(&self.store.view()?, &envelope, self.clock.now())?
        } else {
            None
        };
        let entry = |index| self.store.entry(index);
        let answer = precedent.map(|precedent: Precedent| precedent.answer(entry));
        // These very bytes, key and signature were verified when their entry was written.
        let seen =
            matches!(&answer, Some(Ok(receipt)) if receipt.entry.signature == envelope.signature);
        let Envelope { record, signer, signature, .. } = &envelope;
        if !seen && !signer.signed(record.as_bytes(), signature) {
            return Err(bad_signature(record, *signer));
        }
        if let Some(outcome) = answer {
            return Ok(Screened::Answered(outcome));
        }
        let credentials = credentials::find(&envelope.record);
        let text = Fingerprints::text_of(&envelope.record);
        let candidate = Candidate { envelope, from, credentials, text, paid: false };
        Ok(Screened::Waiting(Box::new(candidate)))
    }

    async fn conclude(&self, outcome: &Outcome) {
        match outcome {
            Ok(Receipt { replayed: true, .. }) => drop(self.metrics.replays.inc()),
            Ok(Receipt { entry, .. }) if entry.known_kind() == Some(Kind::Takedown) => {
                tracing::info!(index = entry.index, moderator = %entry.signer, "took a record down");
                // So that its terms have left the catalog's files when the moderator is answered.
                // If that takes too long it still happens, and the takedown stands.
                let _ = self.cataloguer.covering(entry.index + 1).await;
            }
            _ => {}
        }
    }

    /// With a signer, it is of the record as [`Commons::restate`] and
    /// [`Commons::complete_takedown`] give it.
    pub async fn preview(
        self: &Arc<Self>,
        mut record: Record,
        signer: Option<Key>,
        from: Address,
    ) -> Result<Preview, Problem> {
        self.quota.spend(Activity::Preview, from)?;
        let is_lesson = record.kind().is_some_and(Kind::is_lesson);
        let catalog = if is_lesson { self.catalog().await.ok() } else { None };
        self.read(move |commons| {
            if let Some(signer) = signer {
                record = commons.complete_takedown(commons.restate(record, signer)?, false)?;
            }
            let mut similar = Vec::new();
            for first in catalog.map_or(Ok(Vec::new()), |(reader, _)| reader.similar(&record, 6))? {
                let brief = commons.brief_at(first)?.map(|(brief, _)| brief);
                similar.extend(brief.filter(|brief| brief.name != record.name()));
            }
            similar.truncate(5);
            Ok(Preview {
                name: record.name(),
                canonical: record.as_str().to_owned(),
                published: commons.store.view()?.held(record.name())?.is_some(),
                credentials: credentials::find(&record),
                review: Review::of(&record),
                similar,
                reach: commons.reach(&record)?,
            })
        })
        .await
    }
}

/// The answers so far, with a gap for each candidate, and the candidates.
fn part(screened: Vec<Screened>) -> (Vec<Option<Outcome>>, Vec<Candidate>) {
    let (mut answers, mut candidates) = (Vec::new(), Vec::new());
    for item in screened {
        match item {
            Screened::Answered(outcome) => answers.push(Some(outcome)),
            Screened::Waiting(candidate) => {
                answers.push(None);
                candidates.push(*candidate);
            }
        }
    }
    (answers, candidates)
}

/// Puts the candidates' outcomes in the gaps that [`part`] left.
fn fill_in(answers: Vec<Option<Outcome>>, sequenced: Vec<Outcome>) -> Vec<Outcome> {
    let mut sequenced = sequenced.into_iter();
    answers.into_iter().filter_map(|answer| answer.or_else(|| sequenced.next())).collect()
}

fn bad_signature(record: &Record, signer: Key) -> Problem {
    let detail = format!("The signature is not {signer}'s over the record's canonical text.");
    match credentials::find(record).first() {
        None => Problem::new(Code::BadSignature, detail).with_canonical(record.as_str()),
        Some(found) => {
            Problem::new(Code::BadSignature, format!("{detail} That text is not shown. {found}."))
        }
    }
}
