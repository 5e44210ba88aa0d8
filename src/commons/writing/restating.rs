//! Fields that a signer need not work out: what a statement supersedes, and what a takedown keeps.

use crate::commons::Commons;
use crate::identity::Key;
use crate::record::field::MAX_ITEMS;
use crate::record::{Draft, Fingerprints, Kind, Record};
use crate::wire::Problem;

impl Commons {
    /// The record that makes a profile, attestation, vouch or ban its author's latest.
    ///
    /// Going back to an earlier statement would be a replay, and so change nothing. If the standing
    /// one already says the same, that is the answer; otherwise the new one supersedes it.
    pub fn restate(&self, record: Record, signer: Key) -> Result<Record, Problem> {
        let view = self.store.view()?;
        let judge = self.judge(&view);
        let latest = match (record.kind(), record.subject(), record.key("subject")) {
            _ if !record.list("supersedes").is_empty() => None,
            (Some(Kind::Profile), ..) => judge.latest_profile(signer)?,
            (Some(Kind::Attestation), Some(lesson), _) => {
                judge.latest_attestation(lesson, judge.key(signer)?.author)?
            }
            (Some(Kind::Vouch), _, Some(subject)) => judge.latest_vouch(signer, subject)?,
            (Some(Kind::Ban), _, Some(subject)) => judge.latest_ban(subject)?,
            _ => None,
        };
        let Some(latest) = latest else { return Ok(record) };
        match self.record_at(latest.index)? {
            Some(standing) if standing.says_the_same(&record) && judge.stands(&latest)? => {
                Ok(Record::clone(&standing))
            }
            _ => {
                Ok(Draft::from(&record).with("supersedes", latest.name.to_string()).normalise()?)
            }
        }
    }

    /// Fills in what a takedown leaves empty, so that it erases text and turns no mark. With
    /// `bring_back`, what its subject replaced is current again. Any other record stays as it is.
    pub fn complete_takedown(&self, record: Record, bring_back: bool) -> Result<Record, Problem> {
        let (Some(Kind::Takedown), Some(subject)) = (record.kind(), record.subject()) else {
            return Ok(record);
        };
        let view = self.store.view()?;
        let (judge, mut draft) = (self.judge(&view), Draft::from(&record));
        if bring_back {
            draft = draft.without("superseded");
        } else if draft.is_blank("superseded") {
            let replaced = judge.replaced_by(subject)?.into_iter().take(MAX_ITEMS);
            draft =
                replaced.fold(draft, |draft, name| draft.adding("superseded", name.to_string()));
        }
        if let Some((parent, _)) =
            judge.parent_given_by(subject)?.filter(|_| draft.is_blank("parent"))
        {
            draft = draft.with("parent", parent.to_string());
        }
        // Once the subject is erased, its first takedown has them, and a repeat stays a replay.
        let fingerprints = match judge.held(subject)?.map(|held| (held.takedown, held.first.index))
        {
            Some((Some(takedown), _)) => {
                self.record_at(takedown)?.map(|it| Fingerprints::kept_by(&it))
            }
            Some((None, index)) => self.record_at(index)?.map(|it| Fingerprints::of(&it)),
            None => None,
        };
        Ok(fingerprints.unwrap_or_default().add_to(draft).normalise()?)
    }
}
