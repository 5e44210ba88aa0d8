use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::KeyDigest;
use crate::log::{Entry, LogKey};
use crate::record::Record;

/// What an entry's name stands for now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Record(Arc<Record>),
    /// The record was erased by the takedown at this index.
    Erased {
        takedown: u64,
    },
}

impl Content {
    pub fn record(&self) -> Option<&Arc<Record>> {
        match self {
            Self::Record(record) => Some(record),
            Self::Erased { .. } => None,
        }
    }

    pub fn takedown(&self) -> Option<u64> {
        match self {
            Self::Record(_) => None,
            Self::Erased { takedown } => Some(*takedown),
        }
    }
}

/// One line of `/api/entries` or of an export.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "FeedLine", into = "FeedLine")]
#[non_exhaustive]
pub struct FeedItem {
    pub entry: Entry,
    pub content: Content,
    /// Only an export taken from the store itself has these; they are never served.
    pub(crate) key_digest: Option<KeyDigest>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
struct FeedLine {
    entry: Entry,
    record: Option<Arc<Record>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    takedown: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    idempotency: Option<KeyDigest>,
}

impl From<FeedItem> for FeedLine {
    fn from(FeedItem { entry, content, key_digest }: FeedItem) -> Self {
        let (record, takedown) = (content.record().cloned(), content.takedown());
        Self { entry, record, takedown, idempotency: key_digest }
    }
}

impl TryFrom<FeedLine> for FeedItem {
    type Error = &'static str;

    fn try_from(line: FeedLine) -> Result<Self, Self::Error> {
        let content = match (line.record, line.takedown) {
            (Some(record), _) => Content::Record(record),
            (None, Some(takedown)) => Content::Erased { takedown },
            (None, None) => return Err("the record is withheld, and no takedown is named"),
        };
        Ok(Self { entry: line.entry, content, key_digest: line.idempotency })
    }
}

impl FeedItem {
    /// Appends this item and a line feed.
    pub(crate) fn write_line(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(&mut *out, self).expect("writing to memory cannot fail");
        out.push(b'\n');
    }
}

/// The first line of an export. Exactly the entries that the checkpoint covers follow it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ExportHeader {
    pub format: String,
    pub log_key: LogKey,
    pub checkpoint: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// The data folder that it was read from, so that a move to PostgreSQL can retire that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
}

impl ExportHeader {
    pub const FORMAT: &str = "cairn-export/1";
}
