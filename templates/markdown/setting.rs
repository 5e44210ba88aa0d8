//! What a text needs to know about the page that it is on.

/// Says where an address without a scheme leads, if anywhere.
pub type Locate<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Where a text is shown.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// The level of its highest headings.
    pub(super) top: usize,
    /// The title of the page whose body it is. Only a body has ids, since a page has just one.
    pub(super) title: Option<&'a str>,
    /// Without it, such an address stays as it was written.
    pub(super) locate: Option<Locate<'a>>,
}

impl<'a> Setting<'a> {
    pub fn body_under(title: &'a str) -> Self {
        Self { top: 2, title: Some(title), locate: None }
    }

    /// One of several texts on a page.
    pub fn excerpt(top: usize) -> Self {
        Self { top, title: None, locate: None }
    }

    pub fn locating(self, locate: Locate<'a>) -> Self {
        Self { locate: Some(locate), ..self }
    }

    pub(super) fn has_ids(&self) -> bool {
        self.title.is_some()
    }
}
