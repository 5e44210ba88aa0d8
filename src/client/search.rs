//! Searching. Results are the commons' word: [`Client::verify`] checks one.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Client, Error};
use crate::identity::Key;
use crate::log::Time;
use crate::record::Name;

/// One page of results.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    pub results: Vec<Found>,
    /// The `cursor` of the next page.
    pub next: Option<String>,
    /// No record has every word, so these have some of them.
    #[serde(default)]
    pub partial: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Found {
    pub name: Name,
    pub kind: String,
    pub title: String,
    /// The passage that matched, or else the opening.
    pub snippet: String,
    pub time: Time,
    pub publisher: Publisher,
    /// The reply's other fields, such as `standing`, `review` and `trials`.
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

/// A record's first signer in this commons.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Publisher {
    pub key: Key,
    /// Names are not unique: show the key's fingerprint with it.
    pub name: Option<String>,
    /// A server has handled the private key.
    pub hosted: bool,
    /// The record that revoked the key.
    pub revoked: Option<Name>,
    /// An earlier key whose name looks like this one's.
    pub resembles: Option<Key>,
}

impl Publisher {
    /// What a reader should know before trusting the name.
    pub(crate) fn cautions(&self) -> impl Iterator<Item = &'static str> {
        let said = [
            (self.revoked.is_some(), "revoked"),
            (self.hosted, "hosted by a server"),
            (self.resembles.is_some(), "named like an earlier key"),
        ];
        said.into_iter().filter_map(|(applies, words)| applies.then_some(words))
    }
}

impl Client {
    /// Takes the parameters of `GET /api/records`, such as `("q", "charged twice")`.
    pub fn search<'a>(
        &self,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Results, Error> {
        self.search_as(parameters)
    }

    pub(crate) fn search_as<'a, T: DeserializeOwned>(
        &self,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<T, Error> {
        self.http.get_json(&format!("api/records?{}", query(parameters)))
    }
}

pub(super) fn query<'a>(parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish()
}
