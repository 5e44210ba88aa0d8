//! Forms. They need no script and no cookie, and after an error they keep what was typed.

mod consequences;
mod faults;
mod fields;
pub mod find_key;
pub mod join;
pub mod publish;
pub mod signing;

pub use faults::Faults;
pub(super) use fields::textarea;
use maud::{Markup, html};

use super::Site;

/// What a mirror shows in place of the form at `path`.
pub fn at_origin(site: &Site, path: &str) -> Markup {
    let main = html! {
        h1 { "This is a read-only mirror" }
        p.lead { "Publish at the origin, and the record will be copied here." }
        p { (site.form_link(path, "Open this form", Some("button"))) }
    };
    site.page("Publish at the origin", main)
}
