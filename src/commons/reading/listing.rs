//! A request for a search or a listing, as every door makes it.

use itertools::Itertools;
use serde_json::{Value as Json, json};
use unicode_normalization::UnicodeNormalization;

use crate::identity::{Key, KeyError};
use crate::record::field::{Field, Type};
use crate::record::{Kind, schema};
use crate::store::catalog::{Facet, Search, Words};
use crate::wire::{Code, Problem};

const MAX_FILTERS: usize = 16;
const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 100;

/// A request for a page of records.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// The parameters that were understood, less the cursor, for making links.
    parameters: Vec<(String, String)>,
    pub(in crate::commons) search: Search,
    pub(in crate::commons) signers: Vec<Key>,
    pub(in crate::commons) fleets: Vec<Key>,
}

impl Listing {
    /// In bytes.
    pub const MAX_QUERY: usize = 16 * 1024;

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
        let words = "Plain words, phrases in double quotes, a pasted error, or a record's name.";
        let all = "Also list what was superseded, retracted or void.";
        let limit = json!({"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT});
        let mut described = vec![
            ("q", json!({"type": "string", "maxLength": Self::MAX_QUERY, "description": words})),
            ("signer", text("Only what this key signed.")),
            ("fleet", text("Only what this key, those it vouches for, or their delegates signed.")),
            ("all", json!({"type": "boolean", "description": all})),
            ("limit", limit),
            ("cursor", text("A page's `next` or `previous`.")),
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
            "q" if value.len() > Self::MAX_QUERY => {
                return Err(format!(
                    "the query is longer than {} KiB. Keep the error's message and the frames \
                     nearest to it",
                    Self::MAX_QUERY / 1024
                ));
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
                let Some(facet) = Facet::named(name) else { return Ok(None) };
                // No value has a comma: in a record too, one parts two values.
                let either = value.split(',').filter(|value| !value.trim().is_empty());
                let either: Vec<_> = either.map(|it| facet_value(facet, it)).try_collect()?;
                if either.len() > MAX_FILTERS {
                    return Err(format!("give at most {MAX_FILTERS} values"));
                }
                if either.is_empty() {
                    return Ok(None);
                }
                let kept = either.join(",");
                search.lessons_only &= facet != Facet::Kind;
                search.facets.push((facet, either));
                return Ok(Some(kept));
            }
        }
        Ok(Some(value.to_owned()))
    }

    /// The same, as a feed has it: only close matches, and the newest first.
    pub fn for_feed(mut self) -> Self {
        (self.search.newest_close, self.search.cursor) = (true, None);
        self
    }

    /// How many records a page has.
    pub fn limit(&self) -> usize {
        self.search.limit
    }

    /// Whether a filter asks for this value alone, by any of its names.
    pub fn requires(&self, facet: Facet, value: &str) -> bool {
        let mut used = self.search.facets.iter().filter(|(used, _)| *used == facet);
        used.any(|(_, either)| either.iter().all(|used| facet.key_of(used) == facet.key_of(value)))
    }

    /// Every parameter but the query.
    pub fn filters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parameters().filter(|(name, _)| *name != "q")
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
