//! What a form's buttons do with a finished record: hand it over to be signed, or publish it.

use axum::http::header;
use axum::response::{IntoResponse, Response};

use super::{fault, hosted_identity};
use crate::commons::{Address, Receipt};
use crate::identity::{Identity, Key, Signature};
use crate::record::{Draft, Kind, Record};
use crate::server::{App, reply};
use crate::templates::form::signing::Signing;
use crate::wire::{Code, Envelope, IdempotencyKey, Problem};

/// Whose key signs.
#[derive(Clone, Copy)]
pub enum Custody {
    Hosted,
    Own,
}

impl Custody {
    /// For Enter and for programs, which do not say. A browser may fill in a secret unasked, so
    /// whatever names another key comes first.
    pub fn implied(app: &App, secret: &str, signing: &Signing) -> Self {
        let hosted = Identity::from_secret(secret).map(|identity| identity.key()).ok();
        let names_another = !signing.signer.is_empty() && signing.signer.parse().ok() != hosted;
        let has_nothing = secret.is_empty() && !app.hosted_keys;
        if !signing.signature.is_empty() || names_another || has_nothing {
            Self::Own
        } else {
            Self::Hosted
        }
    }
}

pub async fn download(
    app: &App,
    mut record: Record,
    signing: &Signing,
) -> Result<Response, Problem> {
    if !signing.signer.is_empty() {
        let signer = signer(signing)?;
        check_own_profile(app, signing, signer).await?;
        record = restate(app, record, signer).await?;
    }
    let attachment = [(header::CONTENT_DISPOSITION, "attachment; filename=\"record.json\"")];
    Ok((attachment, reply::typed(reply::JSON, record.as_str().to_owned())).into_response())
}

pub async fn publish(
    app: &App,
    record: Record,
    (custody, secret): (Custody, &str),
    signing: &Signing,
    idempotency_key: Option<IdempotencyKey>,
    from: Address,
) -> Result<Receipt, Problem> {
    match custody {
        Custody::Own => publish_signed(app, record, signing, idempotency_key, from).await,
        Custody::Hosted if secret.is_empty() => {
            let advice = "give your hosted key's secret, or else sign with your own key";
            Err(fault(Code::InvalidRecord, "secret", advice))
        }
        Custody::Hosted => {
            check_own_profile(app, signing, hosted_identity(app, secret)?.key()).await?;
            publish_hosted(app, record, secret, idempotency_key, from).await
        }
    }
}

async fn publish_signed(
    app: &App,
    mut record: Record,
    signing: &Signing,
    idempotency_key: Option<IdempotencyKey>,
    from: Address,
) -> Result<Receipt, Problem> {
    if signing.signature.is_empty() {
        let advice = "download the record, sign it, and paste the signature";
        return Err(fault(Code::InvalidRecord, "signature", advice));
    }
    let signer = signer(signing)?;
    check_own_profile(app, signing, signer).await?;
    // Tools wrap base64 over several lines.
    let signature: Signature = (signing.signature.split_whitespace().collect::<String>().parse())
        .map_err(|error| fault(Code::InvalidRecord, "signature", error))?;
    // The download was restated if the signer had been filled in by then.
    if !signer.signed(record.as_bytes(), &signature) {
        record = restate(app, record, signer).await?;
    }
    app.commons.publish(Envelope { record, signer, signature, idempotency_key }, from).await
}

pub async fn publish_hosted(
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

/// A profile speaks for whoever signs it, so signing another's would take on their name.
async fn check_own_profile(app: &App, signing: &Signing, signer: Key) -> Result<(), Problem> {
    let Some(profile) = signing.revise else { return Ok(()) };
    if app.commons.blocking(move |commons| commons.own_entry(profile, signer)).await?.is_some() {
        return Ok(());
    }
    let detail = format!(
        "This form updates another key's profile, and would have renamed {} to match it. Nothing \
         was published.",
        signer.fingerprint()
    );
    Err(Problem::new(Code::NotAllowed, detail))
}

fn signer(signing: &Signing) -> Result<Key, Problem> {
    signing.signer.parse().map_err(|error| fault(Code::InvalidRecord, "signer", error))
}

async fn restate(app: &App, record: Record, signer: Key) -> Result<Record, Problem> {
    app.commons.blocking(move |commons| commons.restate(record, signer)).await
}
