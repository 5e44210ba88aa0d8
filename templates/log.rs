//! The transparency log, in plain words.

use maud::{Markup, html};

use super::layout::Site;
use super::listing::{other_pages, results};
use super::parts::{self, Text};
use crate::log::{Checkpoint, LogKey};
use crate::wire::Results;

/// A mirror has no `checkpoint` until it has caught up.
pub fn page(
    site: &Site,
    key: &LogKey,
    checkpoint: Option<&Checkpoint>,
    has_policy: bool,
) -> Markup {
    let main = html! {
        h1 { "The log" }
        p.lead {
            "A hash shows that one record is intact. The log shows that this commons has dropped "
            "and rewritten none of them."
        }
        p {
            "Each time a key signs a record, an entry is added to the end of a list. All the entries "
            "are hashed together into one root, and the commons signs that root and the list's length. "
            "That signed note is a " strong { "checkpoint" } "."
        }
        p {
            "A short " strong { "proof" } " shows that your entry is under a checkpoint, and another "
            "shows that a later checkpoint only added to an earlier one. If the commons ever changed "
            "its past, the two checkpoints that disagree would be evidence under its own signature."
        }
        p {
            "An entry holds a record's name and none of its text. So a moderator can erase a record "
            "while every proof stays valid, and the takedown is itself an entry that any reader can see. "
            "The log does not show that a record is true, or who holds a key."
        }
        h2 { "The latest checkpoint" }
        @if let Some(checkpoint) = checkpoint {
            p { "It covers " (parts::count(checkpoint.size(), "entry", "entries")) "." }
            (parts::preformatted(checkpoint.as_str()))
        } @else {
            p { "There is none here yet." }
        }
        dl.facts {
            dt { "Verifier key" } dd { code { (Text(&key.to_string())) } }
            dt { "The same key, for a statement's commons field" } dd { code { (key.key()) } }
            dt { "Files" }
            dd {
                a href={ (site.root) "/log/checkpoint" } { "checkpoint" } ", "
                a href={ (site.root) "/log/key" } { "key" } ", "
                @if has_policy { a href={ (site.root) "/log/policy" } { "policy" } ", " }
                "and tiles under " code { "log/tile/" }
                ", in the " a href="https://c2sp.org/tlog-tiles" { "C2SP formats" }
            }
        }
        h2 { "Moderation" }
        p {
            "Whatever a moderator does is an entry too. See "
            @if site.is_live() {
                a href="/records?kind=takedown" { "the takedowns" } " and " a href="/records?kind=ban&all=yes" { "the bans" }
            } @else {
                a href={ (site.root) "/log/moderation" } { "the takedowns and bans" }
            }
            "."
        }
        h2 { "Audit it" }
        p { "This checks every hash and signature, and computes the root again from the entries:" }
        (parts::preformatted(&format!("cairn audit {}", site.base.as_deref().unwrap_or("ADDRESS-OF-THIS-SITE"))))
    };
    site.page("The log", main)
}

/// For a static copy, which has no listings.
pub fn moderation(site: &Site, orders: &Results) -> Markup {
    let main = html! {
        h1 { "Takedowns and bans" }
        @if orders.results.is_empty() { p { "There are none." } }
        (results(site, &orders.results, 2))
        (other_pages(site, "", std::iter::empty(), orders))
    };
    site.page("Takedowns and bans", main)
}
