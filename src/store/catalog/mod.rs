//! The tantivy catalog: search and listings, with one document for each record.
//!
//! It stores no text, only terms. A hit is the index of a record's first entry, and what is shown
//! of it comes from the journal, where a takedown is enforced.

mod counting;
mod cursor;
mod document;
mod matching;
mod nearness;
mod passages;
mod plan;
mod query;
mod reader;
mod retracted;
mod search;
mod selection;
mod snippet;
#[cfg(test)]
mod tests;
mod typed;
mod vocabulary;
mod words;
mod writer;

pub use counting::Counts;
pub use cursor::{Cursor, Hits};
pub use document::{Document, Facet, Signed};
pub use query::Words;
pub use reader::Reader;
pub use search::{Search, Signers, Trust};
pub use selection::Selection;
pub use snippet::{Marks, Snippet};
pub use writer::{Progress, Writer};

impl From<tantivy::TantivyError> for super::StoreError {
    fn from(error: tantivy::TantivyError) -> Self {
        Self::Catalog(error.into())
    }
}
