//! What signing a draft would do, for a form and its preview.

use crate::commons::{Commons, Linked};
use crate::identity::Key;
use crate::record::field::MAX_ITEMS;
use crate::record::{Draft, Kind, Name};
use crate::wire::{Problem, Signer};

/// What a draft bears on, as far as that can be told before its signer is known.
#[derive(Default)]
pub struct DraftContext {
    /// The record that a statement is about.
    pub subject: Option<Linked>,
    /// The key that a statement is about, or whose profile is being updated.
    pub key: Option<Signer>,
    /// What a lesson supersedes.
    pub revises: Vec<Revised>,
}

pub struct Revised {
    pub linked: Linked,
    /// Its author's current versions that the draft leaves standing. Any of them makes a fork.
    pub rivals: Vec<Name>,
    /// The draft says just what this says.
    pub is_unchanged: bool,
    /// The file that it was synced from.
    pub synced_from: Option<String>,
}

impl Commons {
    /// Whatever in the draft cannot be read yet is passed over.
    pub fn draft_context(&self, kind: Kind, draft: &Draft) -> Result<DraftContext, Problem> {
        let subject = draft.given("subject").first().map(|text| text.trim());
        let mut draft_context = DraftContext::default();
        if kind.is_lesson() {
            draft_context.revises = self.revised_by(draft)?;
        } else if kind.subjects().is_empty() {
            let key = subject.and_then(|text| text.parse::<Key>().ok());
            draft_context.key = key.map(|key| self.signer(key)).transpose()?;
        } else {
            let name = subject.and_then(|text| Name::from_reference(text).ok());
            draft_context.subject = name.map(|name| self.linked(name)).transpose()?;
        }
        Ok(draft_context)
    }

    fn revised_by(&self, draft: &Draft) -> Result<Vec<Revised>, Problem> {
        let given = draft.given("supersedes").iter().flat_map(|text| text.split(['\n', ',']));
        let names: Vec<Name> =
            given.filter_map(|text| Name::from_reference(text).ok()).take(MAX_ITEMS).collect();
        // A version that joins a fork may well repeat one of its branches.
        let record = draft.normalise().ok().filter(|_| names.len() == 1);
        let mut revised = Vec::new();
        for &name in &names {
            let linked = self.linked(name)?;
            let (mut rivals, mut is_unchanged, mut synced_from) = (Vec::new(), false, None);
            if matches!(linked, Linked::Here(_)) {
                rivals = self.current_versions(name)?;
                rivals.retain(|current| !names.contains(current));
                let earlier = self.record(name)?;
                is_unchanged = record.as_ref().is_some_and(|it| it.says_the_same(&earlier));
                synced_from = earlier.get("synced_from").map(str::to_owned);
            }
            revised.push(Revised { linked, rivals, is_unchanged, synced_from });
        }
        Ok(revised)
    }

    pub(super) fn current_versions(&self, name: Name) -> Result<Vec<Name>, Problem> {
        let (held, view) = (self.known(name)?, self.store.view()?);
        let judge = self.judge(&view);
        Ok(judge.versions(&judge.holder(&held)?.unwrap_or(held.first), u64::MAX, 0)?.current)
    }
}
