//! Makes the catalog's documents, and makes them again when their standing may have changed.
//!
//! A document remembers each topic that the judge read for it. A new entry is filed under topics
//! too, so the documents to make again are exactly those that share one. A ban thus costs work for
//! that key's records, and none for the rest.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use crate::commons::Backlog;
use crate::identity::Key;
use crate::record::{Kind, Name};
use crate::standing::{
    self, Acts, Declaration, Facts, Held, Judge, Link, Scan, Shared, Topic, Tried, filing,
};
use crate::store::catalog::{Document, Progress, Reader, Signed, Writer};
use crate::store::{Store, StoreError, View, if_whole, topic_id};
use crate::wire::FeedItem;

pub struct DocumentWriter<'a> {
    store: &'a Store,
    backlog: &'a Arc<Backlog>,
    writer: Writer,
    pub progress: Progress,
    /// The last commit.
    pub reader: Arc<Reader>,
    /// By topic, the documents since then that rest on it. The reader cannot see those.
    uncommitted: HashMap<u64, Vec<u64>>,
}

impl<'a> DocumentWriter<'a> {
    pub fn new(
        store: &'a Store,
        backlog: &'a Arc<Backlog>,
        writer: Writer,
        progress: Progress,
    ) -> Result<Self, StoreError> {
        let reader = writer.reader()?.into();
        Ok(Self { store, backlog, writer, progress, reader, uncommitted: HashMap::new() })
    }

    /// Indexes the items. The entries before `start` have been taken already.
    pub fn take(&mut self, items: &[FeedItem], start: u64) -> Result<(), StoreError> {
        let (view, mut touched) = (self.store.view()?, HashSet::new());
        for item in items {
            let Some(held) = view.held(item.entry.name)? else { continue };
            touched.extend(touched_by(&view, item, &held)?);
            self.progress.needs_purge |= held.kind == Some(Kind::Takedown);
            self.add(&view, item)?;
        }
        let stale = touched.into_iter().map(|topic| self.resting_on(&view, topic));
        let stale: BTreeSet<u64> = stale.flatten_ok().try_collect()?;
        // Later documents were made from an index that already had all of these items.
        for &first in stale.range(..start) {
            self.writer.remove(first);
            match if_whole(self.store.item(first))? {
                Some(item) => self.add(&view, &item)?,
                None => drop(self.progress.skipped.insert(first)),
            }
        }
        Ok(())
    }

    /// Indexes the skipped entries that can be read again, and says whether there were any.
    pub fn take_mended(&mut self, position: u64) -> Result<bool, StoreError> {
        let (store, mut has_mended) = (self.store, false);
        for index in self.progress.skipped.clone().into_iter().filter(|it| !store.is_damaged(*it)) {
            if let Some(item) = if_whole(store.item(index))? {
                self.progress.skipped.remove(&index);
                self.writer.remove(index);
                self.take(&[item], position)?;
                has_mended = true;
            }
        }
        Ok(has_mended)
    }

    /// Commits the first `size` entries. The new reader sees files that hold nothing erased.
    pub fn commit(mut self, size: u64, last_leaf: [u8; 32]) -> Result<Self, StoreError> {
        (self.progress.size, self.progress.last_leaf) = (size, last_leaf);
        self.writer.commit(&self.progress)?;
        self.backlog.indexed(size);
        if std::mem::take(&mut self.progress.needs_purge) {
            self.writer = self.writer.purge()?;
            self.writer.commit(&self.progress)?;
        }
        Self::new(self.store, self.backlog, self.writer, self.progress)
    }

    /// The first indexes of the records whose documents a new act in this topic may change.
    fn resting_on(&self, view: &View, topic: Topic) -> Result<Vec<u64>, StoreError> {
        if !can_change_a_document(topic) {
            return Ok(Vec::new());
        }
        let (id, own) = (topic_id(topic), own_document(view, topic)?);
        let uncommitted = self.uncommitted.get(&id).into_iter().flatten().copied();
        Ok(self.reader.dependents(id)?.into_iter().chain(uncommitted).chain(own).collect())
    }

