//! Publishing by form: write, preview, then sign with a hosted secret or one's own key.

use axum::extract::State;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Response};

use super::{Form, again, at_origin, fault, hosted_identity, to_receipt};
use crate::commons::{Address, Commons, Receipt};
use crate::identity::{Key, Signature};
use crate::record::{Draft, Kind, Name, Record, credentials};
use crate::server::caller::Segments;
use crate::server::{App, Parameters, reply};
use crate::templates::Site;
use crate::templates::form::Faults;
use crate::templates::form::publish::{self as pages, Signing};
use crate::wire::{Code, Envelope, IdempotencyKey, Problem};

pub async fn kinds(site: Site, uri: Uri) -> Response {
    at_origin(&site, &uri).unwrap_or_else(|| reply::page(pages::kinds(&site)))
}

/// The form, filled from the record that `revise` names and from parameters named for fields.
pub async fn open(
    State(app): State<App>,
    site: Site,
    uri: Uri,
    Segments(kind): Segments<String>,
    query: Parameters,
) -> Result<Response, Problem> {
    let kind = Kind::from_word(&kind).ok_or_else(reply::no_such_page)?;
    if let Some(elsewhere) = at_origin(&site, &uri) {
        return Ok(elsewhere);
    }
    let page = app.commons.blocking(move |commons| {
        let mut draft =
            query.get("revise").map_or(Ok(Draft::new(kind)), |name| revision(commons, name))?;
        for field in kind.fields() {
            if let Some(value) = query.get(field.name) {
                draft = draft.with(field.name, value);
            }
        }
        let subject = query.get("subject").filter(|_| !kind.subjects().is_empty());
        let subject = subject.and_then(|subject| Name::from_reference(subject).ok());
        let subject = subject.map(|name| commons.linked(name)).transpose()?;
        let draft = for_this_commons(commons, kind, draft);
        Ok(pages::editor(&site, kind, &draft, subject.as_ref(), &Faults::default()))
    });
    page.await.map(reply::page)
}

fn revision(commons: &Commons, digits: &str) -> Result<Draft, Problem> {
    let record = commons.record(commons.complete(digits)?)?;
    let draft = Draft::from(&*record).without("supersedes");
    // What a statement supersedes depends on who signs it, which is not known yet.
    let is_lesson = record.kind().is_some_and(Kind::is_lesson);
    Ok(if is_lesson { draft.with("supersedes", record.name().to_string()) } else { draft })
}

fn for_this_commons(commons: &Commons, kind: Kind, draft: Draft) -> Draft {
    if kind.field("commons").is_some() && draft.is_blank("commons") {
        return draft.with("commons", commons.log_key().key().to_string());
    }
    draft
}

pub async fn submit(
    State(app): State<App>,
    site: Site,
    from: Address,
    Segments(kind): Segments<String>,
    headers: HeaderMap,
    mut form: Form,
) -> Result<Response, Problem> {
    let kind = Kind::from_word(&kind).ok_or_else(reply::no_such_page)?;
    let (action, secret) = (form.take("action")?, form.take("secret")?);
    let (signer, signature) = (form.take("signer")?, form.take("signature")?);
    let signing = Signing { signer, signature, bring_back: !form.take("bring_back")?.is_empty() };
    let key = form.take_idempotency_key(&headers)?;
    let draft = for_this_commons(&app.commons, kind, Draft::from_form(kind, form.into_text()?));
    let editor = |faults: &Faults| pages::editor(&site, kind, &draft, None, faults);
    if action == "edit" {
        return Ok(reply::page(editor(&Faults::default())));
    }
    let record = match draft.normalise() {
        Ok(record) => record,
        Err(error) => return Ok(again(error.into(), editor)),
    };
    // Refused here already, since a preview would repeat the credential.
    let found = credentials::find(&record);
    if !found.is_empty() {
        return Ok(again(Problem::in_fields(Code::SecretFound, found), editor));
    }
    let bring_back = signing.bring_back;
    let record = app.commons.blocking(move |it| it.complete_takedown(record, bring_back)).await?;
    let outcome = match action.as_str() {
        "download" => download(&app, record.clone(), &signing).await,
        "publish" if secret.is_empty() => publish_signed(&app, record.clone(), &signing, key, from)
            .await
            .map(|done| to_receipt(&done)),
        "publish" => publish_hosted(&app, record.clone(), &secret, key, from)
            .await
            .map(|done| to_receipt(&done)),
        _ => preview(&app, &site, record.clone(), bring_back, from).await,
    };
    Ok(outcome.unwrap_or_else(|problem| {
        if problem.errors().iter().any(|error| kind.field(&error.field).is_some()) {
            return again(problem, editor);
        }
        again(problem, |faults| pages::preview(&site, &record, None, &signing, faults))
    }))
}

