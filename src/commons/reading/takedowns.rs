//! What a takedown reaches besides the text that it names.

use itertools::Itertools;

use crate::commons::Commons;
use crate::identity::{Key, Signature};
use crate::record::{Kind, Name, Record};
use crate::standing::{Facts, Held, Judge};
use crate::store::View;
use crate::wire::{Code, Preview, Problem, Reach};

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

    /// Whether a moderator of this commons has signed the [request](Preview::request_for) for this
    /// takedown's preview.
    pub fn is_moderators_request(
        &self,
        takedown: &Record,
        signer: Key,
        signature: &Signature,
    ) -> Result<bool, Problem> {
        let is_in_order = takedown.kind() == Some(Kind::Takedown)
            && takedown.key("commons") == Some(self.log_key().key())
            && self.settings.in_force(&self.store).moderators.contains(&signer)
            && signer.signed(Preview::request_for(takedown.name()).as_bytes(), signature);
        Ok(is_in_order && self.judge(&self.store.view()?).key(signer)?.revocations.first.is_none())
    }

    pub fn check_not_withheld(&self, name: Name) -> Result<(), Problem> {
        let view = self.store.view()?;
        view.held(name)?.map_or(Ok(()), |held| check_not_withheld(&Judge::new(&view, &[]), &held))
    }
}

/// A trial quotes its schema's SQL. Only a takedown of its own can take it out of the log, but
/// nothing shows it once the schema is erased.
pub(super) fn check_not_withheld(judge: &Judge<View>, held: &Held) -> Result<(), Problem> {
    if held.takedown.is_some() || !judge.is_withheld(held)? {
        return Ok(());
    }
    let name = held.first.name;
    let detail = format!("{name} is a trial of a record that was taken down, and may quote it.");
    Err(Problem::new(Code::TakenDown, detail))
}
