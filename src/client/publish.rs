//! Publishing: through the outbox, in batches, until each letter has an answer.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;

use super::{Client, Error, Letter, Outbox};
use crate::identity::{Identity, Key};
use crate::log::Entry;
use crate::record::{Kind, Name, Record};
use crate::wire::{
    BatchReply, BatchResult, Code, Envelope, MAX_BATCH_ITEMS, Preview, Problem, Reach,
};

/// A batch stops growing here, to stay under the 1 MiB that proxies allow by default.
const BATCH_BYTES: usize = 768 * 1024;

/// An entry that has been checked against what was sent.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Receipt {
    pub entry: Entry,
    /// The entry was there before, and nothing was written.
    pub replayed: bool,
}

type Outcome = Result<Receipt, Problem>;

impl Client {
    /// Signs and publishes one record. See [`Client::send`].
    pub fn publish(&self, record: Record, identity: &Identity) -> Result<Receipt, Error> {
        self.publish_envelope(Envelope::sign(record, identity), Some(identity))
    }

    /// Publishes one record that is already signed. See [`Client::send`].
    pub fn publish_envelope(
        &self,
        envelope: Envelope,
        identity: Option<&Identity>,
    ) -> Result<Receipt, Error> {
        let mut answer = None;
        self.send(vec![self.letter(envelope)?], identity, |_, outcome| answer = Some(outcome))?;
        Ok(answer.expect("every letter is answered, or sending fails")?)
    }

    /// Like [`Letter::new`], but a record that its signer has published already is allowed even if
    /// it holds a credential, since sending it is only a replay. Only the name is sent to find that
    /// out.
    pub(crate) fn letter(&self, envelope: Envelope) -> Result<Letter, Problem> {
        self.screen(&envelope.record, envelope.signer).map(|()| Letter::unscreened(envelope))
    }

    /// Whether the signer has published it, or its author has with another delegate. `false` too if
    /// the commons cannot be asked.
    pub(crate) fn has_published(&self, name: Name, signer: Key) -> bool {
        let client = self.clone().with_retries(0);
        client.describe(name).is_ok_and(|description| {
            let is_by = |key| {
                description
                    .signers
                    .iter()
                    .any(|it| [Some(it.signer.key), it.signer.delegate_of].contains(&Some(key)))
            };
            is_by(signer) || client.author_of(signer).is_ok_and(is_by)
        })
    }

    /// The key itself or, for a delegate, its parent.
    pub(crate) fn author_of(&self, key: Key) -> Result<Key, Error> {
        Ok(self.collection(key, "-", 0)?.author)
    }

    /// Whether this exact key has signed the record. The signature is verified, because a yes lets
    /// a credential be sent.
    fn has_signed(&self, name: Name, signer: Key) -> bool {
        let signed = self.clone().with_retries(0).get(name);
        signed.is_ok_and(|signed| signed.entries().iter().any(|entry| entry.signer == signer))
    }

    fn screen(&self, record: &Record, signer: Key) -> Result<(), Problem> {
        match Letter::screen(record) {
            Err(_) if self.has_signed(record.name(), signer) => Ok(()),
            screened => screened,
        }
    }

    /// Saves the letters in the outbox, sends them in order, and calls `answered` with each one's
    /// place in `letters` and its receipt or final refusal. After an error, those that had no
    /// answer still wait in the outbox.
    ///
    /// If the commons does not know `identity`, the profile that `cairn id new` saved for it is
    /// published first. Without one, its letters are refused as `undeclared`.
    pub fn send(
        &self,
        mut letters: Vec<Letter>,
        identity: Option<&Identity>,
        answered: impl FnMut(usize, Result<Receipt, Problem>),
    ) -> Result<(), Error> {
        let outbox = self.outbox();
        outbox.queue(&mut letters)?;
        self.deliver(&letters, identity, Some(&outbox), answered)
    }

