//! What signing a draft would do, and what came of a signature, for the pages before and after.

use crate::commons::{Commons, Linked, Paging};
use crate::identity::Key;
use crate::log::Entry;
use crate::record::field::MAX_ITEMS;
use crate::record::{Draft, Kind, Name, Record};
use crate::wire::{Problem, Signer, Standing};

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
}

/// An entry, and where it stands now.
pub struct EntryStatus {
    pub entry: Entry,
    pub signer: Signer,
    /// With the standing of this one signature, whatever the record's other signers have done.
    pub record: Linked,
    /// Its author has since said something else in its place.
    pub is_replaced: bool,
    /// It supersedes a lesson that its author has not signed.
    pub is_proposal: bool,
    /// The current versions of a lesson.
    pub current: Vec<Name>,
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
            let (mut rivals, mut is_unchanged) = (Vec::new(), false);
            if matches!(linked, Linked::Here(_)) {
                rivals = self.current_versions(name)?;
                rivals.retain(|current| !names.contains(current));
                let earlier = self.record(name)?;
                is_unchanged = record.as_ref().is_some_and(|it| it.says_the_same(&earlier));
            }
            revised.push(Revised { linked, rivals, is_unchanged });
        }
        Ok(revised)
    }

    pub fn entry_status(&self, index: u64) -> Result<EntryStatus, Problem> {
        let entry = self.entry(index)?;
        let mut entry_status = EntryStatus {
            signer: self.signer(entry.signer)?,
            record: self.linked(entry.name)?,
            is_replaced: false,
            is_proposal: false,
            current: Vec::new(),
            entry,
        };
        let Entry { name, signer, .. } = entry_status.entry;
        let (Linked::Here(brief), Some(own)) =
            (&mut entry_status.record, self.own_entry(name, signer)?)
        else {
            return Ok(entry_status);
        };
        (brief.backing.standing, brief.backing.void) = (own.standing, own.void);
        entry_status.is_replaced = matches!(own.standing, Standing::Superseded { .. });
        let record = self.record(name)?;
        if record.kind().is_some_and(Kind::is_lesson) {
            entry_status.current = self.current_versions(name)?;
            entry_status.is_proposal = self.is_proposal(&record, signer)?;
        } else if own.standing == Standing::Current && own.void.is_none() {
            // A later statement counts in its place even if it does not say that it supersedes it.
            let said = Draft::from(&*record).without("supersedes").normalise();
            if let Some(said) = said.ok().filter(|it| it.kind().is_some_and(Kind::is_restated)) {
                entry_status.is_replaced = self.restate(said, signer)?.name() != name;
            }
        }
        Ok(entry_status)
    }

    fn current_versions(&self, name: Name) -> Result<Vec<Name>, Problem> {
        let history = self.history(name, Paging::default())?;
        Ok(history.current.iter().map(|version| version.name).collect())
    }

    fn is_proposal(&self, lesson: &Record, signer: Key) -> Result<bool, Problem> {
        let author = self.author_of(signer)?;
        for earlier in lesson.names("supersedes") {
            if let Linked::Here(brief) = self.linked(earlier)?
                && brief.backing.author().key != author
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