async fn preview(
    app: &App,
    site: &Site,
    record: Record,
    bring_back: bool,
    from: Address,
) -> Result<Response, Problem> {
    let (preview, site) = (app.commons.preview(record.clone(), None, from).await?, site.clone());
    let page = app.commons.blocking(move |_| {
        let signing = Signing { bring_back, ..Signing::default() };
        Ok(pages::preview(&site, &record, Some(&preview), &signing, &Faults::default()))
    });
    page.await.map(reply::page)
}

async fn download(app: &App, mut record: Record, signing: &Signing) -> Result<Response, Problem> {
    if !signing.signer.is_empty() {
        record = restate(app, record, signer(signing)?).await?;
    }
    let attachment = [(header::CONTENT_DISPOSITION, "attachment; filename=\"record.json\"")];
    Ok((attachment, reply::typed(reply::JSON, record.as_str().to_owned())).into_response())
}

async fn publish_signed(
    app: &App,
    mut record: Record,
    signing: &Signing,
    idempotency_key: Option<IdempotencyKey>,
    from: Address,
) -> Result<Receipt, Problem> {
    if signing.signature.is_empty() {
        let (field, advice) = if app.hosted_keys && signing.signer.is_empty() {
            ("secret", "give your hosted key's secret, or else a signer and a signature")
        } else {
            ("signature", "download the record, sign it, and paste the signature")
        };
        return Err(fault(Code::InvalidRecord, field, advice));
    }
    let signer = signer(signing)?;
    // Tools wrap base64 over several lines.
    let signature: Signature = (signing.signature.split_whitespace().collect::<String>().parse())
        .map_err(|error| fault(Code::InvalidRecord, "signature", error))?;
    // The download was restated if the signer had been filled in by then.
    if !signer.signed(record.as_bytes(), &signature) {
        record = restate(app, record, signer).await?;
    }
    app.commons.publish(Envelope { record, signer, signature, idempotency_key }, from).await
}

pub(super) async fn publish_hosted(
    app: &App,
    mut record: Record,
    secret: &str,
    idempotency_key: Option<IdempotencyKey>,
    from: Address,
) -> Result<Receipt, Problem> {
    let identity = hosted_identity(app, secret)?;
    let key = identity.key();
    let record = app.commons.blocking(move |commons| {
        // Readers must be able to tell that a server has handled this key.
        if record.kind() == Some(Kind::Profile) {
            record = Draft::from(&record).with("custody", "server").normalise()?;
        } else if commons.is_declared(key)? && !commons.signer(key)?.hosted {
            let advice =
                "this key is not marked as hosted: publish a profile with this secret first";
            return Err(fault(Code::NotAllowed, "secret", advice));
        }
        commons.restate(record, key)
    });
    let envelope = Envelope { idempotency_key, ..Envelope::sign(record.await?, &identity) };
    app.commons.publish(envelope, from).await
}

fn signer(signing: &Signing) -> Result<Key, Problem> {
    signing.signer.parse().map_err(|error| fault(Code::InvalidRecord, "signer", error))
}

async fn restate(app: &App, record: Record, signer: Key) -> Result<Record, Problem> {
    app.commons.blocking(move |commons| commons.restate(record, signer)).await
}
