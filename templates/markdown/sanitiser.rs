//! The last word on a text that has its author's tags in it.
//!
//! It parses the HTML as a browser would, so that misnested tags cannot reach out of the author's
//! box, and keeps only what is listed here.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use ammonia::Builder;

const TAGS: &str = "a aside blockquote br caption code dd del details div dl dt em h2 h3 h4 h5 h6 hr \
                    ins kbd li mark ol p pre q span strong sub summary sup table tbody td tfoot th \
                    thead tr ul";

static SANITISER: LazyLock<Builder> = LazyLock::new(|| {
    let attributes: [(&str, &[&str]); 5] = [
        ("a", &["href", "rel", "aria-label", "aria-hidden"]),
        ("details", &["open"]),
        ("ol", &["start"]),
        ("td", &["colspan", "rowspan"]),
        ("th", &["colspan", "rowspan"]),
    ];
    let attributes = attributes.map(|(tag, names)| (tag, names.iter().copied().collect()));
    let mut sanitiser = Builder::empty();
    sanitiser
        .tags(TAGS.split_whitespace().collect())
        .generic_attributes(HashSet::from(["class", "id", "tabindex"]))
        .tag_attributes(HashMap::from(attributes))
        .url_schemes(HashSet::from(super::links::SCHEMES))
        .link_rel(None);
    sanitiser
});

pub fn clean(html: &str) -> String {
    SANITISER.clean(html).to_string()
}
