//! Renders a text in each way that a page does.

use crate::markdown::{self, Setting};
use crate::safe_html::check_html;

pub fn check(text: &str) {
    let body = Setting::body_under("Title");
    check_html(&markdown::render(text, &body).0);
    check_html(&markdown::render(text, &Setting::excerpt(4)).0);
    check_html(&markdown::summary(text.lines().next().unwrap_or_default(), &body).0);
}
