//! The HTTP request that delivers a message.

use std::net::SocketAddr;

use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HOST};

use crate::trial::error::TrialError;
use crate::trial::live::plan::Request;
use crate::trial::live::template::Values;
use crate::trial::moves::Message;

/// Returns the request, and its signature if it is signed.
pub fn build(
    template: &Request,
    message: Message,
    values: &Values,
    worker: SocketAddr,
) -> Result<(hyper::Request<Bytes>, Option<String>), TrialError> {
    let body = values.fill(&template.body);
    let mut headers: Vec<(&str, String)> =
        template.headers.iter().map(|(name, value)| (name.as_str(), values.fill(value))).collect();
    let given = |name: &str| {
        headers.iter().find(|(given, _)| *given == name).map(|(_, value)| value.clone())
    };

    let mut defaults = vec![
        (HOST.as_str().to_owned(), worker.to_string()),
        (CONTENT_TYPE.as_str().to_owned(), "application/json".into()),
    ];
    let mut signature = None;
    if let Some((scheme, secret)) = &template.sign {
        let id = match message {
            Message::Twin => "msg_twin_{{key}}",
            Message::Later => "msg_later_{{key}}",
            _ => "msg_{{key}}",
        };
        let id = given("webhook-id").unwrap_or(values.fill(id));
        let signed = scheme.headers(secret, &body, &id, jiff::Timestamp::now().as_second());
        signature = signed.last().map(|(_, value)| value.clone());
        defaults.extend(signed.into_iter().map(|(name, value)| (name.to_owned(), value)));
    }
    defaults.retain(|(name, _)| given(name).is_none());
    headers.extend(defaults.iter().map(|(name, value)| (name.as_str(), value.clone())));

    let request =
        hyper::Request::builder().method(&template.method).uri(values.fill(&template.path));
    let request =
        headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
    let request = request
        .body(body.into())
        .map_err(|error| TrialError::Plan(format!("message.request: {error}")))?;
    Ok((request, signature))
}
