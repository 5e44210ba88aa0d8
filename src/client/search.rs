//! Searching. Results are the commons' word: [`Client::verify`] checks one.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Client, Error};
use crate::identity::Key;
use crate::log::Time;
use crate::record::Name;
use crate::record::synced::escape;
use crate::wire;

/// One page of results. It keeps whatever the commons says, even in fields of a later release.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    pub results: Vec<Found>,
    /// The `cursor` of the next page.
    pub next: Option<String>,
    /// The cursor of the page before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    /// None of the best results has every word.
    #[serde(default)]
    pub partial: bool,
    /// No record answers much of the query. Any results only share a few words with it.
    #[serde(default)]
    pub nothing_close: bool,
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
    /// The record's first signer in this commons.
    pub publisher: wire::Signer,
    /// The reply's other fields, such as `close`, `standing`, `review` and `trials`.
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

impl Client {
    /// Takes the parameters of `GET /api/records`, such as `("q", "charged twice")`.
    pub fn search<'a>(
        &self,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Results, Error> {
        self.http.get_json(&format!("api/records?{}", query(parameters)))
    }

    /// Like `search`, but parses every field that this release knows.
    pub(crate) fn list<'a>(
        &self,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<wire::Results, Error> {
        self.http.get_json(&format!("api/records?{}", query(parameters)))
    }

    /// A page of what the key's author has synced under this name.
    pub(crate) fn collection(
        &self,
        key: Key,
        name: &str,
        cursor: u64,
    ) -> Result<wire::Collection, Error> {
        let path = format!("api/collections/{key}/{}?cursor={cursor}", escape(name));
        self.http.uncached().get_json(&path)
    }

    /// Every page of a listing.
    pub(crate) fn list_all(&self, parameters: &[(&str, &str)]) -> Result<Vec<wire::Found>, Error> {
        let (mut found, mut cursor) = (Vec::new(), String::new());
        loop {
            let paging = [("limit", "100"), ("cursor", &cursor)];
            let page = self.list(parameters.iter().copied().chain(paging))?;
            let next = page.next.filter(|next| *next != cursor);
            found.extend(page.results);
            let Some(next) = next else { return Ok(found) };
            cursor = next;
        }
    }
}

pub(super) fn query<'a>(parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish()
}
