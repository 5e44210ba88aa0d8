//! Trouble that the visitor cannot mend in a form.

use maud::{Markup, html};

use super::layout::Site;
use super::parts::Text;
use crate::wire::{Code, Problem};

pub fn page(site: &Site, problem: &Problem) -> Markup {
    let main = html! {
        h1 { (problem.title()) }
        p.lead { (Text(problem.detail())) }
        @if let Some(code) = problem.code() { p { (code.remedy()) } }
        p { a href="/" { "Go to the front page" } }
    };
    site.page(&format!("Error: {}", problem.title()), main)
}

/// The page that a problem's `type` names.
pub fn explanation(site: &Site, code: Code) -> Markup {
    let main = html! {
        p.kind { "Problem " code { (code.as_str()) } ", status " (code.status()) }
        h1 { (code.title()) }
        p.lead { (code.remedy()) }
    };
    site.page(code.title(), main)
}
