//! What the handler's effects did in one schedule, and the provider at the far end of keyed ones.

use std::collections::HashMap;

use super::database::Arguments;
use super::design::{Design, Mismatch};
use crate::trial::error::TrialError;
use crate::trial::moves::Message;
use crate::trial::random::secret;
use crate::trial::transcript::{Counted, Promise};

#[derive(Clone)]
pub struct Happening {
    pub message: Message,
    pub effect: String,
    /// Its line in the transcript.
    pub line: usize,
}

#[derive(Default)]
pub struct Effects {
    /// Those that are beyond rolling back.
    done: Vec<Happening>,
    /// What each token stands for. Only those that reach the ledger count.
    tokens: HashMap<String, Happening>,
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
    pub fn happen(&mut self, happening: Happening) {
        self.done.push(happening);
    }

    /// A ledger row that the schema's SQL could not have made up.
    pub fn token(&mut self, happening: Happening) -> Result<String, TrialError> {
        let token = secret()?;
        self.tokens.insert(token.clone(), happening);
        Ok(token)
    }

    pub fn call(&mut self, design: &Design, happening: Happening, sent: Arguments) -> Call {
        let key = [happening.effect.clone(), sent.scope, sent.key];
        let forgotten =
            |at: i64| design.provider_memory().is_some_and(|it| sent.now.abs_diff(at) > it);
        let compares = design.downstream && design.on_mismatch == Some(Mismatch::Reject);
        let call = match self.calls.get(&key) {
            None => Call::Taken,
            Some((at, _)) if forgotten(*at) => Call::Forgotten,
            Some((_, hash)) if compares && *hash != sent.hash => return Call::Rejected,
            Some(_) => return Call::Repeat,
        };
        self.calls.insert(key, (sent.now, sent.hash));
        self.happen(happening);
        call
    }

    /// Adds the effects whose tokens were committed.
    pub fn settle(&mut self, ledger: Vec<String>) -> Result<(), TrialError> {
        for token in ledger {
            let forged = "the SQL wrote to the ledger, which only `effect` may do";
            let happening = self.tokens.remove(&token).ok_or(TrialError::Invalid(forged.into()))?;
            self.happen(happening);
        }
        self.done.sort_by_key(|happening| happening.line);
        Ok(())
    }

    pub fn count(&self, design: &Design, message: Message) -> Vec<Counted> {
        let count = |name: String| {
            let own = self.done.iter().filter(|it| it.message == message && it.effect == name);
            let lines: Vec<usize> = own.map(|happening| happening.line).collect();
            Counted { name, promise: Promise::Once, times: lines.len(), lines }
        };
        design.effect_names().into_iter().map(count).collect()
    }
}
