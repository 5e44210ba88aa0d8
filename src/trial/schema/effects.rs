//! Records the effects of one schedule, and plays the provider that receives keyed effects.

use std::collections::HashMap;

use super::database::Arguments;
use super::design::{Design, Mismatch};
use crate::trial::error::TrialError;
use crate::trial::moves::Message;
use crate::trial::random::secret;
use crate::trial::transcript::{Counted, Promise};

#[derive(Clone)]
pub struct Occurrence {
    pub message: Message,
    pub effect: String,
    /// Its line in the transcript.
    pub line: usize,
}

#[derive(Default)]
pub struct Effects {
    /// The effects that can no longer be rolled back.
    done: Vec<Occurrence>,
    /// The effect that each token stands for. An effect in the database writes its token to the
    /// ledger table, and counts only if that row is committed.
    tokens: HashMap<String, Occurrence>,
    /// By effect, scope and key: when the provider took the call, and its payload's hash.
    calls: HashMap<[String; 3], (i64, String)>,
}

#[derive(PartialEq, Eq)]
pub enum Call {
    Taken,
    /// Taken, since the provider no longer knew the key.
    Forgotten,
    Repeat,
    /// The key is known, with another payload.
    Rejected,
}

impl Effects {
    pub fn record(&mut self, occurrence: Occurrence) {
        self.done.push(occurrence);
    }

    /// A random token for this effect, so that the schema's SQL cannot forge its ledger row.
    pub fn token(&mut self, occurrence: Occurrence) -> Result<String, TrialError> {
        let token = secret()?;
        self.tokens.insert(token.clone(), occurrence);
        Ok(token)
    }

    pub fn call(&mut self, design: &Design, occurrence: Occurrence, sent: Arguments) -> Call {
        let key = [occurrence.effect.clone(), sent.scope, sent.key];
        let forgotten =
            |at: i64| design.provider_retention().is_some_and(|it| sent.now.abs_diff(at) > it);
        let compares = design.downstream && design.on_mismatch == Some(Mismatch::Reject);
        let call = match self.calls.get(&key) {
            None => Call::Taken,
            Some((at, _)) if forgotten(*at) => Call::Forgotten,
            Some((_, hash)) if compares && *hash != sent.hash => return Call::Rejected,
            Some(_) => return Call::Repeat,
        };
        self.calls.insert(key, (sent.now, sent.hash));
        self.record(occurrence);
        call
    }

    /// Adds the effects whose tokens were committed.
    pub fn settle(&mut self, ledger: Vec<String>) -> Result<(), TrialError> {
        for token in ledger {
            let forged = "the SQL wrote to the ledger, which only `effect` may do";
            let occurrence =
                self.tokens.remove(&token).ok_or(TrialError::Invalid(forged.into()))?;
            self.record(occurrence);
        }
        self.done.sort_by_key(|occurrence| occurrence.line);
        Ok(())
    }

    pub fn count(&self, design: &Design, message: Message) -> Vec<Counted> {
        let count = |name: String| {
            let own = self.done.iter().filter(|it| it.message == message && it.effect == name);
            let lines: Vec<usize> = own.map(|occurrence| occurrence.line).collect();
            Counted { name, promise: Promise::Once, times: lines.len(), lines }
        };
        design.effect_names().into_iter().map(count).collect()
    }
}
