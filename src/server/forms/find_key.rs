//! From a name, a key or a hosted secret to the key's page. It is a POST, so that no secret is ever
//! part of an address.

use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};

use super::{Form, again, fault, hosted_identity};
use crate::commons::{Activity, Address};
use crate::identity::{Identity, Key};
use crate::server::{App, reply};
use crate::templates::Site;
use crate::templates::form::{Faults, find_key};
use crate::wire::{Code, Problem, Signer};

pub async fn open(site: Site) -> Response {
    reply::page(find_key::page(&site, "", &[], &Faults::default()))
}

pub async fn submit(
    State(app): State<App>,
    site: Site,
    from: Address,
    mut form: Form,
) -> Result<Response, Problem> {
    app.commons.quota().spend(Activity::Search, from)?;
    let (name, secret) = (form.take("name")?, form.take("secret")?);
    let (name, secret) =
        if Identity::looks_like_secret(&name) { (String::new(), name) } else { (name, secret) };
    Ok(match find(&app, name.clone(), &secret).await {
        Ok(found) if found.len() == 1 => {
            Redirect::to(&format!("/id/{}", found[0].key)).into_response()
        }
        Ok(found) => reply::page(find_key::page(&site, &name, &found, &Faults::default())),
        Err(problem) => again(problem, None, |faults| find_key::page(&site, &name, &[], faults)),
    })
}

/// At least one key. A typed name comes first, since a browser may fill in a secret unasked.
async fn find(app: &App, name: String, secret: &str) -> Result<Vec<Signer>, Problem> {
    let (key, field, why) = match (name.is_empty(), secret.is_empty()) {
        (true, true) => return Err(fault(Code::InvalidRecord, "name", "give a name or a key")),
        (true, false) => {
            (Some(hosted_identity(app, secret)?.key()), "secret", "this secret has not joined here")
        }
        (false, _) => (name.parse::<Key>().ok(), "name", "no key here is called that"),
    };
    let mut found = app
        .commons
        .blocking(move |commons| match key {
            Some(key) => Ok(vec![commons.signer(key)?]),
            None => commons.keys_called(&name),
        })
        .await?;
    found.retain(|signer| signer.first_seen.is_some());
    if found.is_empty() { Err(fault(Code::InvalidRecord, field, why)) } else { Ok(found) }
}
