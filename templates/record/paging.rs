//! The link to the next page of one of a record's lists.

use maud::{Markup, html};

use crate::commons::List;
use crate::record::Name;
use crate::templates::layout::Site;

pub fn more(site: &Site, name: Name, list: List, next: Option<impl std::fmt::Display>) -> Markup {
    let list = list.as_str();
    html! {
        @if let Some(cursor) = next {
            @if site.is_live() {
                p { a rel="next" href={ "/r/" (name) "?list=" (list) "&cursor=" (cursor.to_string()) "#" (list) } { "Show more" } }
            } @else {
                p.meta { "There are more in the log." }
            }
        }
    }
}
