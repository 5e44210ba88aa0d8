//! Where a synced file's relative links lead.

use std::sync::LazyLock;

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};
use regex::Regex;
use url::Url;

use super::SyncPath;
use crate::record::{Record, is_web_address};

/// Site generators let a link leave out the extension, or name a folder or the page that they make.
const ENDINGS: [&str; 6] = ["", ".md", ".mdx", ".qmd", "/README.md", "/index.md"];

/// Where a synced lesson's file is, in its collection and on the web.
#[derive(Debug, Clone, PartialEq)]
pub struct Whereabouts {
    pub path: SyncPath,
    web: Option<Url>,
}

impl Whereabouts {
    pub fn of(lesson: &Record) -> Option<Self> {
        let web = lesson.get("link_base").filter(|address| is_web_address(address));
        Some(Self { path: lesson.synced_from()?, web: web.and_then(|it| it.parse().ok()) })
    }

    /// The files of the collection that a relative link may mean, likeliest first.
    pub fn targets(&self, link: &str) -> impl Iterator<Item = SyncPath> {
        let written = link.split(['#', '?']).next().unwrap_or_default().to_owned();
        let paths = self.in_the_folder(link).into_iter().chain([written]).map(|path| {
            let path = percent_decode_str(&path).decode_utf8_lossy();
            path.strip_suffix(".html").unwrap_or(&path).trim_end_matches('/').to_owned()
        });
        let files = paths.cartesian_product(ENDINGS);
        files.filter_map(|(path, ending)| self.path.join(&format!("{path}{ending}"))).unique()
    }

    /// Where a relative link leads in the repository.
    pub fn on_the_web(&self, link: &str) -> Option<Url> {
        match link.strip_prefix('/') {
            Some(rest) => self.top().or_else(|| self.folder())?.join(&format!("./{rest}")).ok(),
            None => self.web.as_ref()?.join(link).ok(),
        }
    }

    /// A link may start at the repository's top, or leave the folder and come back.
    fn in_the_folder(&self, link: &str) -> Option<String> {
        let (address, folder) = (self.on_the_web(link)?, self.folder()?);
        Some(format!("/{}", address.path().strip_prefix(folder.path())?))
    }

    fn folder(&self) -> Option<Url> {
        let up = "../".repeat(self.path.file().matches('/').count());
        self.web.as_ref()?.join(&format!("./{up}")).ok()
    }

    /// The top of a repository on GitHub or GitLab, which is what a link's first `/` means there.
    fn top(&self) -> Option<Url> {
        static TOP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("^(/[^/]+){2,}?/(blob|tree)/[^/]+/").expect("a fixed pattern")
        });
        let web = self.web.as_ref()?;
        web.join(TOP.find(web.path())?.as_str()).ok()
    }
}

/// Whether a link leads to another file, as against the web, its own page or a page of the commons.
pub fn is_relative(link: &str) -> bool {
    !link.is_empty()
        && !["#", "?", "//", "/r/", "/id/"].iter().any(|start| link.starts_with(start))
        && Url::parse(link) == Err(url::ParseError::RelativeUrlWithoutBase)
}

impl Record {
    /// The relative links and images in its summary and body, as they are written, each once.
    pub(crate) fn relative_links(&self) -> Vec<String> {
        let texts = ["summary", "body"].into_iter().filter_map(|field| self.get(field));
        texts.flat_map(addresses_in).unique().filter(|link| is_relative(link)).collect()
    }
}

fn addresses_in(markdown: &str) -> Vec<String> {
    static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)\s(?:href|src)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'>]+))"#)
            .expect("a fixed pattern")
    });
    let mut addresses = Vec::new();
    for event in Parser::new_ext(markdown, Options::ENABLE_FOOTNOTES) {
        match event {
            Event::Start(Tag::Link { link_type: LinkType::Email, .. }) => {}
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                addresses.push(dest_url);
            }
            Event::Html(html) | Event::InlineHtml(html) => {
                let values = ATTRIBUTE.captures_iter(&html).map(|found| found.extract::<1>().1[0]);
                addresses.extend(values.map(|value| value.to_owned().into()));
            }
            _ => {}
        }
    }
    // A long definition may be referred to thousands of times, and is copied only once.
    addresses.iter().unique().map(ToString::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Draft, Kind};

    fn at(web: Option<&str>) -> Whereabouts {
        Whereabouts {
            path: "ops/2024/a.md".parse().unwrap(),
            web: web.map(|it| it.parse().unwrap()),
        }
    }

    #[test]
    fn a_link_is_followed_from_its_file_and_stays_in_the_collection() {
        let from = at(None);
        let first = |link| from.targets(link).next().map(|path| path.to_string());
        assert_eq!(first("./b.md#cause").unwrap(), "ops/2024/b.md");
        assert_eq!(first("../Two%20%20cafe\u{301}s.md?plain=1").unwrap(), "ops/Two cafés.md");
        assert_eq!(first("/c.md").unwrap(), "ops/c.md");
        assert_eq!(first("../../other/c.md"), None);
        for link in ["b", "b/", "b.html"] {
            assert!(from.targets(link).any(|path| path.as_str() == "ops/2024/b.md"), "{link}");
        }
    }

    #[test]
    fn a_link_that_leaves_the_folder_is_followed_in_the_repository() {
        let top = "https://example.com/acme/tree/-/blob/main/";
        let from = at(Some(&format!("{top}docs/ops/2024/a.md")));
        for link in ["/docs/ops/b.md", "../../ops/b.md"] {
            assert_eq!(from.targets(link).next().unwrap().as_str(), "ops/b.md", "{link}");
        }
        for link in ["/src/job.rs#L7", "../../../src/job.rs#L7"] {
            assert_eq!(from.on_the_web(link).unwrap().as_str(), format!("{top}src/job.rs#L7"));
        }
        let site = at(Some("https://example.com/ops/2024/a.md"));
        assert_eq!(site.on_the_web("/a.png").unwrap().as_str(), "https://example.com/ops/a.png");
    }

    #[test]
    fn relative_links_are_found_in_markdown_and_html_but_not_in_code() {
        let body = "[a](a.md) ![](<b c.png>) [d][e] <img src='f.png'> `[g](g.md)` [h](#h) <i@j.org>\n\
                    [k](https://example.com) [a](a.md) [l](/r/0123abcd) [^1]\n\n[e]: e.md\n\n[^1]: Word";
        let lesson = Draft::new(Kind::Postmortem).with("title", "T").with("body", body);
        let links = lesson.normalise().unwrap().relative_links();
        assert_eq!(links, ["a.md", "b c.png", "e.md", "f.png"]);
    }
}
