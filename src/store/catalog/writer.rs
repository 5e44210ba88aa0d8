//! Changing the catalog. Each commit records how much of the log it covers.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tantivy::directory::MmapDirectory;
use tantivy::indexer::LogMergePolicy;
use tantivy::{Index, IndexWriter, TantivyDocument, TantivyError, Term};

use super::document::{Document, FIELDS, TOKENIZER};
use super::vocabulary::VOCABULARY;
use super::{Reader, words};
use crate::record::Kind;
use crate::store::{AtPath, StoreError};

/// Raise this with any change to documents or terms.
const LAYOUT: u32 = 6;
/// A catalog of another version is rebuilt.
static VERSION: LazyLock<u32> =
    LazyLock::new(|| Kind::table_digest() ^ VOCABULARY.digest() ^ LAYOUT);
const MEMORY_BYTES: usize = 64 * 1024 * 1024;
/// Larger segments are not merged further, which bounds what a takedown has to rewrite.
const MERGED_DOCUMENTS: usize = 50_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub size: u64,
    /// Shows that these entries are this log's.
    pub last_leaf: [u8; 32],
    /// Whether the files may still hold terms of a record that was taken down.
    pub needs_purge: bool,
    /// Entries that are left out because their lines are damaged.
    pub skipped: BTreeSet<u64>,
}

/// A document in tantivy's queue, which drops it once it is indexed.
struct Queued {
    document: TantivyDocument,
    when_indexed: Box<dyn Fn() + Send + Sync>,
}

impl tantivy::Document for Queued {
    type Value<'a> = <TantivyDocument as tantivy::Document>::Value<'a>;
    type FieldsValuesIter<'a> = <TantivyDocument as tantivy::Document>::FieldsValuesIter<'a>;

    fn iter_fields_and_values(&self) -> Self::FieldsValuesIter<'_> {
        self.document.iter_fields_and_values()
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        (self.when_indexed)();
    }
}

pub struct Writer {
    index: Index,
    writer: IndexWriter<Queued>,
}

impl Writer {
    /// Opens or creates the catalog, and checks every file's checksum.
    pub fn open(folder: &Path) -> Result<(Self, Progress), StoreError> {
        std::fs::create_dir_all(folder).at(folder)?;
        let directory = MmapDirectory::open(folder).map_err(TantivyError::from)?;
        let index = Index::open_or_create(directory, FIELDS.schema.clone())?;
        index.tokenizers().register(TOKENIZER, words::Indexing::default());
        let unusable = |why: &str| TantivyError::InternalError(why.into());
        if !index.validate_checksum()?.is_empty() {
            return Err(unusable("a file is damaged").into());
        }
        let progress = match index.load_metas()?.payload.as_deref().map(serde_json::from_str) {
            None => Progress::default(),
            Some(Ok::<(u32, _), _>((version, progress))) if version == *VERSION => progress,
            Some(_) => return Err(unusable("it is outdated").into()),
        };
        Ok((Self::on(index)?, progress))
    }

    fn on(index: Index) -> Result<Self, StoreError> {
        let writer = index.writer_with_num_threads(1, MEMORY_BYTES)?;
        let mut policy = LogMergePolicy::default();
        policy.set_max_docs_before_merge(MERGED_DOCUMENTS);
        // A commit may add one document. Without this, each few would rewrite ten thousand.
        policy.set_min_layer_size(100);
        writer.set_merge_policy(Box::new(policy));
        Ok(Self { index, writer })
    }

    /// Queues the document. Another thread indexes it, and then calls `when_indexed`.
    pub fn add(
        &self,
        document: &Document,
        when_indexed: impl Fn() + Send + Sync + 'static,
    ) -> Result<(), StoreError> {
        let queued =
            Queued { document: document.to_tantivy(), when_indexed: Box::new(when_indexed) };
        self.writer.add_document(queued)?;
        Ok(())
    }

    pub fn remove(&self, first: u64) {
        self.writer.delete_term(Term::from_field_u64(FIELDS.first, first));
    }

    pub fn commit(&mut self, progress: &Progress) -> Result<(), StoreError> {
        let mut commit = self.writer.prepare_commit()?;
        commit.set_payload(&serde_json::json!((*VERSION, progress)).to_string());
        commit.commit()?;
        Ok(())
    }

    pub fn reader(&self) -> Result<Reader, StoreError> {
        Reader::new(&self.index)
    }

    /// Rewrites the segments that have removed documents, whose terms stay until then, and deletes
    /// the old files. Everything must be committed.
    pub fn purge(self) -> Result<Self, StoreError> {
        // A merge that began before the removal would write the terms out again.
        self.writer.wait_merging_threads()?;
        let mut fresh = Self::on(self.index)?;
        fresh.writer.set_merge_policy(Box::new(tantivy::indexer::NoMergePolicy));
        let segments = fresh.index.searchable_segment_metas()?.into_iter();
        let stale: Vec<_> =
            segments.filter(|meta| meta.has_deletes()).map(|meta| meta.id()).collect();
        for segment in stale {
            fresh.writer.merge(&[segment]).wait()?;
        }
        fresh.writer.wait_merging_threads()?;
        let fresh = Self::on(fresh.index)?;
        fresh.writer.garbage_collect_files().wait()?;
        Ok(fresh)
    }
}
