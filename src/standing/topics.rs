//! The lists that entries are filed in.

use super::{Link, Tried};
use crate::identity::Key;
use crate::record::Name;
use crate::record::synced::SyncPath;

/// A list of acts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    /// One author's part of a shared list. It may hold acts of a key that is not that author's
    /// delegate after all, so a judge checks.
    By(Shared, Key),
    /// Who has a part in a shared list, in the order of their first acts.
    Authors(Shared),
    /// A record's signatures after its first.
    Cosigners(Name),
    /// The first entries of lessons that name this one.
    Links(Name, Link),
    /// Each act names a record that this one supersedes.
    Predecessors(Name),
    /// The first entries of the versions in a chain, after its start.
    Chain(Name),
    /// The author's revisions of a version in this chain that begin another chain.
    Branches(Name),
    /// The first entries of a record's trials.
    Trials(Name),
    Takedowns(Name),
    /// The signatures on this profile that made their signers delegates.
    DelegatesMadeBy(Name),
    Profiles(Key),
    /// Those that say that a server has handled the key.
    HostedProfiles(Key),
    Revocations(Key),
    /// Those that name a successor.
    Handovers(Key),
    Bans(Key),
    /// A key's signatures on records that others published. Their position is the record's first index.
    CosignedBy(Key),
    /// The same for an author and all its delegates.
    CosignedFor(Key),
    /// An author's trials. Each act names what was tried, and its position is that record's first index.
    TriedBy(Key),
    /// Each act names an erased record that this author had signed.
    ErasedFrom(Key),
    Vouches {
        by: Key,
        of: Key,
    },
    /// The first vouch for each subject.
    VouchesBy(Key),
    /// Each signer's first.
    VouchesFor(Key),
    Delegations {
        by: Key,
        to: Key,
    },
    /// The first delegation to each subject.
    DelegationsBy(Key),
    /// Each signer's first.
    DelegationsTo(Key),
    /// Profiles whose names look alike, by a hash of that look.
    Namesakes([u8; 32]),
    /// The first profiles of keys with this fingerprint, by a hash of it.
    Fingerprint([u8; 32]),
    /// The takedowns that refuse a text from everyone. Each act names what it erased.
    ErasedText([u8; 32]),
}

/// A list that anyone can add to. It is kept apart for each author, so that one author's flood is
/// not in the way of another's acts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shared {
    /// A record's signatures after its first.
    Cosigners(Name),
    /// Each act names a record that supersedes this one.
    Successors(Name),
    Retractions(Name),
    Attestations(Name),
    /// These four are about the versions in a chain. An act's position is its version's depth.
    Disputes(Name),
    Fixes(Name),
    Reproductions(Name),
    /// Only those versions that have one design, by a hash of that and the chain.
    Trials {
        of: [u8; 32],
        verdict: Tried,
        has_warning: bool,
    },
    /// The signatures on the lessons with one `synced_from`, by a hash of it.
    Synced([u8; 32]),
    /// The same for every path in a collection, by a hash of its name.
    Collection([u8; 32]),
    /// The takedowns that refuse a text only from its authors. Each act names what it erased.
    ErasedText([u8; 32]),
}

impl Shared {
    pub(super) fn synced(path: &SyncPath) -> Self {
        Self::Synced(blake3::derive_key("cairn/1 synced path", path.as_str().as_bytes()))
    }

    pub(super) fn collection(name: &str) -> Self {
        Self::Collection(blake3::derive_key("cairn/1 collection", name.as_bytes()))
    }

    /// Whether [`Topic::Authors`] is kept for it. The others are only ever read for one author.
    pub(super) fn lists_authors(self) -> bool {
        !matches!(
            self,
            Self::Successors(_) | Self::Synced(_) | Self::Collection(_) | Self::ErasedText(_)
        )
    }
}

/// For [`Shared::Trials`].
pub(super) fn trials_hash(chain: Name, design: Option<[u8; 32]>) -> [u8; 32] {
    *blake3::keyed_hash(&design.unwrap_or_default(), chain.as_bytes()).as_bytes()
}

/// For [`Topic::ErasedText`] and [`Shared::ErasedText`].
pub(super) fn text_hash(digest: u128) -> [u8; 32] {
    blake3::derive_key("cairn/1 erased text topic", &digest.to_be_bytes())
}

impl Topic {
    /// The record that the list is about, if it is about just one.
    pub fn record(self) -> Option<Name> {
        use Shared::{Attestations, Cosigners, Retractions, Successors};

        match self {
            Self::By(list, _) | Self::Authors(list) => match list {
                Cosigners(name) | Successors(name) | Retractions(name) | Attestations(name) => {
                    Some(name)
                }
                _ => None,
            },
            Self::Cosigners(name)
            | Self::Links(name, _)
            | Self::Predecessors(name)
            | Self::Trials(name)
            | Self::Takedowns(name) => Some(name),
            _ => None,
        }
    }
}
