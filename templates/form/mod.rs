//! Forms. They need no script and no cookie, and after an error they keep what was typed.

mod faults;
mod fields;
pub mod join;
pub mod publish;

pub use faults::Faults;
pub(super) use fields::textarea;
use maud::{Markup, html};

use super::Site;

/// What a mirror shows in place of the form at `path`.
pub fn at_origin(site: &Site, path: &str) -> Markup {
    let address = site.form_url(path);
    let main = html! {
        h1 { "This is a read-only mirror" }
        p.lead { "Publish at the origin, and the record will be copied here." }
        p { a href=(address) { (address) } }
    };
    site.page("Publish at the origin", main)
}