    /// Adds the item's record, if the item is its first entry and it is neither erased nor withheld.
    fn add(&mut self, view: &View, item: &FeedItem) -> Result<(), StoreError> {
        let (first, name) = (item.entry.index, item.entry.name);
        let held =
            view.held(name)?.filter(|held| held.first.index == first && held.takedown.is_none());
        let (Some(held), Some(record)) = (held, item.content.record()) else { return Ok(()) };
        let facts = Consulted { view, topics: RefCell::default() };
        let judge = Judge::new(&facts, &[]);
        if judge.is_withheld(&held)? {
            return Ok(());
        }
        let signer = held.first.signer;
        let mut signed = vec![Signed::By(signer), Signed::Author(judge.key(signer)?.author)];
        let stands = judge.stands(&held.first)?;
        signed.extend((!stands).then_some(Signed::Lapsed));
        signed.extend(judge.is_compromised(signer)?.then_some(Signed::Compromised));
        let withdrawn =
            !stands && !judge.holder(&held)?.map_or(Ok(false), |it| judge.stands(&it))?;
        let retraction = if withdrawn { judge.retraction_of(&held)? } else { None };
        let retracted = retraction.map(|it| it.index);
        let runs = judge.examples_of_trials(&held)?;
        let verdicts = runs.iter().map(|run| run.verdict).dedup();
        let verdicts =
            verdicts.filter(|verdict| *verdict != Tried::Once || standing::passes(&runs));
        let verdicts = verdicts.filter_map(Tried::word).map(str::to_owned).collect();

        let is_revision = view.has_acts(Topic::Predecessors(name))?;
        let needs_a_term = |topic: &Topic| match *topic {
            // Only an earlier version's trials need one, and only until a verdict has its example.
            Topic::Authors(Shared::Trials { verdict, .. }) => {
                is_revision && runs.iter().all(|run| run.verdict != verdict)
            }
            // An entry in one of its own topics names the record.
            _ => can_change_a_document(*topic) && topic.record() != Some(name),
        };
        let depends_on: Vec<u64> =
            facts.topics.take().into_iter().filter(needs_a_term).unique().map(topic_id).collect();
        depends_on.iter().for_each(|topic| self.uncommitted.entry(*topic).or_default().push(first));
        let document = Document {
            first,
            record: record.clone(),
            signed,
            withdrawn,
            retracted,
            verdicts,
            depends_on,
        };
        let backlog = self.backlog.clone();
        self.writer.add(&document, move || backlog.indexed(first + 1))
    }
}

/// The topics that an entry bears on, whether or not it added an act to them.
fn touched_by(view: &View, item: &FeedItem, held: &Held) -> Result<Vec<Topic>, StoreError> {
    let (name, record) = (item.entry.name, item.content.record().map(|it| &**it));
    let filed = filing::topics(view, &item.entry, record, held)?;
    let mut topics = filed.into_iter().map(|filed| filed.topic).collect_vec();
    // Only a trial's first signature is filed there.
    topics.extend(held.subject.filter(|_| held.kind == Some(Kind::Trial)).map(Topic::Trials));
    // A revision that came before it found it absent, which `Consulted` notes in this way.
    if held.first.index == item.entry.index
        && view.has_acts(Topic::Links(name, Link::Supersedes))?
    {
        topics.push(Topic::Takedowns(name));
    }
    Ok(topics)
}

/// A document reads none of the others, or only what cannot change, or what changes with one of these.
fn can_change_a_document(topic: Topic) -> bool {
    use Shared::{Cosigners, Retractions, Successors, Trials};

    matches!(
        topic,
        Topic::By(Cosigners(_) | Successors(_) | Retractions(_), _)
            | Topic::Authors(Cosigners(_) | Retractions(_) | Trials { .. })
            | Topic::Trials(_)
            | Topic::Takedowns(_)
            | Topic::Revocations(_)
            | Topic::Bans(_)
    )
}

/// The first index of the record that a topic is about, if a new act there may change its document.
fn own_document(view: &View, topic: Topic) -> Result<Option<u64>, StoreError> {
    let judge = Judge::new(view, &[]);
    let Some(held) = topic.record().map_or(Ok(None), |name| judge.held(name))? else {
        return Ok(None);
    };
    let matters = match topic {
        // Another signer may be the author of a schema's earlier version, and so bring its trials.
        Topic::By(Shared::Cosigners(name), _)
            if held.design.is_some() && view.has_acts(Topic::Predecessors(name))? =>
        {
            true
        }
        Topic::By(Shared::Retractions(_), _) if held.kind == Some(Kind::Ban) => true,
        Topic::By(_, author) if judge.speakers(&held.first)?.contains(&author) => true,
        // Anyone else matters only once the first author no longer speaks for the record.
        Topic::By(..) if held.kind.is_some_and(Kind::is_lesson) => {
            judge.void(&held.first, held.kind)?.is_some()
        }
        Topic::By(..) => !judge.stands(&held.first)?,
        Topic::Authors(_) => false,
        _ => true,
    };
    Ok(matters.then_some(held.first.index))
}

/// The index, noting what is asked of it.
struct Consulted<'a> {
    view: &'a View,
    topics: RefCell<Vec<Topic>>,
}

impl Facts for Consulted<'_> {
    type Error = StoreError;

    /// A takedown is all that changes the answer in a way that matters.
    fn held(&self, name: Name) -> Result<Option<Held>, StoreError> {
        self.topics.borrow_mut().push(Topic::Takedowns(name));
        self.view.held(name)
    }

    fn declaration(&self, key: Key) -> Result<Option<Declaration>, StoreError> {
        self.view.declaration(key)
    }

    fn scan(&self, topic: Topic, scan: Scan) -> Acts<'_, StoreError> {
        self.topics.borrow_mut().push(topic);
        self.view.scan(topic, scan)
    }
}
