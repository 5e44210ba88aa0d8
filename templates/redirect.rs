//! A synced file's address on a static copy, where no server sends a redirect.

use maud::{Markup, html};

use super::layout::Site;
use super::text::Text;
use crate::record::Name;
use crate::record::synced::SyncPath;

pub fn page(site: &Site, path: &SyncPath, lesson: Name) -> Markup {
    let page = format!("{}/r/{lesson}", site.root);
    let head = html! { meta http-equiv="refresh" content={ "0; url=" (page) }; };
    let main =
        html! { h1 { (Text(path.as_str())) } p { a href=(page) { "Go to this file's lesson" } } };
    site.page_with_head(path.as_str(), head, main)
}
