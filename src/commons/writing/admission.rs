//! Judges a signed record against what the commons holds. This happens once, before the write.

use itertools::Itertools;

use super::revoking;
use crate::commons::Address;
use crate::identity::Key;
use crate::log::{Entry, Policy, Time};
use crate::record::{FieldError, Kind, Record};
use crate::standing::Judge;
use crate::store::View;
use crate::wire::{Code, Envelope, Problem};

#[derive(Debug, Clone, PartialEq)]
pub struct Receipt {
    pub entry: Entry,
    /// The entry was there before, and nothing was written.
    pub replayed: bool,
}

/// An envelope whose signature has been checked.
pub(in crate::commons) struct Candidate {
    pub envelope: Envelope,
    pub from: Address,
    /// Found beforehand, in parallel, and reported in their turn.
    pub credentials: Vec<FieldError>,
    /// For a lesson, the digest by which takedowns know its text.
    pub text: Option<u128>,
    /// Its quota is spent, so judging it again after a lost race is free.
    pub paid: bool,
}

impl Policy {
    /// The rules for a new entry, in order. `commons` is this log's key. Returns the entry's author.
    pub(in crate::commons) fn admit(
        &self,
        view: &View,
        commons: Key,
        candidate: &Candidate,
        now: Time,
    ) -> Result<Key, Problem> {
        let Envelope { record, signer, .. } = &candidate.envelope;
        let judge = Judge::new(view, &[]);
        let author = check_signer(&judge, *signer, record, now)?;
        let request = Request { policy: self, judge, signer: *signer, author, record, now };
        request.check_admitted()?;
        request.check_subject()?;
        request.check_authority(commons)?;
        request.check_revocation()?;
        request.check_what_is_kept()?;
        request.check_not_erased(candidate.text)?;
        if !candidate.credentials.is_empty() {
            return Err(Problem::in_fields(Code::SecretFound, candidate.credentials.clone()));
        }
        Ok(author)
    }
}

/// Whether the key can sign anything at all, and for whom.
fn check_signer(
    judge: &Judge<View>,
    signer: Key,
    record: &Record,
    now: Time,
) -> Result<Key, Problem> {
    let key = judge.key(signer)?;
    let author = match key.declared {
        Some(_) => key.author,
        None if record.kind() == Some(Kind::Profile) => {
            judge.author_if_declared(signer, record.key("parent"), u64::MAX)?
        }
        None => {
            let detail = format!("{signer} has no profile here: publish one first.");
            return Err(Problem::new(Code::Undeclared, detail));
        }
    };
    if let Some(revocation) = key.revocations.first {
        let detail = format!("{signer} was revoked by entry {}.", revocation.index);
        return Err(Problem::new(Code::Revoked, detail));
    }
    for banned in [signer, author] {
        if let Some(ban) = judge.key(banned)?.ban {
            return Err(Problem::new(
                Code::Banned,
                format!("{banned} was banned by entry {}.", ban.index),
            ));
        }
    }
    if author == signer {
        return Ok(author);
    }
    let detail = match judge.delegated_until(author, signer)? {
        Some(until) if now <= until => return Ok(author),
        Some(until) => format!("{signer} could sign for {author} until {until}."),
        None => format!("{author} has withdrawn its delegation to {signer}, or was revoked."),
    };
    Err(Problem::new(Code::Expired, detail))
}

struct Request<'a> {
    policy: &'a Policy,
    judge: Judge<'a, View>,
    signer: Key,
    author: Key,
    record: &'a Record,
    now: Time,
}

