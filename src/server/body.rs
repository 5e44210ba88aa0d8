//! Request bodies, read within a size, a deadline and the server's budget.

use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use http_body_util::BodyExt;

use super::App;
use crate::record::MAX_DRAFT_BYTES;
use crate::wire::{Code, Problem};

const BODY_TIME: Duration = Duration::from_secs(20);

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

async fn read(mut body: axum::body::Body, limit: usize, app: &App) -> Result<Bytes, Problem> {
    let too_large = || Problem::too_large("The body", limit);
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let (mut bytes, mut loan) = (Vec::new(), app.uploads.loan());
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Problem::new(Code::Malformed, "The body was cut short."))?;
        let Some(data) = frame.data_ref() else { continue };
        if bytes.len() + data.len() > limit {
            return Err(too_large());
        }
        loan.cover(bytes.len() + data.len())?;
        bytes.extend_from_slice(data);
    }
    Ok(loan.attach(bytes.into()))
}
