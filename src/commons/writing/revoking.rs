//! Refuses a revocation that would not do what it says about a theft or a successor.

use crate::identity::Key;
use crate::log::Time;
use crate::record::{FieldError, Kind, Record};
use crate::standing::KeyStanding;

/// Checks that a revocation's `since` would count. A preview does not know its `signer` yet.
pub fn check_since(record: &Record, signer: Option<Key>, now: Time) -> Result<(), FieldError> {
    let (Some(Kind::Revocation), Some(since)) = (record.kind(), record.unix_time("since")) else {
        return Ok(());
    };
    let why = if record.get("reason") != Some("compromised") {
        "this is for a key that was stolen: give the reason compromised, or leave the time out"
            .into()
    } else if signer.is_some() && signer == record.key("subject") {
        "only its parent can say since when a key was stolen, or a thief could erase its owner's \
         past. Sign with the parent's key, or leave the time out"
            .into()
    } else if since > now.unix() {
        format!(
            "{} is in the future, so nothing would be void: it is now {now}. Give the time, in \
             UTC, of the first entry that was not the owner's",
            Time::from_unix(since)
        )
    } else {
        return Ok(());
    };
    Err(FieldError::new("since", why))
}

/// Checks a parent's further revocation of a key that is known to be stolen since `stolen`. The
/// latest one decides, so one with no time would make the thief's entries count again.
pub fn check_theft_is_kept(revocation: &Record, stolen: Option<Time>) -> Result<(), FieldError> {
    let is_deliberate =
        revocation.get("since").is_some() || revocation.get("reason") == Some("retired");
    match stolen {
        Some(stolen) if !is_deliberate => Err(FieldError::new(
            "since",
            format!(
                "the key is already revoked as stolen since {stolen}, and without a time the \
                 thief's entries would count again. If it was never stolen, give the reason retired"
            ),
        )),
        _ => Ok(()),
    }
}

/// Checks a revocation that hands the `revoked` key's lessons to a `successor`.
pub(super) fn check_successor(
    revocation: &Record,
    signer: Key,
    revoked: &KeyStanding,
    successor: &KeyStanding,
) -> Result<(), FieldError> {
    let (subject, named) = (revocation.key("subject"), revocation.key("successor"));
    if revoked.revocations.is_compromised && revocation.get("reason").is_none() {
        let why = "the key is revoked as compromised, and the latest revocation decides: give that reason again";
        return Err(FieldError::new("reason", why));
    }
    let why = if subject == Some(signer) {
        "only its parent can hand a key's lessons on, or a thief could take them. Sign with the parent's key, or leave this out"
    } else if subject != Some(revoked.author) {
        "the revoked key is a delegate, so its lessons are its parent's already: leave this out"
    } else if successor.declared.is_none() {
        "that key has no profile here: publish one with it first"
    } else if named == subject || successor.revocations.first.or(successor.ban).is_some() {
        "that key is revoked or banned, and can sign nothing: give another"
    } else if named != Some(successor.author) {
        "that key is a delegate: give its parent"
    } else if named != Some(signer) && successor.parent != Some(signer) {
        "that key does not name yours as its parent, so it has not agreed, and you could not revoke it. Make one with `cairn id new --parent`"
    } else if revoked.revocations.successor.is_some_and(|earlier| Some(earlier) != named) {
        "its lessons already have a successor, whose revisions and retractions this would undo. Revoke that key instead, and give it the new successor"
    } else {
        return Ok(());
    };
    Err(FieldError::new("successor", why))
}
