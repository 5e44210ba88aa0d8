//! Plain text for a page.

use maud::Render;

use crate::record::visible::visible;

/// Someone else's text: escaped, with its unseen characters spelled out.
pub struct Text<'a>(pub &'a str);

impl Render for Text<'_> {
    fn render_to(&self, buffer: &mut String) {
        visible(self.0).render_to(buffer);
    }
}

pub fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
