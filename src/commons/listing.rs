//! Search and listings, as every door asks for them.

use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value as Json, json};
use unicode_normalization::UnicodeNormalization;

use super::{Activity, Address, Brief, Commons};
use crate::identity::{Key, KeyError};
use crate::record::field::{Field, Type};
use crate::record::{Kind, schema};
use crate::review::{Outcome, Review};
use crate::store::catalog::{Counts, Facet, Reader, Search, Signers, Snippet, Words};
use crate::store::{StoreError, View};
use crate::wire::{Code, Problem};

const MAX_QUERY: usize = 2_000;
const MAX_FILTERS: usize = 16;
const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 100;

/// A request for a page of records.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// The parameters that were understood, less the cursor, for making links.
    parameters: Vec<(String, String)>,
    search: Search,
    signers: Vec<Key>,
    fleets: Vec<Key>,
}

#[derive(Serialize, JsonSchema)]
pub struct Results {
    pub results: Vec<Found>,
    /// The cursor of the next page.
    pub next: Option<String>,
    /// No record has every word, so these have some of them.
    pub partial: bool,
    #[serde(skip)]
    pub counts: Option<Counts>,
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    #[serde(flatten)]
    pub brief: Brief,
    /// The passage that matched, or else the opening.
    #[serde(serialize_with = "as_plain_text")]
    #[schemars(with = "String")]
    pub snippet: Snippet,
    /// A schema's worst review outcome.
    pub review: Option<Outcome>,
    /// The verdicts of a schema's newest trials, as their signers claim them.
    pub trials: Vec<String>,
}

fn as_plain_text<S: serde::Serializer>(snippet: &Snippet, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(snippet.plain().trim())
}