    /// Sends the letters. Without an `outbox` nothing is saved. `cairn sync` wants that, since its
    /// next run makes fresh records, and old ones must not be sent late.
    pub(crate) fn deliver(
        &self,
        letters: &[Letter],
        mut identity: Option<&Identity>,
        outbox: Option<&Outbox>,
        mut answered: impl FnMut(usize, Outcome),
    ) -> Result<(), Error> {
        let mut unsent: VecDeque<usize> = (0..letters.len()).collect();
        let mut backoff = self.http.backoff();
        while !unsent.is_empty() {
            let batch = next_batch(&mut unsent, letters);
            let envelopes: Vec<_> =
                batch.iter().map(|position| &letters[*position].envelope).collect();
            let outcomes = self.http.retrying(|| self.attempt(&envelopes, &mut identity))?;
            let (settled, deferred, delay) = split_final_from_temporary(batch, outcomes);
            let receipts = settled.iter().filter_map(|(_, outcome)| outcome.as_ref().ok());
            receipts.for_each(|receipt| self.compare_with_kept(&receipt.entry));
            if let Some(outbox) = outbox {
                outbox.settle(settled.iter().map(|(position, outcome)| {
                    (&letters[*position], outcome.as_ref().map(|receipt| &receipt.entry))
                }))?;
            }
            if !settled.is_empty() {
                backoff = self.http.backoff();
            }
            settled.into_iter().for_each(|(position, outcome)| answered(position, outcome));
            deferred.into_iter().rev().for_each(|position| unsent.push_front(position));
            if let Some(problem) = delay {
                self.http.wait_out(self.postponed(&problem), &mut backoff)?;
            }
        }
        Ok(())
    }

    /// Returns the record to sign so that a profile, attestation, vouch or ban becomes its author's
    /// latest. That is the current one if it says the same, and otherwise a new one that supersedes
    /// it. For a takedown, the commons adds what must be remembered of the erased record.
    pub fn restate(&self, record: Record, signer: Key) -> Result<Record, Error> {
        if !record.kind().is_some_and(|kind| kind.is_restated() || kind == Kind::Takedown) {
            return Ok(record);
        }
        restated(&record, &self.preview(&record, signer)?)
    }

    /// A takedown with what it must keep of its subject, and what else it reaches. The request is
    /// signed, so that a moderator can make thousands.
    pub(crate) fn prepare_takedown(
        &self,
        takedown: &Record,
        moderator: &Identity,
    ) -> Result<(Record, Reach), Error> {
        let signature =
            moderator.sign(Preview::request_for(takedown.name()).as_bytes()).to_string();
        let signature: String =
            url::form_urlencoded::byte_serialize(signature.as_bytes()).collect();
        let path = format!("api/preview?signer={}&signature={signature}", moderator.key());
        let preview: Preview = self.http.retrying(|| self.http.post(&path, takedown.as_bytes()))?;
        Ok((restated(takedown, &preview)?, preview.reach.unwrap_or_default()))
    }

    pub(crate) fn preview(&self, record: &Record, signer: Key) -> Result<Preview, Error> {
        self.screen(record, signer)?;
        let path = format!("api/preview?signer={signer}");
        self.http.retrying(|| self.http.post(&path, record.as_bytes()))
    }

    /// Sends a batch. If the commons does not know `identity`, declares it and sends its records
    /// again. `identity` is then set to `None`, so that this happens only once.
    fn attempt(
        &self,
        envelopes: &[&Envelope],
        identity: &mut Option<&Identity>,
    ) -> Result<Vec<Outcome>, Error> {
        let mut outcomes = self.post(envelopes)?;
        let Some(me) = *identity else { return Ok(outcomes) };
        let mine = |position: &usize| envelopes[*position].signer == me.key();
        let unknown = |position: &usize| {
            outcomes[*position]
                .as_ref()
                .is_err_and(|problem| problem.code() == Some(Code::Undeclared))
        };
        let again: Vec<usize> = (0..envelopes.len()).filter(mine).filter(unknown).collect();
        if again.is_empty() {
            return Ok(outcomes);
        }
        // If the batch has a profile, declare the key with that one, and not with the saved one.
        let sent = envelopes.iter().find(|envelope| {
            envelope.signer == me.key() && envelope.record.kind() == Some(Kind::Profile)
        });
        let profile = match sent {
            Some(sent) => Envelope::clone(sent),
            None => match self.home.profile(me.key())? {
                Some(saved) => Envelope::sign(saved, me),
                None => {
                    again
                        .into_iter()
                        .for_each(|position| outcomes[position] = Err(no_profile(me.key())));
                    return Ok(outcomes);
                }
            },
        };
        let redone = match self.post(&[&profile])?.swap_remove(0) {
            Err(problem) if problem.is_temporary() => return Err(self.postponed(&problem)),
            Err(problem) => vec![Err(problem); again.len()],
            Ok(_) => {
                self.notice(&format!("declared {} as {}", me.key(), profile.record.title()));
                *identity = None;
                self.post(&again.iter().map(|position| envelopes[*position]).collect::<Vec<_>>())?
            }
        };
        again.into_iter().zip(redone).for_each(|(position, outcome)| outcomes[position] = outcome);
        Ok(outcomes)
    }

