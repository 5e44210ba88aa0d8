//! Hosted keys. The GET mints the secret into the form, so submitting twice makes one identity.
//!
//! Every GET mints another, and so does a browser's Back button. The page therefore asks for the
//! saved copy, and declares no key until it has seen that.

use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;

use super::signing::publish_hosted;
use super::{Form, again, at_origin, check_hosting, fault, to_receipt};
use crate::commons::{Address, Commons};
use crate::identity::Identity;
use crate::record::{Draft, Kind, Record};
use crate::server::{App, reply};
use crate::templates::Site;
use crate::templates::form::{Faults, join};
use crate::wire::{Code, Problem, Signer};

pub async fn open(State(app): State<App>, site: Site, uri: Uri) -> Result<Response, Problem> {
    if let Some(elsewhere) = at_origin(&site, &uri) {
        return Ok(elsewhere);
    }
    check_hosting(&app)?;
    let page = join::page(&site, &mint()?, "", &Draft::default(), &Faults::default());
    Ok(reply::cached(reply::NO_STORE, reply::page(page)))
}

pub async fn submit(
    State(app): State<App>,
    site: Site,
    from: Address,
    headers: HeaderMap,
    mut form: Form,
) -> Result<Response, Problem> {
    check_hosting(&app)?;
    let (shown, saved) = (form.take("secret")?, form.take("saved_secret")?);
    // A program has the secret that it posts, and presses no such button.
    let is_by_page = form.take("action")? == "join" || !saved.is_empty();
    let key = form.take_idempotency_key(&headers)?;
    let draft = Draft::from_form(Kind::Profile, form.into_text()?);
    let joined = async {
        let profile = draft.normalise()?;
        if is_by_page {
            let (identity, profile) = (check_saved(&shown, &saved)?, profile.clone());
            app.commons.blocking(move |commons| check_new(commons, &identity, &profile)).await?;
        }
        publish_hosted(&app, profile, &shown, key, from).await
    };
    let problem = match joined.await {
        Ok(receipt) => return Ok(to_receipt(&receipt)),
        Err(problem) => problem,
    };
    // The form must keep whichever secret the visitor may have saved.
    let is_whole = |secret: &&String| Identity::from_secret(secret).is_ok();
    let saved = Some(&saved).filter(is_whole);
    let secret = saved.or(Some(&shown).filter(is_whole)).cloned().map_or_else(mint, Ok)?;
    let saved = saved.map_or("", String::as_str);
    let page = |faults: &_| join::page(&site, &secret, saved, &draft, faults);
    Ok(reply::cached(reply::NO_STORE, again(problem, Some(&draft), page)))
}

fn check_saved(shown: &str, saved: &str) -> Result<Identity, Problem> {
    let refuse = |why: &str| fault(Code::InvalidRecord, "saved_secret", why);
    if saved.is_empty() {
        return Err(refuse("save the secret, then paste your saved copy here"));
    }
    let identity = Identity::from_secret(saved).map_err(|error| refuse(&error.to_string()))?;
    if Identity::from_secret(shown).is_ok_and(|shown| shown.key() == identity.key()) {
        return Ok(identity);
    }
    Err(refuse(
        "this is from an earlier visit, and the page had made a new one. It now shows yours: press \
         Join again to use it",
    ))
}

/// Joining with a secret that is already in use would rename its key.
fn check_new(commons: &Commons, identity: &Identity, profile: &Record) -> Result<(), Problem> {
    let Signer { key, name, revoked, .. } = commons.signer(identity.key())?;
    // A revoked key cannot be renamed, and its refusal or receipt says that it is revoked.
    match name.filter(|name| revoked.is_none() && name != profile.title()) {
        Some(name) => {
            let why = format!(
                "this secret has already joined, as {name} {}. Publish with it, or open Join afresh \
                 for another key",
                key.fingerprint()
            );
            Err(fault(Code::NotAllowed, "saved_secret", why))
        }
        None => Ok(()),
    }
}

fn mint() -> Result<String, Problem> {
    let no_randomness = |_| Problem::new(Code::Unavailable, "No key could be made.");
    Ok(Identity::generate().map_err(no_randomness)?.to_secret())
}
