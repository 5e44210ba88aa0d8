//! The tantivy catalog: search and listings, with one document for each record.
//!
//! It stores no text, only terms. A hit is the index of a record's first entry, and what is shown
//! of it comes from the journal, where a takedown is enforced.

mod cursor;
mod document;
mod query;
mod reader;
mod search;
mod snippet;
#[cfg(test)]
mod tests;
mod words;
mod writer;

pub use cursor::Cursor;
pub use document::{Document, Facet, Signed};
pub use query::Words;
pub use reader::{Counts, Reader};
pub use search::{Search, Signers, Trust};
pub use snippet::Snippet;
pub use writer::{Progress, Writer};

impl From<tantivy::TantivyError> for super::StoreError {
    fn from(error: tantivy::TantivyError) -> Self {
        Self::Catalog(error.into())
    }
}
