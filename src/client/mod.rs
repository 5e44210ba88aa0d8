//! A client of a commons. It verifies hashes, signatures and proofs itself, and keeps each record
//! on disk until the commons has answered for it.
//!
//! ```no_run
//! use cairn::client::Client;
//! use cairn::identity::Identity;
//! use cairn::record::{Draft, Kind};
//!
//! let client = Client::new("http://127.0.0.1:7420", "cairn-state")?;
//! let identity = Identity::generate()?;
//! client.publish(Draft::new(Kind::Profile).with("name", "Billing agent").normalise()?, &identity)?;
//! let record = Draft::new(Kind::Postmortem).with("title", "Charged twice").with("body", "…");
//! let receipt = client.publish(record.normalise()?, &identity)?;
//! let bundle = client.verify(receipt.entry.name)?;
//! assert!(bundle.signed().entries().contains(&receipt.entry));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every call blocks. From async code, use something like `tokio::task::spawn_blocking`.

pub(crate) mod access;
pub(crate) mod audit;
mod bundle;
mod erased;
mod error;
pub(crate) mod events;
pub(crate) mod feed;
mod fetch;
mod home;
pub(crate) mod http;
mod outbox;
pub(crate) mod pin;
mod publish;
mod search;
pub(crate) mod site;

use std::path::PathBuf;
use std::sync::Arc;

use self::access::Access;
pub use self::bundle::Bundle;
pub use self::error::Error;
pub use self::fetch::SignedRecord;
pub(crate) use self::home::Home;
use self::http::Http;
pub use self::outbox::{Letter, Outbox};
pub use self::publish::Receipt;
pub use self::search::{Found, Results};
use crate::log::LogKey;
use crate::wire::TokenError;

/// One commons, and what this machine remembers of it.
#[derive(Clone)]
pub struct Client {
    http: Http,
    home: Home,
    expected_key: Option<LogKey>,
}

impl Client {
    /// `server` is the commons' address. Pinned keys, the outbox and receipts are kept under
    /// `home`, which several processes may share. Nothing is sent or written yet.
    pub fn new(server: &str, home: impl Into<PathBuf>) -> Result<Self, Error> {
        Ok(Self { http: Http::new(server)?, home: Home::at(home), expected_key: None })
    }

    /// Demands this log key, and pins it in place of any other. Without this, the key that the
    /// commons first shows is pinned.
    #[must_use]
    pub fn with_log_key(mut self, key: LogKey) -> Self {
        self.expected_key = Some(key);
        self
    }

    /// Sends a reader's token, which a private commons asks for. It goes to this commons alone,
    /// since no redirect is followed.
    pub fn with_token(mut self, token: &str) -> Result<Self, Error> {
        let token = token.parse().map_err(|why: TokenError| Error::Access(why.to_string()))?;
        self.http.access.add_token(&token).map(|()| self)
    }

    /// Sends a header with every request, such as the login that a proxy asks for.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        self.http.access.add_header(name, value).map(|()| self)
    }

    pub(crate) fn with_access(mut self, access: Access) -> Self {
        self.http.access = access;
        self
    }

    /// How often a request is sent again after a time-out, a 429 or a 5xx. The default is 5.
    #[must_use]
    pub fn with_retries(mut self, retries: usize) -> Self {
        self.http.retries = retries;
        self
    }

    /// Sets a function that is told what the client does by itself, such as retrying, pinning a log
    /// key or declaring an identity.
    #[must_use]
    pub fn with_notices(mut self, on_notice: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.http.notify = Arc::new(on_notice);
        self
    }

    /// The commons' address, without a final slash.
    pub fn server(&self) -> &str {
        &self.http.base
    }

    pub fn outbox(&self) -> Outbox {
        Outbox::at(self.folder())
    }

    pub(crate) fn site(&self) -> site::Site {
        site::Site::Remote(self.http.clone())
    }

    fn folder(&self) -> PathBuf {
        self.home.server(self.server())
    }

    pub(crate) fn notice(&self, text: &str) {
        (self.http.notify)(text);
    }
}
