//! How the pages of a mirror or a static copy differ: each says first that it is a copy, and how old.

use std::collections::BTreeMap;

use itertools::Itertools;
use maud::{Markup, html};
use url::Url;

use super::text::Text;
use crate::log::Time;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Freshness {
    /// A mirror that had all that its origin had, in this minute.
    Following { matched: Time },
    /// A mirror that is behind, or cannot tell.
    Behind {
        why: Lapse,
        /// When it last had all that its origin had, unless that was before it started.
        matched: Option<Time>,
        newest_entry: Option<Time>,
    },
    /// A static copy. Only the days are shown, so that a second export rewrites few pages.
    Exported { on: Time, newest_entry: Option<Time> },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lapse {
    CatchingUp,
    /// It cannot reach its origin, or cannot store what that sends.
    Interrupted,
    /// What its origin sends does not verify.
    Refusing,
}

pub(super) fn banner(freshness: &Freshness, origin: Option<&str>) -> Markup {
    let mirror = html! {
        "This is a read-only mirror of "
        @if let Some(origin) = origin { a href=(origin) { (Text(origin)) } " (the origin)" }
    };
    html! {
        aside.notice.copy.warn[matches!(freshness, Freshness::Behind { .. })] aria-label="About this copy" {
            @match freshness {
                Freshness::Following { matched } => { (mirror) ", up to date as of " time { (matched) } "." }
                Freshness::Behind { why, matched, newest_entry } => {
                    (mirror) ". "
                    strong {
                        @match why {
                            Lapse::CatchingUp => "It is still catching up",
                            Lapse::Interrupted => "It has stopped following, and is trying again",
                            Lapse::Refusing => "It has stopped following, since the origin fails its checks",
                        }
                        "."
                    }
                    @if let Some(time) = matched { " It was last up to date at " time { (time) } "." }
                    @else if let Some(time) = newest_entry { " Its newest entry is from " time { (time) } "." }
                    " A later retraction, dispute or takedown is not shown."
                }
                Freshness::Exported { on, newest_entry } => {
                    "This is a static copy of a commons, made on " time { (on.day()) }
                    @if let Some(time) = newest_entry { ". Its newest entry is from " time { (time.day()) } }
                    ". A later retraction, dispute or takedown is not shown."
                }
            }
        }
    }
}

/// What a static copy holds, so that a link which an author wrote for a server is never dead there.
#[derive(Debug, Default)]
pub struct Contents {
    /// By name, with whether the record's text is there too.
    pub records: BTreeMap<String, bool>,
}

impl Contents {
    /// Where an address without a scheme leads, from a page that is `root` away from the copy's top.
    pub(super) fn relocate(&self, written: &str, root: &str) -> Option<String> {
        // On a server, the text is read at such an address.
        let page = Url::parse("https://commons.invalid/r/name").ok()?;
        let address = page.join(written).ok()?;
        if address.host() != page.host() || written.starts_with('#') {
            return Some(written.to_owned());
        }
        let path = match address.path().trim_end_matches('/') {
            "" | "/records" if address.query().is_none() => "/".to_owned(),
            path @ ("/log" | "/feed.atom") => path.to_owned(),
            path => self.record_path(path.strip_prefix("/r/")?)?,
        };
        let fragment = address.fragment().map(|fragment| format!("#{fragment}"));
        Some(format!("{root}{path}{}", fragment.unwrap_or_default()))
    }

    /// A server completes the first digits of a name, and a folder of files cannot.
    fn record_path(&self, file: &str) -> Option<String> {
        let (digits, extension) = file.split_at(file.find('.').unwrap_or(file.len()));
        let digits = digits.to_ascii_lowercase();
        let alike = self.records.range(digits.clone()..);
        let (name, has_text) =
            alike.take_while(|(name, _)| name.starts_with(&digits)).take(2).exactly_one().ok()?;
        let is_there = extension.is_empty() || *has_text && [".json", ".md"].contains(&extension);
        (digits.len() >= 8 && is_there).then(|| format!("/r/{name}{extension}"))
    }
}
