//! Refuses a revocation that would not do what it says about a theft.

use crate::identity::Key;
use crate::log::Time;
use crate::record::{FieldError, Kind, Record};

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
