//! What the catalog holds of a record.

use std::sync::{Arc, LazyLock};

use tantivy::TantivyDocument;
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions,
};

use crate::identity::Key;
use crate::record::field::Type;
use crate::record::{Kind, Name, Record};

pub const TOKENIZER: &str = "words";
/// A title's words count this many times, which ranks as a weighted field would at less cost.
const TITLE_WEIGHT: usize = 3;

/// Bits of the `state` column.
pub const LESSON: u64 = 1;
/// The publisher has superseded or retracted it.
pub const WITHDRAWN: u64 = 2;

pub struct Fields {
    pub schema: Schema,
    /// The index of the record's first entry.
    pub first: Field,
    pub state: Field,
    pub text: Field,
    /// Terms like `tag:billing`.
    pub facet: Field,
    pub publisher: Field,
    pub depends_on: Field,
}

pub static FIELDS: LazyLock<Fields> = LazyLock::new(|| {
    let mut schema = Schema::builder();
    let indexing = TextFieldIndexing::default()
        .set_tokenizer(TOKENIZER)
        .set_index_option(IndexRecordOption::WithFreqsAndPositions);
    Fields {
        first: schema.add_u64_field("first", INDEXED | FAST),
        state: schema.add_u64_field("state", INDEXED | FAST),
        text: schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing)),
        facet: schema.add_text_field("facet", STRING | FAST),
        publisher: schema.add_bytes_field("publisher", INDEXED),
        depends_on: schema.add_bytes_field("depends_on", INDEXED),
        schema: schema.build(),
    }
});

/// Something that listings filter and count by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Facet {
    Kind,
    Cause,
    Outcome,
    Gate,
    Trial,
    System,
    Tag,
}

impl Facet {
    pub const ALL: [Self; 7] =
        [Self::Kind, Self::Cause, Self::Outcome, Self::Gate, Self::Trial, Self::System, Self::Tag];

    /// Its name in a query string.
    pub fn parameter(self) -> &'static str {
        ["kind", "cause", "outcome", "gate", "trial", "system", "tag"][self as usize]
    }

    /// The field that its values come from.
    pub fn source(self) -> (Kind, &'static str) {
        match self {
            Self::Kind => (Kind::Postmortem, "kind"),
            Self::Cause => (Kind::Postmortem, "causes"),
            Self::Outcome => (Kind::Postmortem, "outcomes"),
            Self::Gate => (Kind::DedupSchema, "gate"),
            Self::Trial => (Kind::Trial, "verdict"),
            Self::System => (Kind::Postmortem, "systems"),
            Self::Tag => (Kind::Postmortem, "tags"),
        }
    }

    pub(super) fn term(self, value: &str) -> String {
        format!("{}:{value}", self.parameter())
    }
}

pub struct Document {
    pub first: u64,
    pub record: Arc<Record>,
    pub publisher: Key,
    pub withdrawn: bool,
    /// The verdicts of the trials that stand.
    pub verdicts: Vec<String>,
    /// The records that `withdrawn` and `verdicts` rest on. If one is erased, this is stale.
    pub depends_on: Vec<Name>,
}

impl Document {
    pub(super) fn to_tantivy(&self) -> TantivyDocument {
        let (fields, record) = (&*FIELDS, &*self.record);
        let mut document = TantivyDocument::new();
        let lesson = if record.kind().is_some_and(Kind::is_lesson) { LESSON } else { 0 };
        document.add_u64(fields.first, self.first);
        document.add_u64(fields.state, lesson | if self.withdrawn { WITHDRAWN } else { 0 });
        document.add_bytes(fields.publisher, self.publisher.as_bytes());
        for name in &self.depends_on {
            document.add_bytes(fields.depends_on, name.as_bytes());
        }
        for facet in Facet::ALL {
            let values =
                if facet == Facet::Trial { &self.verdicts } else { record.list(facet.source().1) };
            values.iter().for_each(|value| document.add_text(fields.facet, facet.term(value)));
        }
        let title = std::iter::repeat_n(record.title(), TITLE_WEIGHT - 1);
        title.chain(searched_text(record)).for_each(|text| document.add_text(fields.text, text));
        document
    }
}

/// The values that a search looks in: all that are words rather than identifiers.
pub fn searched_text(record: &Record) -> impl Iterator<Item = &str> {
    let fields = record.kind().into_iter().flat_map(Kind::fields);
    let worded = fields.filter(|field| !matches!(field.holds, Type::Name | Type::Key | Type::Url));
    worded.flat_map(|field| record.list(field.name)).map(String::as_str)
}
