//! What the catalog holds of a record.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::{TantivyDocument, Term};

use super::vocabulary::VOCABULARY;
use crate::identity::Key;
use crate::record::field::Type;
use crate::record::prose::embedded_data;
use crate::record::{Kind, Record};

pub const TOKENIZER: &str = "words";
/// These fields' words count this many times, which ranks as weighted fields would at less cost.
const WEIGHTS: [(&str, usize); 4] = [("title", 3), ("summary", 2), ("systems", 2), ("tags", 2)];

/// Bits of the `state` column.
pub const LESSON: u64 = 1;
/// It is superseded, retracted or void.
pub const WITHDRAWN: u64 = 2;

/// A term of the `signed` field, which is about a record's first entry. Later entries are looked up
/// in the index, so that a record's thousandth signer does not cost a thousand terms.
#[derive(Debug, Clone, Copy)]
pub enum Signed {
    By(Key),
    Author(Key),
    /// It is void, or its author has withdrawn it.
    Lapsed,
    Compromised,
}

impl Signed {
    pub fn term(self) -> Term {
        Term::from_field_bytes(FIELDS.signed, &self.bytes())
    }

    fn bytes(self) -> Vec<u8> {
        match self {
            Self::By(key) => [&[0], &key.as_bytes()[..]].concat(),
            Self::Author(key) => [&[1], &key.as_bytes()[..]].concat(),
            Self::Lapsed => vec![2],
            Self::Compromised => vec![3],
        }
    }
}

pub struct Fields {
    pub schema: Schema,
    /// The index of the record's first entry.
    pub first: Field,
    pub state: Field,
    pub text: Field,
    /// For filtering: terms like `tag:webhook`, in which the value is a [key](Facet::key_of).
    pub filter: Field,
    /// For counting: such a term, a tab, and the value as the record spells it.
    pub facet: Field,
    /// The index of the entry by which a lesson's author retracted it.
    pub retracted: Field,
    pub signed: Field,
    pub depends_on: Field,
}

pub static FIELDS: LazyLock<Fields> = LazyLock::new(|| {
    let mut schema = Schema::builder();
    let indexing = TextFieldIndexing::default()
        .set_tokenizer(TOKENIZER)
        .set_index_option(IndexRecordOption::WithFreqsAndPositions);
    Fields {
        first: schema.add_u64_field("first", INDEXED | FAST),
        state: schema.add_u64_field("state", FAST),
        text: schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing)),
        filter: schema.add_text_field("filter", STRING),
        facet: schema.add_text_field("facet", FAST),
        retracted: schema.add_u64_field("retracted", FAST),
        signed: schema.add_bytes_field("signed", INDEXED),
        depends_on: schema.add_u64_field("depends_on", INDEXED),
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

    pub fn named(parameter: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|facet| facet.parameter() == parameter)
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

    /// `postgres` is listed as `postgresql`. A choice has only one name.
    fn usual_name(self, value: &str) -> &str {
        if self.is_free_text() { VOCABULARY.usual_name(value) } else { value }
    }

    /// Values with the same key, such as `webhook` and `webhooks`, are one to a filter.
    pub fn key_of(self, value: &str) -> String {
        if self.is_free_text() { VOCABULARY.key_of(value) } else { value.to_owned() }
    }

    fn is_free_text(self) -> bool {
        matches!(self, Self::System | Self::Tag)
    }

    pub(super) fn term(self, value: &str) -> String {
        format!("{}:{}", self.parameter(), self.key_of(value))
    }
}

pub struct Document {
    pub first: u64,
    pub record: Arc<Record>,
    pub signed: Vec<Signed>,
    pub withdrawn: bool,
    /// For a lesson that its author has retracted, the index of that entry.
    pub retracted: Option<u64>,
    /// What the `trial` filter finds it by, if nobody is trusted.
    pub verdicts: Vec<String>,
    /// The topics, other than its own, that the above rest on. A new act in one makes this stale.
    pub depends_on: Vec<u64>,
}

impl Document {
    pub(super) fn to_tantivy(&self) -> TantivyDocument {
        let (fields, record) = (&*FIELDS, &*self.record);
        let mut document = TantivyDocument::new();
        let lesson = if record.kind().is_some_and(Kind::is_lesson) { LESSON } else { 0 };
        document.add_u64(fields.first, self.first);
        document.add_u64(fields.state, lesson | if self.withdrawn { WITHDRAWN } else { 0 });
        self.retracted.iter().for_each(|index| document.add_u64(fields.retracted, *index));
        self.signed.iter().for_each(|term| document.add_bytes(fields.signed, &term.bytes()));
        self.depends_on.iter().for_each(|topic| document.add_u64(fields.depends_on, *topic));
        for facet in Facet::ALL {
            let values =
                if facet == Facet::Trial { &self.verdicts } else { record.list(facet.source().1) };
            let terms = values.iter().map(|value| (facet.term(value), facet.usual_name(value)));
            for (term, spelling) in terms.unique_by(|(term, _)| term.clone()) {
                document.add_text(fields.facet, format!("{term}\t{spelling}"));
                document.add_text(fields.filter, term);
            }
        }
        for (name, weight) in WEIGHTS {
            let again =
                record.list(name).iter().flat_map(|text| std::iter::repeat_n(text, weight - 1));
            again.for_each(|text| document.add_text(fields.text, text));
        }
        searched_text(record).for_each(|text| document.add_text(fields.text, text));
        document
    }
}

/// The values that a search looks in: all that are words rather than identifiers.
pub fn searched_text(record: &Record) -> impl Iterator<Item = &str> {
    let fields = record.kind().into_iter().flat_map(Kind::fields);
    let worded = fields
        .filter(|field| !matches!(field.holds, Type::Name | Type::Key | Type::Url | Type::Time));
    worded.flat_map(|field| record.list(field.name)).flat_map(|text| around_data(text))
}

/// An embedded image would be thousands of words that nobody asks for.
fn around_data(text: &str) -> impl Iterator<Item = &str> {
    let mut done = 0;
    embedded_data(text).chain(std::iter::once(text.len()..text.len())).map(move |data| {
        let start = std::mem::replace(&mut done, data.end);
        &text[start..data.start]
    })
}
