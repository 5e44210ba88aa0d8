//! What gets a request into a private commons, or past a proxy that asks for a login.

use ureq::http::header::{self, HeaderMap, HeaderName, HeaderValue};

use super::Error;
use crate::wire::Token;

/// Headers that go with every request to one commons. No error quotes them.
#[derive(Clone, Default)]
pub struct Access(HeaderMap);

impl Access {
    pub fn add_token(&mut self, token: &Token) -> Result<(), Error> {
        self.add_header("authorization", &format!("Bearer {}", token.secret()))
    }

    pub fn add_header(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let refuse = |why: &str| Error::Access(why.to_owned());
        let name = HeaderName::try_from(name.trim())
            .map_err(|_| refuse("a header's name has only letters, digits and hyphens"))?;
        let mut value = HeaderValue::try_from(value.trim())
            .map_err(|_| refuse("a header's value is one line of text"))?;
        if value.is_empty() {
            return Err(refuse(&format!("the {name} header has no value")));
        }
        if [header::CONTENT_LENGTH, header::CONTENT_TYPE, header::TRANSFER_ENCODING].contains(&name)
        {
            return Err(refuse(&format!("the client sets the {name} header itself")));
        }
        if name == header::AUTHORIZATION && self.has_token() {
            return Err(refuse(
                "a token travels in the Authorization header, and a request has only one: give \
                 the proxy its login in another header",
            ));
        }
        value.set_sensitive(true);
        self.0.append(name, value);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has_token(&self) -> bool {
        self.0.contains_key(header::AUTHORIZATION)
    }

    pub(super) fn add_to<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        self.0.iter().fold(request, |request, (name, value)| request.header(name, value))
    }
}
