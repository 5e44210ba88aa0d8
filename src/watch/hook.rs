//! Posting an alert, with the headers of Standard Webhooks, and reading the answer.

use std::cmp::Reverse;
use std::io::Read;
use std::time::Duration;

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use url::Url;

use super::quote::one_line;
use super::{Alert, Format, Undelivered};
use crate::client::http::{agent, retry_after};
use crate::log::Time;
use crate::plumbing::webhook_signature::Scheme;
use crate::record::visible::shorten;

const POST_TIMEOUT: Duration = Duration::from_secs(20);
const ANSWER_BYTES_READ: u64 = 16 * 1024;
const REASON_LENGTH: usize = 400;
/// A Teams connector answers 200 with these words when it has not posted the message.
const TEAMS_FAILURES: [&str; 2] =
    ["Microsoft Teams endpoint returned HTTP error", "Webhook message delivery failed"];

/// An address to post to. A chat's webhook address is a secret, so messages show only its host.
pub struct Hook {
    url: Url,
    pub format: Format,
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
    /// Without a secret, requests are not signed. Without a format, the address decides.
    pub fn new(url: &str, format: Option<Format>, secret: Option<&str>) -> Result<Self, HookError> {
        let url =
            Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or(HookError::Address)?;
        let is_valid =
            |secret| Scheme::StandardWebhooks.key(secret).is_ok_and(|key| !key.is_empty());
        if !secret.is_none_or(is_valid) {
            return Err(HookError::Secret);
        }
        let format = format.unwrap_or_else(|| Format::of(&url));
        if format == Format::Discord {
            // Otherwise Discord answers before it has saved the message, and reports no failure.
            let others = url.query_pairs().into_owned().filter(|it| it.0 != "wait").collect_vec();
            url.query_pairs_mut().clear().extend_pairs(others).append_pair("wait", "true");
        }
        Ok(Self {
            agent: agent(&url, POST_TIMEOUT),
            url,
            format,
            secret: secret.map(str::to_owned),
        })
    }

    pub fn post(&self, alert: &Alert) -> Result<(), Undelivered> {
        let body = self.format.body(alert);
        let mut request = self.agent.post(self.url.as_str()).content_type("application/json");
        for (name, value) in self.headers(&alert.id, &body) {
            request = request.header(name, value);
        }
        let host = self.url.origin().ascii_serialization();
        let mut reply = request.send(&body).map_err(|error| {
            let cause = error.to_string().replace(self.url.as_str(), &host);
            Undelivered::Failed {
                why: format!("could not reach {host}: {cause}"),
                pause: Duration::ZERO,
            }
        })?;
        let mut answer = Vec::new();
        // The status decides, even if the rest is cut short.
        let _ = reply.body_mut().as_reader().take(ANSWER_BYTES_READ).read_to_end(&mut answer);
        let answer = String::from_utf8_lossy(&answer);
        let why = match self.reason_in(&answer) {
            reason if reason.is_empty() => format!("{host} answered {}", reply.status()),
            reason => format!("{host} answered {}: {reason}", reply.status()),
        };
        let was_dropped =
            self.format == Format::Teams && TEAMS_FAILURES.iter().any(|it| answer.contains(it));
        match reply.status().as_u16() {
            200..300 if was_dropped => Err(Undelivered::Failed { why, pause: Duration::ZERO }),
            200..300 => Ok(()),
            410 => Err(Undelivered::Closed(why)),
            408 | 429 | 500.. => Err(Undelivered::Failed {
                why,
                pause: retry_after(reply.headers()).unwrap_or_default(),
            }),
            400 | 422 if self.format == Format::Webhook => {
                Err(Undelivered::Refused(format!("{why} (if it is a chat, name it with --format)")))
            }
            _ => Err(Undelivered::Refused(why)),
        }
    }

    /// The start of an answer, without the address: Mattermost and many 404 pages repeat it.
    fn reason_in(&self, answer: &str) -> String {
        let url = &self.url;
        let values = url.query().unwrap_or_default().split('&');
        let values = values.map(|pair| pair.split_once('=').map_or(pair, |it| it.1));
        // Short plain words in the path are not hidden. Google Chat's has "messages", which an
        // error may also use.
        let is_word =
            |part: &str| part.len() < 10 && part.bytes().all(|it| it.is_ascii_lowercase());
        let parts = url.path().split('/').filter(|part| !is_word(part));
        let parts = parts.chain(values).chain([url.path()]).chain(url.password());
        let spellings =
            parts.flat_map(|it| [it.into(), percent_decode_str(it).decode_utf8_lossy()]);
        let secrets = spellings.filter(|it| it.len() > 4).sorted_by_key(|it| Reverse(it.len()));
        let hidden = secrets.fold(answer.to_owned(), |text, secret| text.replace(&*secret, "…"));
        shorten(&one_line(&hidden), REASON_LENGTH).into_owned()
    }

    /// The timestamp is that of this attempt, since a receiver refuses an old one as a replay.
    fn headers(&self, id: &str, body: &str) -> Vec<(&'static str, String)> {
        let now = Time::now().unix();
        match &self.secret {
            Some(secret) => Scheme::StandardWebhooks.headers(secret, body, id, now),
            None => vec![("webhook-id", id.to_owned()), ("webhook-timestamp", now.to_string())],
        }
    }
}
