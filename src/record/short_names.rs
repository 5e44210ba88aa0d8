//! Links that give only the first digits of a name.

use super::draft::Given;
use super::field::{MAX_ITEMS, Type};
use super::{Draft, Name};

impl Draft {
    /// Replaces the first digits of a name, in any field that holds names, with the whole name.
    pub(crate) fn complete_names<E>(
        mut self,
        mut complete: impl FnMut(&str) -> Result<Name, E>,
    ) -> Result<Self, E> {
        let Ok(kind) = self.kind() else { return Ok(self) };
        for (name, given) in &mut self.fields {
            let texts = match given {
                _ if kind.field(name).is_none_or(|field| field.holds != Type::Name) => continue,
                Given::Text(text) => std::slice::from_mut(text),
                Given::List(items) if items.len() <= MAX_ITEMS => items,
                _ => continue,
            };
            for text in texts {
                let digits = text.trim();
                if (8..64).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_hexdigit())
                {
                    *text = complete(digits)?.to_string();
                }
            }
        }
        Ok(self)
    }
}
