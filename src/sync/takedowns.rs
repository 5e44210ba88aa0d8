//! Keeps a sync from undoing a takedown.
//!
//! An erased text is refused for good. Its file is held back even after an edit, since nothing here
//! can tell whether the edit removed what was taken down. The user must confirm that with
//! `--release`.

use super::lesson::{Fault, Lesson};
use super::lineage::{Change, Lineage};
use super::plan::adding;
use super::{Folder, Remote};
use crate::record::synced::{SyncPath, escape};
use crate::record::{Draft, Fingerprints};

/// Limits the work: a new file is hashed twice for each old path and each takedown that has no
/// fingerprints.
const MOST_OLD_PATHS: usize = 200;

pub struct Takedowns<'a> {
    pub folder: &'a Folder,
    pub remote: &'a Remote,
}

impl Takedowns<'_> {
    /// `draft` is the file's next version, without its history.
    pub fn check(&self, path: &SyncPath, draft: &Draft, lineage: &Lineage) -> Result<(), Fault> {
        let Remote { erased, fingerprints, .. } = self.remote;
        if erased.is_empty() {
            return Ok(());
        }
        let lesson = &self.folder.lessons[path];
        let readings = lesson.as_published.iter().chain([&lesson.base]);
        let readings: Vec<_> = readings.map(Fingerprints::of).collect();
        let matches = |test: fn(&Fingerprints, &Fingerprints) -> bool| {
            fingerprints.values().any(|erased| readings.iter().any(|it| test(erased, it)))
        };
        if matches(Fingerprints::has_same_text)
            || self.had_an_erased_name(path, lesson, draft, lineage)
        {
            return Err(Fault::TakenDown);
        }
        let mut replaced = (erased.iter().flat_map(|it| &it.superseded))
            .chain(fingerprints.values().flat_map(|it| &it.replaced));
        // A file that has a current lesson was mended, or released, after the erased one.
        let has_no_lesson = matches!(lineage.change, Change::Added | Change::Restored);
        if lesson.is_released {
            Ok(())
        } else if replaced.any(|name| lineage.earlier.contains(name))
            || has_no_lesson && matches(Fingerprints::has_same_path)
        {
            Err(Fault::Held("its lesson"))
        } else if has_no_lesson && matches(Fingerprints::has_similar_text) {
            Err(Fault::Held("a lesson much like it"))
        } else {
            Ok(())
        }
    }

    /// A takedown without fingerprints gives only the erased record's name. So this computes the
    /// names that the file's text could have had: published by hand, synced at this path, or synced
    /// at a path that is no longer in use.
    fn had_an_erased_name(
        &self,
        path: &SyncPath,
        lesson: &Lesson,
        draft: &Draft,
        lineage: &Lineage,
    ) -> bool {
        let Self { folder, remote } = self;
        let is_erased = |draft: &Draft| {
            remote.erased.iter().filter(|it| !remote.fingerprints.contains_key(&it.name)).any(
                |erased| {
                    let same =
                        adding(draft.clone(), "supersedes", erased.superseded.iter().copied());
                    same.normalise().is_ok_and(|same| same.name() == erased.name)
                },
            )
        };
        let is_abandoned = |old: &&SyncPath| {
            lineage.change != Change::Edited
                && !folder.has(old)
                && remote.current(old).next().is_none()
        };
        let base = draft.given("link_base").first();
        let base = base.and_then(|it| it.strip_suffix(&escape(path.file()).to_string()));
        let was_at = |at: &SyncPath| {
            let plain = draft.clone().with("synced_from", at.as_str()).without("link_base");
            let linked = |it| plain.clone().with("link_base", format!("{it}{}", escape(at.file())));
            is_erased(&plain) || base.is_some_and(|it| is_erased(&linked(it)))
        };
        lesson.as_published.as_ref().is_some_and(|it| is_erased(&it.into()))
            || was_at(path)
            || remote.versions.keys().filter(is_abandoned).take(MOST_OLD_PATHS).any(was_at)
    }
}
