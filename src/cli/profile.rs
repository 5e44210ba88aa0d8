//! What a key last said of itself.

use super::Failure;
use crate::client::{Client, Home};
use crate::identity::Key;
use crate::record::Record;

pub fn standing_profile(client: &Client, home: &Home, key: Key) -> Result<Option<Record>, Failure> {
    Ok(published(client, key)?.map_or_else(|| home.profile(key), |it| Ok(Some(it)))?)
}

/// The key's standing profile in this commons, which may have been changed from elsewhere.
pub fn published(client: &Client, key: Key) -> Result<Option<Record>, Failure> {
    let signer = key.to_string();
    let listed = client.search([("kind", "profile"), ("signer", &signer), ("limit", "1")])?;
    let Some(latest) = listed.results.first() else { return Ok(None) };
    let signed = client.get(latest.name)?;
    // It is about to be signed again, so it must be something that this key did say.
    let ours = signed.entries().iter().any(|entry| entry.signer == key && entry.kind == "profile");
    Ok(ours.then(|| signed.record().clone()))
}
