//! The ways in which an entry can do less than its signer meant, and the words for each.

use std::fmt;

use crate::log::Time;
use crate::record::Name;
use crate::wire::{Standing, Void};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Caveat {
    // Of any entry.
    Erased,
    Damaged,
    UnknownKind,
    Void(Void),
    Retracted { by: Name },
    Replaced,
    SignerRevoked,
    AuthorCompromised,
    // Of a lesson.
    Unlisted(Standing),
    Forked { current: usize },
    Proposal(Name),
    SupersedesNoLesson(Name),
    MissingLink { field: &'static str, name: Name },
    // Of a profile.
    ParentIgnored,
    MisleadingName,
    // Of a statement about a record.
    OwnLesson,
    SubjectSuperseded { by: Name },
    SubjectRetracted,
    SubjectVoid,
    SubjectErased,
    SubjectUnreadable,
    OnlyOwnSignature,
    OtherVersionCurrent(Name),
    OtherStatementStands(Name),
    TrialsLeft(usize),
    OtherVersionReadable(Name),
    // Of a statement about a key.
    KeyUndeclared,
    KeyUnusable,
    OwnKey,
    VouchForDelegate,
    TrustNotPassedOn,
    NotADelegate,
    DelegationEnded,
    NothingVoid { has_parent: bool },
    TimeIgnored,
    OtherTimeStands(Time),
    OtherReasonStands,
    OtherSuccessorStands,
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Erased => "A moderator has erased this record. Only its entry is left in the log.",
            Self::Damaged => "The entry is in the log, but this server cannot read the record. Tell its operator.",
            Self::UnknownKind => "This release does not know this kind of record, so it has no effect here.",
            Self::Void(void) => return write!(f, "This signature is void, and counts for nothing: the key {}.", void.reason.in_words()),
            Self::Retracted { .. } => "This signature has been retracted, and sending the record again does not undo that.",
            Self::Replaced => "This has since been replaced, and the later one still stands.",
            Self::SignerRevoked => "The key that signed this has been revoked, and can sign nothing new.",
            Self::AuthorCompromised => "The key that this was signed for has been revoked as compromised, so this is not trusted.",
            Self::Unlisted(standing) => {
                let done = if matches!(standing, Standing::Retracted { .. }) { "retracted" } else { "superseded" };
                return write!(
                    f,
                    "Another author signed this lesson first and has {done} it, so it is not listed, and \
                     this signature does not bring it back. To publish one that is yours alone, change any word."
                );
            }
            Self::Forked { current } => return write!(f, "This lesson has forked: {current} versions are current. One that supersedes them all would join them."),
            Self::Proposal(name) => return write!(f, "This revises {}, which is another author's lesson, so it is only a proposal. Their version stays as it was.", name.short()),
            Self::SupersedesNoLesson(name) => return write!(f, "{} is not a lesson, so this does not supersede it.", name.short()),
            Self::MissingLink { field, name } => return write!(f, "Its {field} names {}, which is not in this commons.", name.short()),
            Self::ParentIgnored => "Only a key's first profile can give it a parent, so the one named here cannot revoke it.",
            Self::MisleadingName => "This name could be mistaken for another key's, so readers see a warning beside it.",
            Self::OwnLesson => "An author cannot confirm their own lesson, so this confirmation is not counted.",
            Self::SubjectSuperseded { by } => return write!(f, "This is about an old version, which its author has superseded with {}.", by.short()),
            Self::SubjectRetracted => "This is about a record that its author has retracted, and does not bring it back.",
            Self::SubjectVoid => "This is about a record whose signatures are void, and which is not listed.",
            Self::SubjectErased => "This is about a record that has been taken down.",
            Self::SubjectUnreadable => "This server cannot read the record that this is about. Tell its operator.",
            Self::OnlyOwnSignature => "This withdraws only the signer's own signature. Another author has signed the record, and it stays as it was.",
            Self::OtherVersionCurrent(name) => return write!(f, "This withdraws only one version, and {} is still current. To withdraw the lesson, retract that too.", name.short()),
            Self::OtherStatementStands(name) => return write!(f, "Another statement on the same subject, {}, still stands. To withdraw it, retract that too.", name.short()),
            Self::TrialsLeft(count) => return write!(f, "Trials that may quote it are hidden, but still in the log and its exports: {count}. `cairn takedown` erases them too."),
            Self::OtherVersionReadable(name) => return write!(f, "Another version, {}, can still be read, and may hold the same text.", name.short()),
            Self::KeyUndeclared => "That key has no profile here, and has signed nothing. Check that it is the one that you meant.",
            Self::KeyUnusable => "That key is revoked or banned, and this does not let it sign again.",
            Self::OwnKey => "A key is in its own fleet already, so this changes nothing.",
            Self::VouchForDelegate => "That key is a delegate, and its entries are its parent's, so this changes nothing. Vouch for its parent.",
            Self::TrustNotPassedOn => "This does not make that key trusted here: only a vouch from a key that the operator has named does.",
            Self::NotADelegate => "That key was declared before it was delegated to, or with another parent, so it can never sign for this one. Delegate to a new key.",
            Self::DelegationEnded => "The delegation has ended, so the delegate can sign nothing under it.",
            Self::NothingVoid { has_parent: true } => "The key is revoked. Anything that a thief signed with it still counts, until its parent says since when it was stolen.",
            Self::NothingVoid { has_parent: false } => "The key is revoked. Anything that a thief signed with it still counts, with a warning beside it. Only a parent could make that void, and this key has none.",
            Self::TimeIgnored => "The time in this revocation makes nothing void. Only a past time counts, in the parent's latest revocation.",
            Self::OtherTimeStands(since) => return write!(f, "Another revocation stands in its place: the key was stolen since {since}. Repeating an earlier one changes nothing: to go back to its time, give a time a second earlier."),
            Self::OtherSuccessorStands => "Another revocation decides who has the key's lessons. To hand them on, revoke that successor and name one for it.",
            Self::OtherReasonStands => "The key is revoked, but another revocation decides whether it counts as compromised.",
        })
    }
}
