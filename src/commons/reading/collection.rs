//! Synced folders: what is at an address, and what `cairn sync` compares a folder with.

use std::collections::{HashMap, VecDeque};

use crate::commons::{Commons, Linked};
use crate::identity::Key;
use crate::record::synced::{SyncPath, Whereabouts};
use crate::record::{Name, Record};
use crate::standing::{Act, Judge};
use crate::store::View;
use crate::wire::{Code, Collection, ErasedLesson, Problem, SyncedState, SyncedVersion};

/// Even if each is of the largest size, a client takes the reply.
const VERSIONS_PER_PAGE: usize = 100;
/// A page may be short, so that long histories cost no more than short ones.
const VERSIONS_READ_PER_PAGE: usize = 2_000;
/// Each costs a dozen looks at the index. Later ones lead into the repository, like other files.
const LINKS_FOLLOWED: usize = 500;
/// How far back a revision's synced version is looked for. Each step reads a record.
const REVISIONS_FOLLOWED: usize = 32;

/// What a synced lesson's page needs to know of its collection.
#[derive(Debug, Clone, PartialEq)]
pub struct SyncedFile {
    pub author: Key,
    pub whereabouts: Whereabouts,
    /// It has none if every version there is void.
    pub has_address: bool,
    /// By each relative link that leads to a lesson: its file, and what is at that address now.
    pub linked: HashMap<String, (SyncPath, Name)>,
}

impl Commons {
    pub(in crate::commons) fn synced_file(
        &self,
        lesson: &Record,
        author: Key,
    ) -> Result<Option<SyncedFile>, Problem> {
        let found = match Whereabouts::of(lesson) {
            Some(whereabouts) => Some((whereabouts, author)),
            None => self.file_revised_by(lesson)?,
        };
        let Some((whereabouts, author)) = found else { return Ok(None) };
        let view = self.store.view()?;
        let (judge, mut linked) = (self.judge(&view), HashMap::new());
        for link in lesson.relative_links().into_iter().take(LINKS_FOLLOWED) {
            for path in whereabouts.targets(&link) {
                if let Some(lesson) = judge.lesson_at(author, &path)? {
                    linked.insert(link.clone(), (path, lesson.name));
                    break;
                }
            }
        }
        let has_address = judge.lesson_at(author, &whereabouts.path)?.is_some();
        Ok(Some(SyncedFile { author, whereabouts, has_address, linked }))
    }

    /// For the preview of a revision, whose signer is not known yet.
    pub fn revised_file(&self, draft: &Record) -> Result<Option<SyncedFile>, Problem> {
        let Some((_, author)) = self.file_revised_by(draft)? else { return Ok(None) };
        self.synced_file(draft, author)
    }

    /// The nearest synced lesson that this one revises: its file, and its author. A revision that is
    /// made outside the folder keeps its relative links, so they still start from that file.
    fn file_revised_by(&self, lesson: &Record) -> Result<Option<(Whereabouts, Key)>, Problem> {
        let mut earlier: VecDeque<Name> = lesson.names("supersedes").collect();
        if earlier.is_empty() || lesson.relative_links().is_empty() {
            return Ok(None);
        }
        for _ in 0..REVISIONS_FOLLOWED {
            let Some(name) = earlier.pop_front() else { break };
            let Ok(version) = self.record(name) else { continue };
            if let Some(whereabouts) = Whereabouts::of(&version)
                && let Linked::Here(brief) = self.linked(name)?
            {
                return Ok(Some((whereabouts, brief.backing.author().key)));
            }
            earlier.extend(version.names("supersedes"));
        }
        Ok(None)
    }

    /// The key itself or, for a delegate, its parent.
    pub fn author_of(&self, key: Key) -> Result<Key, Problem> {
        Ok(self.judge(&self.store.view()?).key(key)?.author)
    }

    /// What `/id/{key}/at/{path}` leads to. A delegate's addresses are its parent's.
    pub fn lesson_at(&self, key: Key, path: &SyncPath) -> Result<Name, Problem> {
        let view = self.store.view()?;
        let judge = self.judge(&view);
        let lesson = judge.lesson_at(judge.key(key)?.author, path)?;
        let missing = || {
            Problem::new(
                Code::NotFound,
                "This key has synced no file with that path, or none that still counts.",
            )
        };
        lesson.map(|lesson| lesson.name).ok_or_else(missing)
    }

    /// The log may grow while this reads it, and a version be passed over whose successor is not yet
    /// listed. So every page that has read anything has a `next`, and the last one is empty.
    pub fn collection(&self, key: Key, name: &str, from: u64) -> Result<Collection, Problem> {
        let view = self.store.view()?;
        let judge = self.judge(&view);
        let author = judge.key(key)?.author;
        let erased = if from == 0 { erased_lessons(&judge, author)? } else { Vec::new() };
        let mut page = Collection { author, versions: Vec::new(), erased, next: None };
        let mut last_at = HashMap::new();
        for version in judge.synced_in(author, name, from).take(VERSIONS_READ_PER_PAGE) {
            let version = version?;
            page.next = Some(version.index + 1);
            // Damage is an error here: a sync that missed a version would publish its file twice.
            let record = self.record(version.name)?;
            let Some(path) = record.synced_from() else { continue };
            if !last_at.contains_key(&path) {
                last_at.insert(path.clone(), judge.synced_at(author, &path).next().transpose()?);
            }
            let (state, revised_as) = match judge.stands(&version)? {
                true => (SyncedState::Current, Vec::new()),
                false if last_at[&path] == Some(version) => self.fate(&judge, &version)?,
                false => continue,
            };
            let holder = judge.holder(&self.known(version.name)?)?;
            let held_by_another = holder.is_some_and(|holder| holder.index != version.index);
            page.versions.push(SyncedVersion { record, state, held_by_another, revised_as });
            if page.versions.len() == VERSIONS_PER_PAGE {
                break;
            }
        }
        Ok(page)
    }

    /// What became of a path's last version, which is not current.
    fn fate(&self, judge: &Judge<View>, last: &Act) -> Result<(SyncedState, Vec<Name>), Problem> {
        let (later, mut revised_as) = (judge.readable_later_versions(last)?, Vec::new());
        for version in &later {
            if self.record(version.name)?.synced_from().is_some() {
                return Ok((SyncedState::Continued, Vec::new()));
            }
            revised_as.extend(judge.stands(version)?.then_some(version.name));
        }
        let state = if later.is_empty() { SyncedState::Withdrawn } else { SyncedState::Continued };
        Ok((state, revised_as))
    }
}

/// An erased record no longer says where it was synced from, so these are of every collection.
fn erased_lessons(judge: &Judge<View>, author: Key) -> Result<Vec<ErasedLesson>, Problem> {
    let erased = |name| Ok(ErasedLesson { name, superseded: judge.replaced_by(name)? });
    judge.erased_lessons(author)?.into_iter().map(erased).collect()
}