impl Request<'_> {
    fn check_admitted(&self) -> Result<(), Problem> {
        let (Self { judge, signer, .. }, kind) = (self, self.record.kind());
        // A key that is no longer admitted can still take back what it said.
        if matches!(kind, Some(Kind::Retraction | Kind::Revocation)) || self.admits(self.author)? {
            return Ok(());
        }
        // A delegation admits its subject's first profile, whatever parent that names.
        if judge.key(*signer)?.declared.is_none() {
            for by in judge.delegators(*signer)? {
                if judge.delegated_until(by, *signer)? >= Some(self.now) && self.admits(by)? {
                    return Ok(());
                }
            }
        }
        let detail = format!("No key that this commons admits vouches for {}.", self.author);
        Err(Problem::new(Code::NotAdmitted, detail))
    }

    fn admits(&self, author: Key) -> Result<bool, Problem> {
        let Policy { admit, moderators, .. } = self.policy;
        if admit.is_empty() || admit.contains(&author) || moderators.contains(&author) {
            return Ok(true);
        }
        for root in admit {
            if self.judge.vouches_for(*root, author)?
                && self.judge.key(*root)?.revocations.first.is_none()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn check_subject(&self) -> Result<(), Problem> {
        let unknown = |subject: &dyn std::fmt::Display| {
            Problem::new(Code::UnknownSubject, format!("{subject} is not in this commons."))
        };
        match (self.record.kind(), self.record.subject(), self.record.key("subject")) {
            (Some(Kind::Revocation), _, Some(key)) if self.judge.key(key)?.declared.is_none() => {
                Err(unknown(&key))
            }
            (Some(kind), Some(name), _) => {
                let here = self
                    .judge
                    .held(name)?
                    .filter(|held| held.takedown.is_none() || kind == Kind::Takedown);
                let found = here.ok_or_else(|| unknown(&name))?.kind;
                if found.is_some_and(|found| kind.subjects().contains(&found)) {
                    return Ok(());
                }
                let found = found.map_or("record of another kind", Kind::as_str);
                let fitting = kind.subjects().iter().format(" or ");
                Err(invalid("subject", format!("names a {found}, and must name a {fitting}")))
            }
            _ => Ok(()),
        }
    }

    fn check_authority(&self, commons: Key) -> Result<(), Problem> {
        let Self { judge, signer, author, record, .. } = self;
        let refuse = |detail: &str| Err(Problem::new(Code::NotAllowed, detail));
        if record.key("commons").is_some_and(|named| named != commons) {
            return refuse(&format!("This record is for another commons: this one is {commons}."));
        }
        let is_moderator = |key| self.policy.moderators.contains(key);
        let about = record.subject().map(|name| judge.held(name)).transpose()?.flatten();
        let about = about.and_then(|held| held.kind);
        if author != signer && !self.is_for_a_delegate(about) {
            return refuse(
                "A delegate may only sign and retract lessons, reproductions, attestations and trials, and revoke itself.",
            );
        }
        match (record.kind(), record.subject(), record.key("subject")) {
            (Some(Kind::Takedown), ..) if !is_moderator(signer) => {
                refuse("Only a moderator of this commons may take a record down.")
            }
            (Some(Kind::Ban), ..) if !is_moderator(signer) => {
                refuse("Only a moderator of this commons may ban a key.")
            }
            (Some(Kind::Ban), _, Some(subject)) if self.policy.moderators.contains(&subject) => {
                refuse(
                    "A moderator cannot be banned. The operator must first remove it from the moderators.",
                )
            }
            (Some(Kind::Retraction), ..) if about == Some(Kind::Ban) => {
                match is_moderator(signer) {
                    true => Ok(()),
                    false => refuse("Only a moderator of this commons may lift a ban."),
                }
            }
            (Some(Kind::Retraction), Some(subject), _)
                if !judge.has_signed(subject, *author)?
                    && judge.inherited(subject, *author)?.is_none() =>
            {
                refuse("A key may retract only its own signature, and this one did not sign that.")
            }
            (Some(Kind::Revocation), _, Some(subject))
                if subject != *signer && judge.key(subject)?.parent != Some(*signer) =>
            {
                refuse("Only the key itself, or the parent in its first profile, may revoke it.")
            }
            _ => Ok(()),
        }
    }

    /// `about` is the kind of the record's subject.
    fn is_for_a_delegate(&self, about: Option<Kind>) -> bool {
        let is_its_work = |kind: Option<Kind>| {
            kind.is_some_and(|kind| {
                kind.is_work() || matches!(kind, Kind::Attestation | Kind::Trial)
            })
        };
        match self.record.kind() {
            Some(Kind::Profile) => true,
            Some(Kind::Retraction) => is_its_work(about),
            Some(Kind::Revocation) => self.record.key("subject") == Some(self.signer),
            kind => is_its_work(kind),
        }
    }

    fn check_revocation(&self) -> Result<(), Problem> {
        let Self { judge, signer, record, now, .. } = self;
        let (Some(Kind::Revocation), Some(subject)) = (record.kind(), record.key("subject")) else {
            return Ok(());
        };
        // A key that is known to be stolen is revoked, so then the signer is its parent.
        let revoked = judge.key(subject)?;
        let stolen = revoked.revocations.theft.map(|(since, _)| since);
        let successor = record.key("successor").map(|key| judge.key(key)).transpose()?;
        revoking::check_since(record, Some(*signer), *now)
            .and_then(|()| revoking::check_theft_is_kept(record, stolen))
            .and_then(|()| {
                successor
                    .map_or(Ok(()), |it| revoking::check_successor(record, *signer, &revoked, &it))
            })
            .map_err(|error| Problem::in_fields(Code::InvalidRecord, vec![error]))
    }

    /// Refuses an erased text under a new name, which another title or link would give it.
    /// Co-signing a lesson that is still here is allowed, since that reveals nothing new.
    fn check_not_erased(&self, text: Option<u128>) -> Result<(), Problem> {
        if let Some(text) = text
            && let Some(erased) = self.judge.erased_with_text(text, self.author)?
            && self.judge.held(self.record.name())?.is_none()
        {
            return Err(Problem::repeats_erased(erased));
        }
        Ok(())
    }

    /// A takedown's `superseded` and `parent` must repeat what the erased record said.
    fn check_what_is_kept(&self) -> Result<(), Problem> {
        let (Some(Kind::Takedown), Some(subject)) = (self.record.kind(), self.record.subject())
        else {
            return Ok(());
        };
        let replaced = self.judge.replaced_by(subject)?;
        if let Some(other) = self.record.names("superseded").find(|name| !replaced.contains(name)) {
            return Err(invalid("superseded", format!("the subject did not replace {other}")));
        }
        match (self.record.key("parent"), self.judge.parent_given_by(subject)?) {
            (None, None | Some((_, false))) => Ok(()),
            (Some(named), Some((parent, _))) if named == parent => Ok(()),
            (Some(_), None) => Err(invalid(
                "parent",
                "the subject is no first profile with a parent: leave this out",
            )),
            (Some(_), Some((parent, _))) => {
                Err(invalid("parent", format!("the profile's parent is {parent}")))
            }
            (None, Some((parent, true))) => Err(invalid(
                "parent",
                format!("required, since this profile makes a delegate of {parent}"),
            )),
        }
    }
}

fn invalid(field: &str, message: impl ToString) -> Problem {
    Problem::in_fields(Code::InvalidRecord, vec![FieldError::new(field, message)])
}
