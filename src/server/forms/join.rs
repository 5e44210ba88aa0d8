//! Hosted keys. The GET mints the secret into the form, so submitting twice makes one identity.

use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;

use super::publish::publish_hosted;
use super::{Form, again, at_origin, check_hosting, to_receipt};
use crate::commons::Address;
use crate::identity::Identity;
use crate::record::{Draft, Kind};
use crate::server::{App, reply};
use crate::templates::Site;
use crate::templates::form::{Faults, join};
use crate::wire::{Code, Problem};

pub async fn open(State(app): State<App>, site: Site, uri: Uri) -> Result<Response, Problem> {
    if let Some(elsewhere) = at_origin(&site, &uri) {
        return Ok(elsewhere);
    }
    check_hosting(&app)?;
    let page = join::page(&site, &mint()?, &Draft::default(), &Faults::default());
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
    let (secret, _) = (form.take("secret")?, form.take("action")?);
    let key = form.take_idempotency_key(&headers)?;
    let draft = Draft::from_form(Kind::Profile, form.into_text()?);
    let joined = async { publish_hosted(&app, draft.normalise()?, &secret, key, from).await };
    Ok(match joined.await {
        Ok(receipt) => to_receipt(&receipt),
        Err(problem) => {
            // The visitor may have saved this secret already, so the form must keep it.
            let secret = if Identity::from_secret(&secret).is_ok() { secret } else { mint()? };
            again(problem, |faults| join::page(&site, &secret, &draft, faults))
        }
    })
}

fn mint() -> Result<String, Problem> {
    let no_randomness = |_| Problem::new(Code::Unavailable, "No key could be made.");
    Ok(Identity::generate().map_err(no_randomness)?.to_secret())
}
