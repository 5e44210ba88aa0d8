//! Judges a signed record against what the commons holds. This happens once, before the write.

use itertools::Itertools;

use super::Address;
use crate::identity::Key;
use crate::log::{Entry, Time};
use crate::record::{FieldError, Kind, Record, Span};
use crate::store::{StoreError, View};
use crate::wire::{Code, Envelope, Problem};

#[derive(Debug, Clone)]
pub struct Policy {
    /// If any are given, only they, the keys they vouch for and moderators may write.
    pub admit: Vec<Key>,
    pub moderators: Vec<Key>,
    pub key_retention: Span,
}

impl Default for Policy {
    fn default() -> Self {
        Self { admit: Vec::new(), moderators: Vec::new(), key_retention: Span::Forever }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Receipt {
    pub entry: Entry,
    /// The entry was there before, and nothing was written.
    pub replayed: bool,
}

/// An envelope whose signature has been checked.
pub(super) struct Candidate {
    pub envelope: Envelope,
    pub from: Address,
    /// Found beforehand, in parallel, and reported in their turn.
    pub credentials: Vec<FieldError>,
    /// Its quota is spent, so judging it again after a lost race is free.
    pub paid: bool,
}

/// What earlier entries say about an envelope. Each variant holds an entry's index.
#[derive(Clone, Copy)]
pub(super) enum Precedent {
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

impl Policy {
    /// The gate. It comes before every other rule, so that a success always replays.
    pub(super) fn precedent(
        &self,
        view: &View,
        envelope: &Envelope,
        now: Time,
    ) -> Result<Option<Precedent>, Problem> {
        let name = envelope.record.name();
        let row = view.record(name)?;
        if let Some(takedown) = row.and_then(|row| row.takedown) {
            return Ok(Some(Precedent::TakenDown(takedown)));
        }
        if let Some(digest) = envelope.key_digest()
            && let Some(binding) = view.binding(digest)?
            && binding.name != name
            && Span::Seconds(u64::try_from(now.unix() - binding.unix_time).unwrap_or(0))
                <= self.key_retention
        {
            return Ok(Some(Precedent::KeyReused(binding.index)));
        }
        Ok(match row {
            Some(_) => view.signature(name, envelope.signer)?.map(Precedent::Published),
            None => None,
        })
    }

    /// The rules for a new entry, in order. `commons` is this log's key.
    pub(super) fn admit(
        &self,
        view: &View,
        commons: Key,
        candidate: &Candidate,
    ) -> Result<(), Problem> {
        let Envelope { record, signer, .. } = &candidate.envelope;
        self.check_signer(view, *signer, record.kind())?;
        check_subject(view, record)?;
        self.check_authority(view, commons, *signer, record)?;
        if !candidate.credentials.is_empty() {
            return Err(Problem::in_fields(Code::SecretFound, candidate.credentials.clone()));
        }
        Ok(())
    }

    fn check_signer(&self, view: &View, signer: Key, kind: Option<Kind>) -> Result<(), Problem> {
        if kind != Some(Kind::Profile) && !view.is_declared(signer)? {
            let detail = format!("{signer} has no profile here: publish one first.");
            return Err(Problem::new(Code::Undeclared, detail));
        }
        if let Some(revocation) = view.revocation(signer)? {
            let detail = format!("{signer} was revoked by entry {}.", revocation.index);
            return Err(Problem::new(Code::Revoked, detail));
        }
        // Whoever has written here can always take it back.
        let steps_back = matches!(kind, Some(Kind::Retraction | Kind::Revocation));
        if steps_back
            || self.admit.is_empty()
            || self.admit.contains(&signer)
            || self.moderators.contains(&signer)
        {
            return Ok(());
        }
        for root in &self.admit {
            if view.vouches_for(*root, signer)? && view.revocation(*root)?.is_none() {
                return Ok(());
            }
        }
        let detail = format!("No key that this commons admits vouches for {signer}.");
        Err(Problem::new(Code::NotAdmitted, detail))
    }

    fn check_authority(
        &self,
        view: &View,
        commons: Key,
        signer: Key,
        record: &Record,
    ) -> Result<(), Problem> {
        let refuse = |detail: &str| Err(Problem::new(Code::NotAllowed, detail));
        if record.key("commons").is_some_and(|named| named != commons) {
            return refuse(&format!("This record is for another commons: this one is {commons}."));
        }
        match (record.kind(), record.subject(), record.key("subject")) {
            (Some(Kind::Takedown), ..) if !self.moderators.contains(&signer) => {
                refuse("Only a moderator of this commons may take a record down.")
            }
            (Some(Kind::Retraction), Some(subject), _)
                if view.signature(subject, signer)?.is_none() =>
            {
                refuse("A key may retract only its own signature, and this one did not sign that.")
            }
            (Some(Kind::Revocation), _, Some(subject))
                if subject != signer && view.first_parent(subject)? != Some(signer) =>
            {
                refuse("Only the key itself, or the parent in its first profile, may revoke it.")
            }
            _ => Ok(()),
        }
    }
}

fn check_subject(view: &View, record: &Record) -> Result<(), Problem> {
    let unknown = |subject: &dyn std::fmt::Display| {
        Problem::new(Code::UnknownSubject, format!("{subject} is not in this commons."))
    };
    match (record.kind(), record.subject(), record.key("subject")) {
        (Some(Kind::Revocation), _, Some(key)) if !view.is_declared(key)? => Err(unknown(&key)),
        (Some(kind), Some(name), _) => {
            let here =
                view.record(name)?.filter(|row| row.takedown.is_none() || kind == Kind::Takedown);
            let found = here.ok_or_else(|| unknown(&name))?.kind();
            if found.is_some_and(|found| kind.subjects().contains(&found)) {
                return Ok(());
            }
            let found = found.map_or("record of another kind", Kind::as_str);
            let message = format!(
                "names a {found}, and must name a {}",
                kind.subjects().iter().format(" or ")
            );
            Err(Problem::in_fields(Code::InvalidRecord, vec![FieldError::new("subject", message)]))
        }
        _ => Ok(()),
    }
}
