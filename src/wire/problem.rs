//! Refusals, as RFC 9457 problems. Each code has one status, title and remedy.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::log::Entry;
use crate::record::{DraftError, FieldError, Name, credentials};

macro_rules! codes {
    ($($variant:ident = $word:literal, $status:literal, $title:literal, $remedy:literal;)*) => {
        /// Why a request was refused. A problem's `type` ends in `/problems/<code>`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $title] $variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            fn facts(self) -> (&'static str, u16, &'static str, &'static str) {
                match self {
                    $(Self::$variant => ($word, $status, $title, $remedy),)*
                }
            }
        }
    };
}

codes! {
    Malformed = "malformed", 400, "The request is malformed",
        "Mend the part that the detail names. An envelope is a JSON object with record, signer, signature and, if you like, idempotency_key.";
    BadSignature = "bad-signature", 403, "The signature does not match",
        "Sign the record's canonical text, not your draft and not its hash. The reply's canonical field holds that text, and so does POST /api/preview. Add no final line break.";
    Undeclared = "undeclared", 403, "The signer is not declared",
        "Publish a profile with this key first, then send this record again. The two may share a batch.";
    Revoked = "revoked", 403, "The signer is revoked",
        "This key can sign nothing new. Make a new key and declare it.";
    NotAdmitted = "not-admitted", 403, "The signer is not admitted",
        "This commons takes only certain keys and those that they vouch for. Ask one of them to run: cairn vouch YOUR-KEY";
    NotAllowed = "not-allowed", 403, "The signer may not say this",
        "Only a record's own author may retract it; only a key or its first parent may revoke it; only a moderator may take down, ban or lift a ban; a delegate signs only lessons, attestations and trials; and a statement with a commons field must name this commons.";
    ReadOnly = "read-only", 403, "This commons is read-only",
        "It is a mirror, or it lacks its log's private key. Publish at the origin.";
    CrossSite = "cross-site", 403, "The form was sent from another site",
        "Open the form on this site and submit it there.";
    ForeignHost = "foreign-host", 403, "This server does not answer to that host name",
        "Use the commons' own address. Its operator sets that with --public-url, and further names with --allow-host.";
    NotFound = "not-found", 404, "Nothing is here",
        "Check the address. A record is at /r/ followed by its name, or by at least 8 of its first digits.";
    WrongMethod = "wrong-method", 405, "That method is not served here",
        "Use a method that the Allow header lists.";
    TooSlow = "too-slow", 408, "The request arrived too slowly",
        "Send it again. Repeating a request is always safe.";
    UnknownSubject = "unknown-subject", 409, "The subject is not here",
        "Publish the record, or declare the key, that this statement is about. Then send it again.";
    TakenDown = "taken-down", 410, "The record was taken down",
        "A moderator erased this record, and it cannot return. Its page gives the reason.";
    TooLarge = "too-large", 413, "The request is too large",
        "Shorten it to the limit in the detail, or split it into several records that link to each other.";
    InvalidRecord = "invalid-record", 422, "The record is not valid",
        "Mend each field listed in errors, then sign the new canonical text.";
    KeyReused = "key-reused", 422, "The idempotency key was used for another record",
        "The first attempt was published, and this reply holds its receipt. If this was a retry, you are done: do not send it again. To change the text, publish a version whose supersedes names the first, under a new key.";
    SecretFound = "secret-found", 422, "The record holds a credential",
        "Nothing was stored. Remove the credential at the field and line named in errors, and rotate it, since it has left your machine.";
    RateLimited = "rate-limited", 429, "Too many requests",
        "Wait for the seconds in Retry-After, then send the same request again.";
    Internal = "internal", 500, "The server failed",
        "The cause is in the server's log. Tell its operator. Repeating a request is always safe.";
    Unavailable = "unavailable", 503, "The commons is unavailable",
        "Wait for the seconds in Retry-After, then send the same request again. If the first attempt was stored after all, you get its receipt.";
    Expired = "expired", 403, "The delegation has ended",
        "This key signs for its parent, and only for a time. Have the parent make a new one: cairn id delegate --ttl 1h";
    Banned = "banned", 403, "The signer is banned",
        "A moderator has banned this key or its parent, so nothing that it signs counts here. Only a moderator can lift that.";
    Unauthorized = "unauthorized", 401, "A reader's token is needed",
        "Ask this commons' operator for a token. In a browser or a feed reader, give it as the password, with any user name. From a program, send it in the header Authorization: Bearer TOKEN.";
}

