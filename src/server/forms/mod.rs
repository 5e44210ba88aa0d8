//! The door for browsers: forms that need no script and no cookie.

pub mod find_key;
pub mod join;
pub mod publish;
pub mod receipt;
mod signing;
pub mod verify;

use axum::extract::{FromRequest, Multipart, Request};
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use maud::Markup;

use super::{App, Body, api, reply};
use crate::commons::Receipt;
use crate::identity::Identity;
use crate::record::{Draft, FieldError, MAX_DRAFT_BYTES};
use crate::templates::form::Faults;
use crate::templates::{self, Site};
use crate::wire::{Code, IdempotencyKey, Problem};

/// More than any form has, with every list full.
const MAX_FIELDS: usize = 1_000;

/// A submitted form, URL-encoded or multipart.
pub struct Form(Vec<(String, Vec<u8>)>);

impl FromRequest<App> for Form {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        let media_type = request.headers().get(header::CONTENT_TYPE).cloned();
        let Body::<MAX_DRAFT_BYTES>(body) = Body::from_request(request, app).await?;
        let fields = match media_type.filter(|given| given.as_bytes().starts_with(b"multipart/")) {
            Some(media_type) => {
                let mut request = Request::new(body.into());
                request.headers_mut().insert(header::CONTENT_TYPE, media_type);
                let unreadable =
                    || Problem::new(Code::Malformed, "The multipart form is unreadable.");
                parts(request).await.ok_or_else(unreadable)?
            }
            None => {
                // The form parser would silently replace such bytes.
                percent_encoding::percent_decode(&body).decode_utf8().map_err(|_| not_utf8())?;
                let pairs = url::form_urlencoded::parse(&body).into_owned().take(MAX_FIELDS + 1);
                pairs.map(|(name, value)| (name, value.into_bytes())).collect()
            }
        };
        if fields.len() > MAX_FIELDS {
            let detail = format!("A form has at most {MAX_FIELDS} fields.");
            return Err(Problem::new(Code::TooLarge, detail));
        }
        Ok(Self(fields))
    }
}

async fn parts(request: Request) -> Option<Vec<(String, Vec<u8>)>> {
    let (mut form, mut fields) = (Multipart::from_request(request, &()).await.ok()?, Vec::new());
    while fields.len() <= MAX_FIELDS
        && let Some(field) = form.next_field().await.ok()?
    {
        fields.push((field.name()?.to_owned(), field.bytes().await.ok()?.into()));
    }
    Some(fields)
}

impl Form {
    /// Removes a field that is not the record's. One that is absent is empty.
    fn take_bytes(&mut self, wanted: &str) -> Vec<u8> {
        let taken = self.0.extract_if(.., |(name, _)| name == wanted);
        taken.last().map(|(_, value)| value).unwrap_or_default()
    }

    fn take(&mut self, wanted: &str) -> Result<String, Problem> {
        Ok(String::from_utf8(self.take_bytes(wanted)).map_err(|_| not_utf8())?.trim().to_owned())
    }

    fn take_idempotency_key(
        &mut self,
        headers: &HeaderMap,
    ) -> Result<Option<IdempotencyKey>, Problem> {
        let field = Some(self.take("idempotency_key")?).filter(|key| !key.is_empty());
        let field = field.map(|key| key.parse()).transpose()?;
        IdempotencyKey::agreed(field, api::idempotency_key(headers)?)
    }

    fn into_text(self) -> Result<Vec<(String, String)>, Problem> {
        let text = |(name, value)| Ok((name, String::from_utf8(value).map_err(|_| not_utf8())?));
        self.0.into_iter().map(text).collect()
    }
}

fn not_utf8() -> Problem {
    Problem::new(Code::Malformed, "The form is not UTF-8 text: encode it so, and send it again.")
}

fn fault(code: Code, field: &str, message: impl ToString) -> Problem {
    Problem::in_fields(code, vec![FieldError::new(field, message)])
}

/// The form again, with the problem's status and words. The guard gives a program the problem.
fn again(
    problem: Problem,
    draft: Option<&Draft>,
    form: impl FnOnce(&Faults) -> Markup,
) -> Response {
    let faults = Faults::new(problem.clone(), draft);
    let mut response = reply::refusing(&problem, reply::page(form(&faults)));
    // Back can return only to a page that the browser has kept. No field shows a secret again.
    response.headers_mut().remove(header::CACHE_CONTROL);
    response.extensions_mut().insert(problem);
    response
}

fn to_receipt(Receipt { entry, replayed }: &Receipt) -> Response {
    let query = if *replayed { "?replayed=1" } else { "" };
    Redirect::to(&format!("/receipt/{}{query}", entry.index)).into_response()
}

/// What a mirror shows in place of a form.
fn at_origin(site: &Site, uri: &Uri) -> Option<Response> {
    let path = site.origin.as_ref().and(uri.path_and_query())?;
    Some(reply::page(templates::form::at_origin(site, path.as_str())))
}

fn check_hosting(app: &App) -> Result<(), Problem> {
    let detail = "This commons hosts no keys. Sign with your own: `cairn id new` makes one.";
    if app.hosted_keys { Ok(()) } else { Err(Problem::new(Code::NotAllowed, detail)) }
}

fn hosted_identity(app: &App, secret: &str) -> Result<Identity, Problem> {
    check_hosting(app)?;
    Identity::from_secret(secret).map_err(|error| fault(Code::InvalidRecord, "secret", error))
}
