//! Search results for a model. They are kept short to save tokens: empty fields are left out, and
//! `get` has the details.

use std::collections::HashSet;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Foreign, Notice, Quoted};
use crate::record::Name;
use crate::review::Outcome;
use crate::wire::{About, Brief, Found, Results, Standing, Void};

#[derive(Serialize, JsonSchema)]
pub struct Hits {
    notice: Notice,
    /// A commons that could not be searched, whose lessons are missing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<Foreign>,
    results: Vec<Quoted<Hit>>,
    /// The cursor of the next page.
    next: Option<Foreign>,
    nothing_close: bool,
}

#[derive(Serialize, JsonSchema)]
struct Hit {
    #[serde(flatten)]
    line: Line,
    snippet: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    close: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    about: Option<About>,
    /// The commons that it is in, if there are two.
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<String>,
}

/// A record in a list.
#[derive(Serialize, JsonSchema)]
pub struct Line {
    name: Name,
    kind: String,
    title: String,
    /// When the incident began.
    #[serde(skip_serializing_if = "Option::is_none")]
    occurred: Option<String>,
    /// The author's name, and its key's fingerprint.
    by: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    trusted: bool,
    /// Unless it is current.
    #[serde(skip_serializing_if = "Option::is_none")]
    standing: Option<Standing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    void: Option<Void>,
    /// What speaks for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    evidence: Vec<String>,
    /// What speaks against it or its author.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cautions: Vec<String>,
}

impl From<Brief> for Line {
    fn from(brief: Brief) -> Self {
        let Brief { name, kind, title, occurred, mut backing, review, reproductions, .. } = brief;
        // Do not warn that a trusted key is hosted. Whoever chose to trust it knew that.
        for signer in backing.author.iter_mut().chain([&mut backing.publisher]) {
            signer.hosted &= !signer.trusted;
        }
        let (author, tally) = (backing.author(), backing.tally);
        let passes = backing.passes();
        let confirmed = (tally.confirmed > 0).then(|| {
            format!("confirmed by {} ({} trusted)", tally.confirmed, tally.trusted.confirmed)
        });
        let reproduced = (reproductions > 0).then(|| format!("reproductions: {reproductions}"));
        let review = review.filter(|outcome| matches!(outcome, Outcome::Fail | Outcome::Warn));
        let review = review.map(|outcome| format!("review: {}", outcome.in_words()));
        let author_name = author.name.as_deref().unwrap_or("no name");
        Self {
            name,
            kind,
            title,
            occurred,
            by: format!("{author_name} ({})", author.key.fingerprint()),
            trusted: backing.trusted,
            standing: Some(backing.standing).filter(|it| *it != Standing::Current),
            void: backing.void,
            evidence: passes.chain(confirmed).chain(reproduced).collect(),
            cautions: backing
                .cautions()
                .into_iter()
                .chain(backing.signer_cautions())
                .chain(review)
                .collect(),
        }
    }
}

impl Line {
    /// For a revision that its lesson's author has not signed.
    pub fn proposed(mut self) -> Self {
        self.cautions.insert(0, "only a proposed revision, by another author".into());
        self
    }
}

impl Hit {
    fn new(Found { brief, snippet, close, about, .. }: Found, from: Option<&str>) -> Quoted<Self> {
        let from = from.map(str::to_owned);
        Quoted(Self { line: brief.into(), snippet: snippet.into(), close, about, from })
    }
}

impl From<Results> for Hits {
    fn from(page: Results) -> Self {
        Self {
            notice: Notice::default(),
            warnings: Vec::new(),
            results: page.results.into_iter().map(|found| Hit::new(found, None)).collect(),
            next: page.next.map(Foreign::from),
            nothing_close: page.nothing_close,
        }
    }
}

impl Hits {
    /// The pages of several commons, each with its address. Their scores cannot be compared, so
    /// close matches come first, and an earlier commons before a later. A record is listed once.
    pub fn merged(
        pages: Vec<(&str, Results)>,
        next: Option<String>,
        warnings: Vec<String>,
    ) -> Self {
        let nothing_close = pages.iter().all(|(_, page)| page.nothing_close);
        let close: HashSet<Name> = pages
            .iter()
            .flat_map(|(_, page)| &page.results)
            .filter(|found| found.close == Some(true))
            .map(|found| found.brief.name)
            .collect();
        let results = pages
            .into_iter()
            .flat_map(|(from, page)| page.results.into_iter().map(move |found| (found, from)))
            .unique_by(|(found, _)| found.brief.name)
            .update(|(found, _)| {
                found.close = found.close.map(|_| close.contains(&found.brief.name))
            })
            .sorted_by_key(|(found, _)| found.close == Some(false))
            .map(|(found, from)| Hit::new(found, Some(from)));
        Self {
            notice: Notice::default(),
            warnings: warnings.into_iter().map(Foreign::from).collect(),
            results: results.collect(),
            next: next.map(Foreign::from),
            nothing_close,
        }
    }
}
