//! Request bodies, read within a size, a deadline and the server's budget.

use std::sync::LazyLock;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use http_body_util::BodyExt;
use regex::bytes::Regex;

use super::App;
use crate::record::MAX_DRAFT_BYTES;
use crate::wire::{Code, Problem};

const BODY_TIME: Duration = Duration::from_secs(20);
/// Several times what a record has with every list full.
const MAX_CALL_VALUES: usize = 2_000;

/// Read whatever its `Content-Type`.
pub struct Body<const LIMIT: usize = MAX_DRAFT_BYTES>(pub Bytes);

impl<const LIMIT: usize> FromRequest<App> for Body<LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        let read = tokio::time::timeout(BODY_TIME, read(request.into_body(), LIMIT, app)).await;
        let too_slow = |_| {
            let detail = format!("The body did not arrive within {} s.", BODY_TIME.as_secs());
            Problem::new(Code::TooSlow, detail)
        };
        read.map_err(too_slow)?.map(Self)
    }
}

/// A JSON-RPC call. The protocols' libraries read it into a tree, which can take a hundred times the
/// memory of its text, so its values are counted first.
pub struct Call(pub Bytes);

impl Call {
    pub fn check(json: &[u8]) -> Result<(), Problem> {
        /// A string, which is passed over, or what comes before a value in a list or an object.
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"?|[\[{,]"#).expect("a fixed pattern")
        });

        let mut values = TOKEN.find_iter(json).filter(|token| token.as_bytes()[0] != b'"');
        if values.nth(MAX_CALL_VALUES).is_some() {
            let detail = format!("A call has at most {MAX_CALL_VALUES} JSON values.");
            return Err(Problem::new(Code::TooLarge, detail));
        }
        Ok(())
    }
}

impl FromRequest<App> for Call {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        let Body::<MAX_DRAFT_BYTES>(json) = Body::from_request(request, app).await?;
        Self::check(&json).map(|()| Self(json))
    }
}

async fn read(mut body: axum::body::Body, limit: usize, app: &App) -> Result<Bytes, Problem> {
    let too_large = || Problem::too_large("The body", limit);
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let announced = body.size_hint().exact().map_or(limit, |size| size as usize);
    let (mut bytes, mut loan) = (Vec::new(), app.uploads.loan());
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Problem::new(Code::Malformed, "The body was cut short."))?;
        let Some(data) = frame.data_ref() else { continue };
        let size = bytes.len() + data.len();
        if size > limit {
            return Err(too_large());
        }
        // Room is paid for as bytes come, so announcing a large body ties up nothing.
        let room = size.next_power_of_two().min(announced).max(size);
        loan.cover(room)?;
        bytes.reserve_exact(room - bytes.len());
        bytes.extend_from_slice(data);
    }
    Ok(loan.attach(bytes.into()))
}
