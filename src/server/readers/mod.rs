//! The gate of a private commons. The guard asks it before it routes a request, so no handler has
//! to remember it, and a stranger gets one answer whatever is or is not here.

mod file;
#[cfg(test)]
mod tests;

use axum::http::StatusCode;
use axum::http::header::{self, HeaderMap, HeaderValue};
use axum::response::Response;
use base64::prelude::*;

pub use self::file::Readers;
use super::paths;
use crate::commons::{Address, Quota};
use crate::wire::{Code, Problem};

/// The ways to send a token: each one's name in OpenAPI and the agent card, and what it means.
pub const SCHEMES: [(&str, &str); 2] = [
    ("bearer", "A reader's token, from this commons' operator."),
    ("basic", "Any user name, with a reader's token as the password."),
];

impl Readers {
    /// Takes the token out of the headers, so that nothing further on can log it. Returns it
    /// for [`Self::confirm`], unless the path needs none.
    pub(super) fn admit(
        &self,
        path: &str,
        headers: &mut HeaderMap,
        from: Address,
        quota: &Quota,
    ) -> Result<Option<String>, Problem> {
        let authorization = headers.remove(header::AUTHORIZATION);
        if paths::needs_no_token(path) {
            return Ok(None);
        }
        // This is never limited: a browser asks its user for the password only after a 401.
        let Some(offered) = authorization.as_ref().and_then(offered_token) else {
            return Err(refusal("This commons is private."));
        };
        if self.has(&offered)? {
            return Ok(Some(offered));
        }
        // Only now, so that a neighbour's mistakes cannot lock out a right token.
        quota.spend_wrong_token(from)?;
        Err(refusal("That token is not one of this commons' readers'."))
    }

    /// Checks that a token which was admitted is still a reader's.
    pub(super) fn confirm(&self, token: &str) -> Result<(), Problem> {
        match self.has(token)? {
            true => Ok(()),
            false => Err(refusal("That token is no longer one of this commons' readers'.")),
        }
    }
}

/// An MCP client takes a 401 for the start of an OAuth login, and reports only how that failed.
fn refusal(detail: &str) -> Problem {
    let description = format!(
        "{detail} Cairn has no OAuth login: ask its operator for a reader's token, and have your \
         client send the header Authorization: Bearer TOKEN."
    );
    Problem::new(Code::Unauthorized, detail).with_oauth_error("access_denied", &description)
}

fn offered_token(authorization: &HeaderValue) -> Option<String> {
    let (scheme, credentials) = authorization.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(credentials.trim().to_owned()),
        "basic" => {
            let pair = BASE64_STANDARD.decode(credentials.trim()).ok()?;
            let pair = String::from_utf8_lossy(&pair);
            pair.split_once(':').map(|(_user, password)| password.trim().to_owned())
        }
        _ => None,
    }
}

/// Keeps a reply from shared caches and other sites, and says in a 401 how to send a token.
pub(super) fn keep_private(response: &mut Response) {
    let is_challenge = response.status() == StatusCode::UNAUTHORIZED;
    let headers = response.headers_mut();
    let caching = headers.get(header::CACHE_CONTROL).and_then(|how| how.to_str().ok());
    let caching = format!("private, {}", caching.unwrap_or("no-cache").replace("public, ", ""));
    headers.insert(header::CACHE_CONTROL, caching.try_into().expect("it came from a header"));
    // A browser adds the password to another site's images and scripts too, and whether those
    // load would tell that site which records exist.
    headers.insert("cross-origin-resource-policy", HeaderValue::from_static("same-origin"));
    if is_challenge {
        for challenge in [r#"Basic realm="Cairn""#, r#"Bearer realm="Cairn""#] {
            headers.append(header::WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
        }
    }
}
