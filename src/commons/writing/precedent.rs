//! Recognises an envelope that an earlier entry has already answered.

use crate::commons::{Receipt, Settings};
use crate::log::{Entry, Time};
use crate::record::Span;
use crate::standing::Facts;
use crate::store::{StoreError, View};
use crate::wire::{Code, Envelope, Problem};

/// What earlier entries say about an envelope. Each variant holds an entry's index.
#[derive(Clone, Copy)]
pub(in crate::commons) enum Precedent {
    TakenDown(u64),
    KeyReused(u64),
    Published(u64),
}

impl Precedent {
    /// The answer. `entry` fetches the entry at an index.
    pub fn answer(
        self,
        entry: impl FnOnce(u64) -> Result<Entry, StoreError>,
    ) -> Result<Receipt, Problem> {
        match self {
            Self::Published(index) => Ok(Receipt { entry: entry(index)?, replayed: true }),
            Self::TakenDown(index) => {
                Err(Problem::new(Code::TakenDown, format!("Entry {index} took this record down.")))
            }
            Self::KeyReused(index) => {
                let entry = entry(index)?;
                let detail = format!("This idempotency key first published {}.", entry.name);
                Err(Problem::new(Code::KeyReused, detail).with_receipt(entry))
            }
        }
    }
}

impl Settings {
    /// Looks for a repeat. This comes before every other rule, so that a success always replays.
    pub(in crate::commons) fn precedent(
        &self,
        view: &View,
        envelope: &Envelope,
        now: Time,
    ) -> Result<Option<Precedent>, Problem> {
        let name = envelope.record.name();
        let row = view.held(name)?;
        if let Some(takedown) = row.and_then(|row| row.takedown) {
            return Ok(Some(Precedent::TakenDown(takedown)));
        }
        if let Some(digest) = envelope.key_digest()
            && let Some(binding) = view.binding(digest)?
            && binding.name != *name.as_bytes()
            && Span::Seconds(u64::try_from(now.unix() - binding.unix_time).unwrap_or(0))
                <= self.key_retention.unwrap_or(Span::Forever)
        {
            return Ok(Some(Precedent::KeyReused(binding.index)));
        }
        Ok(match row {
            Some(_) => view.signature(name, envelope.signer)?.map(Precedent::Published),
            None => None,
        })
    }
}
