//! Finds a key's current profile: the one in the commons, or else the one saved on this machine.

use super::Failure;
use crate::client::{Client, Home};
use crate::identity::Key;
use crate::record::Record;

pub fn standing_profile(client: &Client, home: &Home, key: Key) -> Result<Option<Record>, Failure> {
    Ok(published(client, key)?.map_or_else(|| home.profile(key), |it| Ok(Some(it)))?)
}

/// The key's current profile in this commons. It may have been changed from another machine.
pub fn published(client: &Client, key: Key) -> Result<Option<Record>, Failure> {
    let signer = key.to_string();
    let listed = client.search([("kind", "profile"), ("signer", &signer), ("limit", "1")])?;
    let Some(latest) = listed.results.first() else { return Ok(None) };
    let signed = client.get(latest.name)?;
    // The caller will edit this profile and sign it, so check that this key really signed it.
    let ours = signed.entries().iter().any(|entry| entry.signer == key && entry.kind == "profile");
    Ok(ours.then(|| signed.record().clone()))
}
