//! What came of an entry. Receipts, commands and tools all get their warnings from here.

mod caveat;
mod rules;

pub use self::caveat::Caveat;
use self::rules::Signed;
use crate::commons::{Commons, Linked};
use crate::log::Entry;
use crate::record::{Kind, Name, Record};
use crate::standing::Act;
use crate::wire::{Problem, Signer, Standing};

/// An entry, and where it stands now.
pub struct EntryStatus {
    pub entry: Entry,
    pub signer: Signer,
    /// With the standing of this one signature, whatever the record's other signers have done.
    pub record: Linked,
    /// What a statement is about, and then what that is about: a retraction's are, say, an
    /// attestation and its lesson.
    pub subjects: Vec<Subject>,
    /// The current versions of a lesson.
    pub current: Vec<Name>,
    /// Gravest first. With none, the entry does what its signer meant.
    pub caveats: Vec<Caveat>,
}

pub enum Subject {
    Record(Linked),
    Key(Box<Signer>),
}

impl Commons {
    pub fn entry_status(&self, index: u64) -> Result<EntryStatus, Problem> {
        let entry = self.entry(index)?;
        let mut status = EntryStatus {
            signer: self.signer(entry.signer)?,
            record: self.linked(entry.name)?,
            subjects: Vec::new(),
            current: Vec::new(),
            caveats: Vec::new(),
            entry,
        };
        let brief = match &mut status.record {
            Linked::Here(brief) => brief,
            Linked::Erased(_) => {
                return Ok(EntryStatus { caveats: vec![Caveat::Erased], ..status });
            }
            _ => return Ok(EntryStatus { caveats: vec![Caveat::Damaged], ..status }),
        };
        let (view, record) = (self.store.view()?, self.record(brief.name)?);
        let (judge, act) = (self.judge(&view), Act::from(&status.entry));
        let (standing, void) = (judge.standing(&act)?, judge.void(&act, record.kind())?);
        status.subjects = self.subjects(&record)?;
        if record.kind().is_some_and(Kind::is_lesson) {
            status.current = self.current_versions(brief.name)?;
        }
        let signed = Signed { commons: self, judge, act, signer: &status.signer, record: &record };
        // A signature that does not stand has no effect, so there is no more to say of it.
        status.caveats = match (void, standing) {
            (Some(void), _) => vec![Caveat::Void(void)],
            (_, Standing::Retracted { by }) => vec![Caveat::Retracted { by }],
            (_, Standing::Superseded { .. }) => vec![Caveat::Replaced],
            _ if signed.is_replaced()? => vec![Caveat::Replaced],
            _ => signed.caveats(brief, status.subjects.first(), &status.current)?,
        };
        status.caveats.extend(match status.signer {
            _ if record.kind() == Some(Kind::Revocation) => None,
            Signer { revoked: Some(_), .. } => Some(Caveat::SignerRevoked),
            Signer { compromised: true, .. } => Some(Caveat::AuthorCompromised),
            _ => None,
        });
        (brief.backing.standing, brief.backing.void) = (standing, void);
        Ok(status)
    }

    fn subjects(&self, record: &Record) -> Result<Vec<Subject>, Problem> {
        if let Some(key) = record.key("subject") {
            return Ok(vec![Subject::Key(self.signer(key)?.into())]);
        }
        let Some(name) = record.subject() else { return Ok(Vec::new()) };
        let linked = self.linked(name)?;
        let further = match (&linked, record.kind()) {
            (Linked::Here(_), Some(Kind::Retraction)) => self.subjects(&*self.record(name)?)?,
            _ => Vec::new(),
        };
        Ok(std::iter::once(Subject::Record(linked)).chain(further).collect())
    }
}
