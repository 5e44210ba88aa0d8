//! What someone submits, before it is judged.

use super::{Kind, Record, Value};

pub(super) const BLANKS: [char; 3] = [' ', '\t', '\n'];

/// Fields as they were submitted, repeats and wrong types included, so that
/// [`Draft::normalise`] can report every fault at once.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Draft {
    pub(super) fields: Vec<(String, Given)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Given {
    Nothing,
    Text(String),
    List(Vec<String>),
    /// Something that no field holds, described for the error.
    Other(&'static str),
}

impl Draft {
    pub fn new(kind: Kind) -> Self {
        Self::default().with("kind", kind.as_str())
    }

    /// Sets a field, replacing any earlier value.
    #[must_use]
    pub fn with(mut self, field: &str, value: impl Into<String>) -> Self {
        self.fields.retain(|(name, _)| name != field);
        self.fields.push((field.to_owned(), Given::Text(value.into())));
        self
    }

    /// Adds an item to a field that holds a list.
    #[must_use]
    pub fn adding(mut self, field: &str, item: impl Into<String>) -> Self {
        self.merge(field, Given::Text(item.into()));
        self
    }

    /// A form's fields. One that holds a list may repeat, as checkboxes do.
    pub(crate) fn from_form(kind: Kind, form: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut draft = Self::new(kind);
        for (name, value) in form {
            match kind.field(&name) {
                Some(field) if field.many => draft.merge(&name, Given::Text(value)),
                _ if name == "kind" && value == kind.as_str() => {}
                _ => draft.fields.push((name, Given::Text(value))),
            }
        }
        draft
    }

    /// What was given for a field, to put back in a form.
    pub(crate) fn given(&self, field: &str) -> &[String] {
        match self.fields.iter().find(|(name, _)| name == field) {
            Some((_, Given::Text(text))) => std::slice::from_ref(text),
            Some((_, Given::List(items))) => items,
            _ => &[],
        }
    }

    pub(crate) fn is_blank(&self, field: &str) -> bool {
        self.given(field).iter().all(|text| text.chars().all(|c| c == '\r' || BLANKS.contains(&c)))
    }

    #[must_use]
    pub(crate) fn without(mut self, field: &str) -> Self {
        self.fields.retain(|(name, _)| name != field);
        self
    }

    /// Joins `more` to the list that `field` holds.
    pub(super) fn merge(&mut self, field: &str, more: Given) {
        let Some((_, held)) = self.fields.iter_mut().find(|(name, _)| name == field) else {
            return self.fields.push((field.to_owned(), more));
        };
        *held = match (std::mem::replace(held, Given::Nothing).into_items(), more.into_items()) {
            (Ok(mut items), Ok(more)) => {
                items.extend(more);
                Given::List(items)
            }
            (Err(other), _) | (_, Err(other)) => Given::Other(other),
        };
    }
}

impl Given {
    fn into_items(self) -> Result<Vec<String>, &'static str> {
        match self {
            Self::Nothing => Ok(Vec::new()),
            Self::Text(text) => Ok(vec![text]),
            Self::List(items) => Ok(items),
            Self::Other(other) => Err(other),
        }
    }

    /// A list, if every item is text or nothing.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        items.into_iter().fold(Self::List(Vec::new()), |list, item| match (list, item) {
            (list, Self::Nothing) => list,
            (Self::List(mut texts), Self::Text(text)) => {
                texts.push(text);
                Self::List(texts)
            }
            _ => Self::Other("a list of other things"),
        })
    }
}

impl From<&Record> for Draft {
    fn from(record: &Record) -> Self {
        let given = |value: &Value| match value {
            Value::Text(text) => Given::Text(text.clone()),
            Value::List(items) => Given::List(items.clone()),
        };
        Self { fields: record.fields().map(|(name, value)| (name.into(), given(value))).collect() }
    }
}
