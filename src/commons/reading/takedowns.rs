//! What a takedown reaches besides the text that it names.

use itertools::Itertools;

use crate::commons::Commons;
use crate::record::{Kind, Name, Record};
use crate::standing::Facts;
use crate::wire::{Code, Problem, Reach};

const SIGNERS_SHOWN: usize = 5;

impl Commons {
    /// `None` unless the record is a takedown.
    pub fn reach(&self, record: &Record) -> Result<Option<Reach>, Problem> {
        let (Some(Kind::Takedown), Some(subject)) = (record.kind(), record.subject()) else {
            return Ok(None);
        };
        let view = self.store.view()?;
        let judge = self.judge(&view);
        let signers = judge.bystanders(subject)?.into_iter().take(SIGNERS_SHOWN);
        Ok(Some(Reach {
            trials: judge.unerased_trials(subject)?,
            shared_with: signers.map(|key| self.signer(key)).try_collect()?,
        }))
    }

    /// A trial quotes its schema's SQL. Only a takedown of its own can take it out of the log, but
    /// nothing shows it once the schema is erased.
    pub fn check_not_withheld(&self, name: Name) -> Result<(), Problem> {
        let view = self.store.view()?;
        let Some(held) = view.held(name)? else { return Ok(()) };
        if held.takedown.is_some() || !self.judge(&view).is_withheld(&held)? {
            return Ok(());
        }
        let detail =
            format!("{name} is a trial of a record that was taken down, and may quote it.");
        Err(Problem::new(Code::TakenDown, detail))
    }
}
