//! What must hold of the HTML that is made of any text.
//!
//! It is read by a grammar far stricter than a browser's, so nothing rests on how a browser would
//! mend it: each `<` begins a tag from the list below, whose attributes are quoted and listed too.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use crate::record::visible::is_unseen;

/// None of these runs, styles or loads anything.
const TAGS: &str = "a aside blockquote br caption code dd del details div dl dt em h2 h3 h4 h5 h6 hr \
                    ins kbd li mark nav ol p pre q span strong sub summary sup table tbody td tfoot \
                    th thead tr ul";
/// The style sheet's other classes would let a text pass for the site's own notices and badges.
const CLASSES: &str = "alert caution contents important label lower meta note notes own prose \
                       quiet scroll tip unshown warning";

static TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^<(/?)([a-z0-9]+)((?: [a-z-]+="[^"]*")*)(?: /)?>"#).unwrap());
static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#" ([a-z-]+)="([^"]*)""#).unwrap());
static ENTITY: LazyLock<Regex> = LazyLock::new(|| Regex::new("&(amp|lt|gt|quot|nbsp);").unwrap());

/// Panics at the first fault.
pub fn check_html(html: &str) {
    assert!(!html.contains(is_unseen), "an unseen character in {html:?}");
    let (mut rest, mut open) = (html, Vec::new());
    let mut ids = HashSet::new();
    while let Some(start) = rest.find('<') {
        let tag = TAG.captures(&rest[start..]).unwrap_or_else(|| panic!("a stray < in {html}"));
        let (whole, [slash, name, attributes]) = tag.extract();
        assert!(is_among(name, TAGS), "<{name}> in {html}");
        if !slash.is_empty() {
            assert_eq!(open.pop(), Some(name), "misnested: {html}");
        } else if !is_among(name, "br hr") {
            open.push(name);
        }
        for (_, [attribute, value]) in ATTRIBUTE.captures_iter(attributes).map(|it| it.extract()) {
            assert!(is_harmless(name, attribute, value), "{attribute}={value} in {html}");
            ids.extend((attribute == "id").then_some(value));
        }
        rest = &rest[start + whole.len()..];
    }
    assert!(open.is_empty(), "unclosed: {html}");
    let is_the_texts_own =
        |id: &&str| ["at-", "note-", "cite-"].iter().any(|it| id.starts_with(it));
    assert!(ids.iter().all(is_the_texts_own), "an id of the page's in {html}");
}

fn is_harmless(tag: &str, attribute: &str, value: &str) -> bool {
    match attribute {
        "href" => tag == "a" && leads_to_the_web_or_mail(value),
        "class" => value.split(' ').all(|class| is_among(class, CLASSES)),
        _ => {
            is_among(attribute, "id rel tabindex open start colspan rowspan aria-label aria-hidden")
        }
    }
}

fn leads_to_the_web_or_mail(href: &str) -> bool {
    // Any other entity could spell a scheme.
    let address = ENTITY.replace_all(href, "*");
    let followed = Url::parse("https://commons.example/r/name").unwrap().join(&address);
    !address.contains('&')
        && followed.ok().is_none_or(|url| is_among(url.scheme(), "http https mailto"))
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}