    /// One checked outcome for each envelope.
    fn post(&self, envelopes: &[&Envelope]) -> Result<Vec<Outcome>, Error> {
        let items: Vec<String> = envelopes.iter().map(|envelope| envelope.to_json()).collect();
        let body = format!(r#"{{"items":[{}]}}"#, items.join(","));
        let BatchReply { results } = self.http.post("api/batch", body.as_bytes())?;
        if results.len() != envelopes.len() {
            return Err(Error::Unverified("the commons did not answer for every record".into()));
        }
        envelopes.iter().zip(results).map(|(envelope, answer)| check(envelope, answer)).collect()
    }

    /// Warns if this receipt differs from the one saved for the same record, which means that the
    /// commons has lost entries.
    fn compare_with_kept(&self, entry: &Entry) {
        let Entry { name, signer, .. } = *entry;
        if let Ok(Some(kept)) = self.outbox().receipt(name, signer)
            && kept != *entry
        {
            let Entry { index, time, .. } = kept;
            self.notice(&format!(
                "{} had another receipt (entry {index}, {time}): the commons has since lost \
                 entries, or been replaced",
                name.short()
            ));
        }
    }

    fn postponed(&self, problem: &Problem) -> Error {
        self.http.unreachable(problem, problem.retry_after().map(Duration::from_secs))
    }
}

/// The client never makes up a profile. Only a key's first profile can name a parent, which is
/// needed to undo a theft.
fn no_profile(key: Key) -> Problem {
    let detail = format!(
        "{key} has no profile in this commons, and none is saved on this machine. Run `cairn id \
         update` with this key where it was made, or here with --name NAME --parent KEY."
    );
    Problem::new(Code::Undeclared, detail)
}

fn check(sent: &Envelope, answer: BatchResult) -> Result<Outcome, Error> {
    let (entry, replayed) = match answer {
        BatchResult::Published { receipt, replayed, .. } => (receipt, replayed),
        BatchResult::Refused { problem, .. } => return Ok(Err(problem)),
    };
    let Envelope { record, signer, signature, .. } = sent;
    let is_ours = (entry.name, &*entry.kind, entry.signer)
        == (record.name(), record.kind_word(), *signer)
        // Some Ed25519 signers add randomness, so a replay may carry an earlier, different
        // signature.
        && (entry.signature == *signature || entry.verify(record).is_ok());
    if !is_ours {
        return Err(Error::unverified(record.name(), "the receipt is not for what was sent"));
    }
    Ok(Ok(Receipt { entry, replayed }))
}

fn next_batch(unsent: &mut VecDeque<usize>, letters: &[Letter]) -> Vec<usize> {
    let mut bytes = 0;
    let fitting = unsent.iter().take(MAX_BATCH_ITEMS).take_while(|position| {
        bytes += letters[**position].envelope.record.as_bytes().len();
        bytes <= BATCH_BYTES
    });
    let count = fitting.count();
    unsent.drain(..count).collect()
}

/// Returns the final answers, the positions to send again, and the first temporary problem.
/// Refusals after that problem are sent again too, since they may only be missing the record that
/// was delayed.
fn split_final_from_temporary(
    batch: Vec<usize>,
    outcomes: Vec<Outcome>,
) -> (Vec<(usize, Outcome)>, Vec<usize>, Option<Problem>) {
    let (mut settled, mut deferred, mut delay) = (Vec::new(), Vec::new(), None);
    for (position, outcome) in batch.into_iter().zip(outcomes) {
        match outcome {
            Err(problem) if problem.is_temporary() || delay.is_some() => {
                delay.get_or_insert(problem);
                deferred.push(position);
            }
            outcome => settled.push((position, outcome)),
        }
    }
    (settled, deferred, delay)
}

/// The caller will sign this, so check that the commons changed only the fields that it may fill in.
fn restated(record: &Record, preview: &Preview) -> Result<Record, Error> {
    let restated = Record::parse(preview.canonical.as_bytes()).ok();
    let altered = || Error::Unverified("the commons asked us to sign something else".into());
    restated.filter(|restated| restated.says_the_same(record)).ok_or_else(altered)
}
