//! Posting an alert as a Standard Webhooks request.

use std::time::Duration;

use url::Url;

use super::{Alert, Undelivered};
use crate::client::http::{agent, retry_after};
use crate::log::Time;
use crate::trial::live::Scheme;

const PATIENCE: Duration = Duration::from_secs(20);

/// A chat's address is its password, so no message here shows more of it than the host.
pub struct Hook {
    url: Url,
    secret: Option<String>,
    agent: ureq::Agent,
}

#[derive(Debug, thiserror::Error)]
pub enum HookError {
    #[error("the address to post to must begin with https:// or http://")]
    Address,
    #[error(
        "the webhook's secret must be whsec_ and then base64: make one with \
         `echo whsec_$(openssl rand -base64 32)`"
    )]
    Secret,
}

impl Hook {
    /// Without a secret, requests are not signed.
    pub fn new(url: &str, secret: Option<&str>) -> Result<Self, HookError> {
        let url =
            Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(HookError::Address)?;
        let is_sound =
            |secret| Scheme::StandardWebhooks.key(secret).is_ok_and(|key| !key.is_empty());
        if !secret.is_none_or(is_sound) {
            return Err(HookError::Secret);
        }
        Ok(Self { agent: agent(&url, PATIENCE), url, secret: secret.map(str::to_owned) })
    }

    pub fn post(&self, alert: &Alert) -> Result<(), Undelivered> {
        let body = serde_json::to_string(alert).expect("an alert has only string keys");
        let mut request = self.agent.post(self.url.as_str()).content_type("application/json");
        for (name, value) in self.headers(&alert.id, &body) {
            request = request.header(name, value);
        }
        let host = self.url.origin().ascii_serialization();
        let reply = request.send(&body).map_err(|error| {
            let cause = error.to_string().replace(self.url.as_str(), &host);
            Undelivered::Failed {
                why: format!("could not reach {host}: {cause}"),
                pause: Duration::ZERO,
            }
        })?;
        let why = format!("{host} answered {}", reply.status());
        match reply.status().as_u16() {
            200..300 => Ok(()),
            410 => Err(Undelivered::Closed(why)),
            408 | 429 | 500.. => Err(Undelivered::Failed {
                why,
                pause: retry_after(reply.headers()).unwrap_or_default(),
            }),
            _ => Err(Undelivered::Refused(why)),
        }
    }

    /// The time is the attempt's, since a receiver refuses an old one as a replay.
    fn headers(&self, id: &str, body: &str) -> Vec<(&'static str, String)> {
        let now = Time::now().unix();
        match &self.secret {
            Some(secret) => Scheme::StandardWebhooks.headers(secret, body, id, now),
            None => vec![("webhook-id", id.to_owned()), ("webhook-timestamp", now.to_string())],
        }
    }
}