impl Listing {
    /// Reads `q`, `kind`, `tag`, `system`, `cause`, `outcome`, `gate`, `trial`, `signer`, `fleet`,
    /// `all`, `limit` and `cursor`. Empty and unknown parameters are passed over.
    pub fn parse<K: AsRef<str>, V: AsRef<str>>(
        parameters: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self, Problem> {
        let mut listing = Self::default();
        listing.search.lessons_only = true;
        listing.search.limit = DEFAULT_LIMIT;
        for (name, value) in parameters {
            let (name, value) = (usual_spelling(name.as_ref()), value.as_ref().trim());
            let refuse = |why: String| Problem::new(Code::Malformed, format!("{name}: {why}."));
            if !value.is_empty()
                && let Some(kept) = listing.set(name, value).map_err(refuse)?
            {
                listing.parameters.push((name.to_owned(), kept));
            }
            if listing.parameters.len() > MAX_FILTERS {
                return Err(refuse(format!("a listing takes at most {MAX_FILTERS} parameters")));
            }
        }
        Ok(listing)
    }

    /// The name and JSON Schema of each parameter that [`Self::parse`] reads.
    pub fn described() -> Vec<(&'static str, Json)> {
        let text = |about: &str| json!({"type": "string", "description": about});
        let words = "Words, and phrases in double quotes.";
        let all = "Also list what was superseded or retracted.";
        let limit = json!({"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT});
        let mut described = vec![
            ("q", json!({"type": "string", "maxLength": MAX_QUERY, "description": words})),
            ("signer", text("Only what this key signed.")),
            ("fleet", text("Only what this key, or one that it vouches for, signed.")),
            ("all", json!({"type": "boolean", "description": all})),
            ("limit", limit),
            ("cursor", text("The `next` of the page before.")),
        ];
        described.extend(Facet::ALL.map(|facet| (facet.parameter(), facet_schema(facet))));
        described
    }

    /// Returns the value as links should repeat it, if they should.
    fn set(&mut self, name: &str, value: &str) -> Result<Option<String>, String> {
        let search = &mut self.search;
        let key = || {
            value.parse::<Key>().map_err(|error| match error {
                KeyError::Spelling => format!(
                    "{error}. A fingerprint is only a key's end: the whole key is on its signer's \
                     page, and in `cairn search --json` as publisher.key"
                ),
                _ => error.to_string(),
            })
        };
        match name {
            "q" if value.chars().count() > MAX_QUERY => {
                return Err(format!("shorten the query to {MAX_QUERY} characters"));
            }
            "q" => search.words = Words::parse(value),
            "signer" => self.signers.push(key()?),
            "fleet" => self.fleets.push(key()?),
            "all" => search.include_withdrawn = !["false", "0", "no"].contains(&value),
            "kind" if value == "any" => search.lessons_only = false,
            "limit" => {
                let limit: usize =
                    value.parse().ok().filter(|limit| *limit > 0).ok_or("give a number from 1")?;
                search.limit = limit.min(MAX_LIMIT);
            }
            "cursor" => {
                search.cursor = Some(value.parse()?);
                return Ok(None);
            }
            _ => {
                let Some(facet) = Facet::ALL.into_iter().find(|facet| facet.parameter() == name)
                else {
                    return Ok(None);
                };
                let value = facet_value(facet, value)?;
                search.lessons_only &= facet != Facet::Kind;
                search.facets.push((facet, value.clone()));
                return Ok(Some(value));
            }
        }
        Ok(Some(value.to_owned()))
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.parameters().filter(|(name, _)| *name == wanted).map(|(_, value)| value).last()
    }
}

/// Callers guess a field's own name, or the MCP tool's, and would otherwise go unfiltered.
fn usual_spelling(parameter: &str) -> &str {
    match parameter {
        "query" => "q",
        "tags" => "tag",
        "systems" => "system",
        "causes" => "cause",
        "outcomes" => "outcome",
        other => other,
    }
}

fn facet_schema(facet: Facet) -> Json {
    let (kind, field) = facet.source();
    let Some(field) = kind.field(field) else {
        let kinds: Vec<_> = Kind::ALL.iter().map(|kind| kind.as_str()).chain(["any"]).collect();
        return json!({"type": "string", "enum": kinds, "description": "Lessons, if left out."});
    };
    schema::of_field(&Field { many: false, ..*field })
}

/// A filter's value, spelled as a record would have it.
fn facet_value(facet: Facet, value: &str) -> Result<String, String> {
    let value: String = value.split_whitespace().join(" ").to_lowercase().nfc().collect();
    let (kind, field) = facet.source();
    let words: Vec<&str> = match kind.field(field).map(|field| field.holds) {
        None => Kind::ALL.iter().map(|kind| kind.as_str()).collect(),
        Some(Type::Choice(choices)) => choices.iter().map(|(word, _)| *word).collect(),
        Some(_) => return Ok(value),
    };
    let word = value.replace([' ', '_'], "-");
    if words.contains(&word.as_str()) {
        Ok(word)
    } else {
        Err(format!("give one of {}", words.join(", ")))
    }
}

impl Commons {
    /// A page of the listing, which finds all that was acknowledged before this call. `counted`
    /// also counts the matches by facet, which visits every one.
    pub async fn list(
        self: &Arc<Self>,
        listing: &Listing,
        counted: bool,
        from: Address,
    ) -> Result<Results, Problem> {
        self.quota.spend(Activity::Search, from)?;
        let ((reader, size), listing) = (self.catalog().await?, listing.clone());
        self.blocking(move |commons| {
            let view = commons.store.view()?;
            let search = resolve(&view, listing)?;
            let suspect = |_: &StoreError| commons.cataloguer.suspect();
            let hits = reader.search(&search, size).inspect_err(suspect)?;
            let counts = counted.then(|| reader.count(&search, hits.partial)).transpose()?;
            let mut results = Vec::new();
            for first in hits.firsts {
                results.extend(commons.found(&view, first, &search.words)?);
            }
            Ok(Results {
                results,
                next: hits.next.map(|next| next.to_string()),
                partial: hits.partial,
                counts,
            })
        })
        .await
    }

    pub(super) async fn catalog(&self) -> Result<(Arc<Reader>, u64), Problem> {
        self.cataloguer.covering(self.size()).await
    }

    fn found(&self, view: &View, first: u64, words: &Words) -> Result<Option<Found>, Problem> {
        let Some((brief, record)) = self.brief_at(first)? else { return Ok(None) };
        let review = Review::of(&record).map(|review| review.outcome);
        let trials = if review.is_some() {
            self.trials(view, brief.name, u64::MAX)?.items
        } else {
            Vec::new()
        };
        let trials = trials.into_iter().map(|trial| trial.verdict).unique().collect();
        Ok(Some(Found { brief, snippet: Snippet::of(&record, words), review, trials }))
    }
}

/// Turns signers and fleets into what the catalog can filter by.
fn resolve(view: &View, listing: Listing) -> Result<Search, StoreError> {
    let Listing { mut search, signers, fleets, .. } = listing;
    let fleet = |root: Key| std::iter::once(Ok(root)).chain(view.members(root)).collect();
    for keys in signers.into_iter().map(|key| Ok(vec![key])).chain(fleets.into_iter().map(fleet)) {
        let (keys, mut cosigned): (Vec<Key>, _) = (keys?, Vec::new());
        for signed in keys.iter().flat_map(|key| view.cosigned_by(*key)) {
            let signed = signed?;
            if let Some(row) = view.record(signed.name)?
                && (search.include_withdrawn
                    || view.withdrawn(signed.name, row.kind(), signed.signer)?.is_none())
            {
                cosigned.push(row.first);
            }
        }
        search.signers.push(Signers { keys, cosigned });
    }
    Ok(search)
}