impl Code {
    pub fn from_word(word: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|code| code.as_str() == word)
    }

    pub fn as_str(self) -> &'static str {
        self.facts().0
    }

    pub fn status(self) -> u16 {
        self.facts().1
    }

    pub fn title(self) -> &'static str {
        self.facts().2
    }

    /// What to do about it.
    pub fn remedy(self) -> &'static str {
        self.facts().3
    }
}

/// A refusal. Boxed, because it travels in the error half of many results.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
#[schemars(description = "A refusal, as RFC 9457 has it.")]
pub struct Problem(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(inline)]
struct Details {
    /// Ends in `/problems/<code>`, a page that says what to do.
    #[serde(rename = "type")]
    kind: String,
    title: String,
    status: u16,
    detail: String,
    /// Every faulty field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    errors: Vec<FieldError>,
    /// The text that had to be signed.
    #[serde(skip_serializing_if = "Option::is_none")]
    canonical: Option<String>,
    /// What the idempotency key first published.
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<Entry>,
    /// Seconds to wait before sending the same request again.
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after: Option<u64>,
    /// In a 401, for a client that expects OAuth and shows only this and the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_description: Option<String>,
}

impl Problem {
    /// The detail may quote a request, so credentials are taken out of it.
    pub(crate) fn new(code: Code, detail: impl AsRef<str>) -> Self {
        let detail = credentials::redact(detail.as_ref());
        Self(Box::new(Details {
            kind: format!("/problems/{}", code.as_str()),
            title: code.title().into(),
            status: code.status(),
            detail: crate::record::visible::shorten(&detail, 1_000).into_owned(),
            errors: Vec::new(),
            canonical: None,
            receipt: None,
            retry_after: (code == Code::Unavailable).then_some(1),
            error: None,
            error_description: None,
        }))
    }

    pub(crate) fn too_large(what: &str, limit: usize) -> Self {
        Self::new(Code::TooLarge, format!("{what} is over the limit of {limit} bytes."))
    }

    pub(crate) fn in_fields(code: Code, errors: Vec<FieldError>) -> Self {
        let mut problem = Self::new(code, DraftError::Invalid(errors.clone()).to_string());
        problem.0.errors = errors;
        problem
    }

    pub(crate) fn with_canonical(mut self, canonical: &str) -> Self {
        self.0.canonical = Some(canonical.to_owned());
        self
    }

    pub(crate) fn with_receipt(mut self, receipt: Entry) -> Self {
        self.0.receipt = Some(receipt);
        self
    }

    /// Makes it an error of RFC 6749 as well.
    pub(crate) fn with_oauth_error(mut self, error: &str, description: &str) -> Self {
        (self.0.error, self.0.error_description) = (Some(error.into()), Some(description.into()));
        self
    }

    pub(crate) fn with_retry_after(mut self, seconds: u64) -> Self {
        self.0.retry_after = Some(seconds);
        self
    }

    /// `None` for a code that this release does not know.
    pub fn code(&self) -> Option<Code> {
        Code::from_word(self.code_word())
    }

    pub(crate) fn code_word(&self) -> &str {
        self.0.kind.rsplit('/').next().unwrap_or_default()
    }

    pub fn status(&self) -> u16 {
        self.0.status
    }

    pub fn title(&self) -> &str {
        &self.0.title
    }

    pub fn detail(&self) -> &str {
        &self.0.detail
    }

    pub fn errors(&self) -> &[FieldError] {
        &self.0.errors
    }

    pub fn retry_after(&self) -> Option<u64> {
        self.0.retry_after
    }

    /// Whether the very same request may succeed later.
    pub fn is_temporary(&self) -> bool {
        matches!(self.0.status, 408 | 429 | 500..)
    }

    /// For a lesson with the text of one that was taken down.
    pub(crate) fn repeats_erased(erased: Name) -> Self {
        let detail = format!(
            "A moderator took this text down, as {}. Remove what had to go. Another title, top \
             heading, date or tag is not enough: change the text too.",
            erased.short()
        );
        Self::new(Code::TakenDown, detail)
    }
}

impl From<DraftError> for Problem {
    fn from(error: DraftError) -> Self {
        match error {
            DraftError::Invalid(errors) => Self::in_fields(Code::InvalidRecord, errors),
            DraftError::TooLarge(_) | DraftError::EmbeddedImages { .. } => {
                Self::new(Code::TooLarge, error.to_string())
            }
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code_word(), self.0.detail)
    }
}

impl std::error::Error for Problem {}
