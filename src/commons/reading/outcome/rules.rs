//! Which caveats apply to each kind of record.

use super::{Caveat, Subject};
use crate::commons::{Commons, Linked};
use crate::identity::Key;
use crate::log::Time;
use crate::record::{Draft, Kind, Name, Record};
use crate::standing::{Act, Judge};
use crate::store::View;
use crate::wire::{Brief, Problem, Signer, Standing};

/// Of an erased lesson's latest versions, for one that can still be read.
const VERSIONS_EXAMINED: usize = 200;

/// A signature that is neither void nor withdrawn, and the record that it is on.
pub struct Signed<'a> {
    pub commons: &'a Commons,
    pub judge: Judge<'a, View>,
    pub act: Act,
    pub signer: &'a Signer,
    pub record: &'a Record,
}

impl Signed<'_> {
    fn author(&self) -> Key {
        self.signer.delegate_of.unwrap_or(self.signer.key)
    }

    /// A later statement counts in its place even if it does not say that it supersedes it.
    pub fn is_replaced(&self) -> Result<bool, Problem> {
        if !self.record.kind().is_some_and(Kind::is_restated) {
            return Ok(false);
        }
        let Ok(said) = Draft::from(self.record).without("supersedes").normalise() else {
            return Ok(false);
        };
        Ok(self.commons.restate(said, self.signer.key)?.name() != self.record.name())
    }

    pub fn caveats(
        &self,
        brief: &Brief,
        subject: Option<&Subject>,
        current: &[Name],
    ) -> Result<Vec<Caveat>, Problem> {
        let Some(kind) = self.record.kind() else { return Ok(vec![Caveat::UnknownKind]) };
        let caveat = match (kind, subject) {
            (Kind::DedupSchema | Kind::Postmortem, _) => return self.of_lesson(brief, current),
            (Kind::Takedown, _) => return self.of_takedown(),
            (Kind::Profile, _) => self.of_profile()?,
            (Kind::Vouch, Some(Subject::Key(key))) => self.of_vouch(key),
            (Kind::Delegation, Some(Subject::Key(key))) => self.of_delegation(key),
            (Kind::Revocation, Some(Subject::Key(key))) => self.of_revocation(key)?,
            (Kind::Ban, Some(Subject::Key(key))) => {
                key.first_seen.is_none().then_some(Caveat::KeyUndeclared)
            }
            (Kind::Retraction, Some(Subject::Record(Linked::Here(withdrawn)))) => {
                self.of_retraction(withdrawn)?
            }
            (_, Some(Subject::Record(Linked::Here(lesson)))) => self.of_opinion(lesson)?,
            (_, Some(Subject::Record(Linked::Erased(_)))) => Some(Caveat::SubjectErased),
            _ => Some(Caveat::SubjectUnreadable),
        };
        Ok(Vec::from_iter(caveat))
    }

    fn of_lesson(&self, lesson: &Brief, current: &[Name]) -> Result<Vec<Caveat>, Problem> {
        if lesson.backing.standing != Standing::Current {
            return Ok(vec![Caveat::Unlisted(lesson.backing.standing)]);
        }
        let mut caveats = Vec::new();
        if current.len() > 1 {
            caveats.push(Caveat::Forked { current: current.len() });
        }
        for (field, name) in self.record.links() {
            match self.commons.linked(name)? {
                Linked::Absent(_) => caveats.push(Caveat::MissingLink { field, name }),
                Linked::Here(earlier) if field == "supersedes" => {
                    if !Kind::from_word(&earlier.kind).is_some_and(Kind::is_lesson) {
                        caveats.push(Caveat::SupersedesNoLesson(name));
                    } else if !earlier.backing.is_in_charge(self.author())
                        && earlier.backing.standing != (Standing::Superseded { by: lesson.name })
                    {
                        caveats.push(Caveat::Proposal(name));
                    }
                }
                _ => {}
            }
        }
        Ok(caveats)
    }

    fn of_profile(&self) -> Result<Option<Caveat>, Problem> {
        let (key, named) = (self.signer.key, self.record.key("parent"));
        let is_expired = match self.signer.delegate_of {
            Some(parent) => self.judge.delegated_until(parent, key)? < Some(self.now()),
            None => false,
        };
        let is_misleading =
            !self.signer.look_alikes.is_empty() || self.signer.borrowed_fingerprint.is_some();
        Ok(if is_expired {
            Some(Caveat::DelegationEnded)
        } else if named.is_some() && named != self.judge.key(key)?.parent {
            Some(Caveat::ParentIgnored)
        } else {
            is_misleading.then_some(Caveat::MisleadingName)
        })
    }

    /// An attestation, a trial or a reproduction.
    fn of_opinion(&self, lesson: &Brief) -> Result<Option<Caveat>, Problem> {
        let backing = &lesson.backing;
        if self.record.get("verdict") == Some("confirmed") {
            let held = self.commons.known(lesson.name)?;
            for signature in self.judge.holder(&held)?.into_iter().chain([held.first]) {
                if self.judge.key(signature.signer)?.author == self.author() {
                    return Ok(Some(Caveat::OwnLesson));
                }
            }
        }
        Ok(match backing.standing {
            _ if backing.void.is_some() => Some(Caveat::SubjectVoid),
            Standing::Superseded { by } => Some(Caveat::SubjectSuperseded { by }),
            Standing::Retracted { .. } => Some(Caveat::SubjectRetracted),
            Standing::Current | Standing::Unknown => None,
        })
    }

    fn of_retraction(&self, withdrawn: &Brief) -> Result<Option<Caveat>, Problem> {
        let (judge, author) = (&self.judge, self.author());
        let (record, backing) = (self.commons.record(withdrawn.name)?, &withdrawn.backing);
        let if_standing = |latest: Option<Act>| -> Result<Option<Name>, Problem> {
            let Some(latest) = latest else { return Ok(None) };
            Ok(judge.stands(&latest)?.then_some(latest.name))
        };
        let still_standing = match (record.kind(), record.subject(), record.key("subject")) {
            (Some(kind), ..) if kind.is_work() && backing.standing == Standing::Current => {
                return Ok(Some(Caveat::OnlyOwnSignature));
            }
            (Some(kind), ..) if kind.is_lesson() => {
                let current = self.commons.current_versions(withdrawn.name)?;
                let is_own = backing.is_in_charge(author);
                return Ok(match current.first() {
                    Some(&current) if is_own => Some(Caveat::OtherVersionCurrent(current)),
                    _ => (!is_own).then_some(Caveat::OnlyOwnSignature),
                });
            }
            (Some(Kind::Attestation), Some(lesson), _) => {
                if_standing(judge.latest_attestation(lesson, author)?)?
            }
            (Some(Kind::Vouch), _, Some(key)) => if_standing(judge.latest_vouch(author, key)?)?,
            (Some(Kind::Delegation), _, Some(key)) => {
                let mut others = judge.delegations(author, key)?.into_iter();
                others.find(|(_, until)| self.now() <= *until).map(|(other, _)| other.name)
            }
            (Some(Kind::Ban), _, Some(key)) => self.commons.signer(key)?.banned,
            _ => None,
        };
        Ok(still_standing.map(Caveat::OtherStatementStands))
    }

    fn of_vouch(&self, key: &Signer) -> Option<Caveat> {
        if key.revoked.is_some() || key.banned.is_some() {
            Some(Caveat::KeyUnusable)
        } else if key.key == self.signer.key {
            Some(Caveat::OwnKey)
        } else if key.delegate_of.is_some() {
            Some(Caveat::VouchForDelegate)
        } else {
            (self.signer.trusted && !key.trusted).then_some(Caveat::TrustNotPassedOn)
        }
    }

    fn of_delegation(&self, key: &Signer) -> Option<Caveat> {
        if key.revoked.is_some() || key.banned.is_some() {
            Some(Caveat::KeyUnusable)
        } else if key.first_seen.is_some() && key.delegate_of != Some(self.signer.key) {
            Some(Caveat::NotADelegate)
        } else {
            let until = self.record.unix_time("until").map(Time::from_unix);
            (until < Some(self.now())).then_some(Caveat::DelegationEnded)
        }
    }

    fn of_revocation(&self, key: &Signer) -> Result<Option<Caveat>, Problem> {
        let since = self.record.unix_time("since").map(Time::from_unix);
        let says_compromised = self.record.get("reason") == Some("compromised");
        let standing = self.judge.key(key.key)?;
        let successor = self.record.key("successor");
        Ok(match key.stolen_since {
            _ if successor.is_some() && successor != standing.revocations.successor => {
                Some(Caveat::OtherSuccessorStands)
            }
            Some(stolen) if since != Some(stolen) => Some(Caveat::OtherTimeStands(stolen)),
            Some(stolen) => (stolen > self.act.time).then_some(Caveat::TimeIgnored),
            None if since.is_some() => Some(Caveat::TimeIgnored),
            None if says_compromised != standing.revocations.is_compromised => {
                Some(Caveat::OtherReasonStands)
            }
            None => says_compromised
                .then_some(Caveat::NothingVoid { has_parent: standing.parent.is_some() }),
        })
    }

    fn of_takedown(&self) -> Result<Vec<Caveat>, Problem> {
        let Some(subject) = self.record.subject() else { return Ok(Vec::new()) };
        let (held, mut caveats) = (self.commons.known(subject)?, Vec::new());
        let trials = self.judge.unerased_trials(subject)?.len();
        caveats.extend((trials > 0).then_some(Caveat::TrialsLeft(trials)));
        if held.kind.is_some_and(Kind::is_lesson) {
            for version in self.judge.versions(&held.first, u64::MAX, VERSIONS_EXAMINED)?.listed {
                if self.commons.known(version.name)?.takedown.is_none() {
                    caveats.push(Caveat::OtherVersionReadable(version.name));
                    break;
                }
            }
        }
        Ok(caveats)
    }

    fn now(&self) -> Time {
        self.commons.clock.now()
    }
}
