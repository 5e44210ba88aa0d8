//! What the sender and the outside world saw during one schedule, and the verdict on it.

use std::collections::HashMap;

use itertools::Itertools;

use super::database::{Row, secret};
use super::error::TrialError;
use super::report::{Answers, Verdict};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Message {
    First,
    /// The first's key, in another scope.
    InOtherScope,
    /// The next key in the first's scope.
    WithOtherKey,
}

impl Message {
    pub const ALL: [Self; 3] = [Self::First, Self::InOtherScope, Self::WithOtherKey];
}

#[derive(Default)]
pub struct Tally {
    fates: [Fate; Message::ALL.len()],
    /// Whose effect each token stands for. Only those that reach the ledger count.
    tokens: HashMap<String, Message>,
}

#[derive(Default)]
pub struct Fate {
    pub sent: bool,
    pub acknowledged: bool,
    /// Those that are beyond rolling back.
    pub effects: usize,
    /// Whether the other side has seen this scope and key.
    pub keyed: bool,
    /// The stored result, if any, that each acknowledged duplicate got.
    pub answers: Vec<Option<Row>>,
}

impl Tally {
    pub fn of(&mut self, message: Message) -> &mut Fate {
        &mut self.fates[message as usize]
    }

    /// A ledger row that the schema's SQL could not have made up.
    pub fn token(&mut self, message: Message) -> Result<String, TrialError> {
        let token = secret()?;
        self.tokens.insert(token.clone(), message);
        Ok(token)
    }

    pub fn judge(mut self, ledger: Vec<String>) -> Result<(Verdict, Answers), TrialError> {
        for token in ledger {
            let message = self.tokens.remove(&token).ok_or_else(|| {
                TrialError::Invalid(
                    "the SQL wrote to the ledger, which only `effect` may do".into(),
                )
            })?;
            self.of(message).effects += 1;
        }
        let sent = self.fates.iter().filter(|fate| fate.sent);
        Ok(sent.fold((Verdict::Once, Answers::Unanswered), |(verdict, answers), fate| {
            (verdict.max(fate.verdict()), answers.max(fate.answers()))
        }))
    }
}

impl Fate {
    fn verdict(&self) -> Verdict {
        match (self.effects, self.acknowledged) {
            (2.., _) => Verdict::Duplicated,
            (0, true) => Verdict::Lost,
            (_, false) => Verdict::Stuck,
            (1, true) => Verdict::Once,
        }
    }

    fn answers(&self) -> Answers {
        match self.answers.first() {
            None => Answers::Unanswered,
            Some(_) if !self.answers.iter().all_equal() => Answers::DifferentResults,
            Some(Some(_)) => Answers::SameResult,
            Some(None) => Answers::Acknowledged,
        }
    }
}
