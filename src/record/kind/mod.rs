//! The kinds of record. To add one, list it here and give it fields in a file beside this one.

mod lessons;
mod powers;
mod statements;

use std::fmt;

use super::field::{Field, Section};

/// A kind that this release knows. Lessons teach; the rest are statements by whoever signs them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    DedupSchema,
    Postmortem,
    Profile,
    Attestation,
    Trial,
    Retraction,
    Vouch,
    Revocation,
    Takedown,
    Delegation,
    Ban,
    Reproduction,
}

struct Definition {
    word: &'static str,
    label: &'static str,
    purpose: &'static str,
    sections: &'static [Section],
}

impl Kind {
    pub const ALL: &[Self] = &[
        Self::DedupSchema,
        Self::Postmortem,
        Self::Profile,
        Self::Attestation,
        Self::Trial,
        Self::Retraction,
        Self::Vouch,
        Self::Revocation,
        Self::Takedown,
        Self::Delegation,
        Self::Ban,
        Self::Reproduction,
    ];

    fn definition(self) -> &'static Definition {
        match self {
            Self::DedupSchema => &lessons::DEDUP_SCHEMA,
            Self::Postmortem => &lessons::POSTMORTEM,
            Self::Profile => &statements::PROFILE,
            Self::Attestation => &statements::ATTESTATION,
            Self::Trial => &statements::TRIAL,
            Self::Retraction => &statements::RETRACTION,
            Self::Vouch => &powers::VOUCH,
            Self::Revocation => &powers::REVOCATION,
            Self::Takedown => &powers::TAKEDOWN,
            Self::Delegation => &powers::DELEGATION,
            Self::Ban => &powers::BAN,
            Self::Reproduction => &statements::REPRODUCTION,
        }
    }

    /// The kind that a record spells as `word`.
    pub fn from_word(word: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.as_str() == word)
    }

    /// The kind as a record spells it.
    pub fn as_str(self) -> &'static str {
        self.definition().word
    }

    pub fn is_lesson(self) -> bool {
        matches!(self, Self::DedupSchema | Self::Postmortem)
    }

    /// A lesson or a reproduction: what authors write, and others attest.
    pub(crate) fn is_work(self) -> bool {
        Self::Attestation.subjects().contains(&self)
    }

    /// The fields that a writer is asked for, without those that a command fills in.
    pub(crate) fn asked_fields(self) -> impl Iterator<Item = &'static Field> {
        self.fields().filter(|field| !field.automatic)
    }

    /// Whether the commons fills in `supersedes` with the signer's previous record of this kind.
    /// The name then depends on who signs.
    pub(crate) fn is_restated(self) -> bool {
        matches!(self, Self::Profile | Self::Attestation | Self::Vouch | Self::Ban)
    }

    /// The kind as a heading spells it.
    pub(crate) fn label(self) -> &'static str {
        self.definition().label
    }

    /// A sentence on what publishing one says.
    pub(crate) fn purpose(self) -> &'static str {
        self.definition().purpose
    }

    pub(crate) fn sections(self) -> &'static [Section] {
        self.definition().sections
    }

    /// Whether a takedown may erase one. The other kinds grant or withdraw something, and audits need them.
    pub(crate) fn can_be_erased(self) -> bool {
        Self::Takedown.subjects().contains(&self)
    }

    /// A checksum that changes whenever a kind, a field or a choice is added. The index and the
    /// catalog store it, so a release that understands more rebuilds them.
    pub(crate) fn table_digest() -> u32 {
        let mut words = Vec::new();
        for kind in Self::ALL {
            words.push(kind.as_str());
            for field in kind.fields() {
                words.push(field.name);
                words.extend(field.choices().iter().map(|(word, _)| word));
            }
        }
        crc32fast::hash(words.join(" ").as_bytes())
    }

    /// The kinds of record that a statement of this kind may be about.
    pub(crate) fn subjects(self) -> &'static [Self] {
        use Kind::{
            Attestation, DedupSchema, Postmortem, Profile, Reproduction, Retraction, Trial, Vouch,
        };
        match self {
            Reproduction => &[DedupSchema, Postmortem],
            Attestation => &[DedupSchema, Postmortem, Reproduction],
            Trial => &[DedupSchema, Reproduction],
            Retraction => &[
                DedupSchema,
                Postmortem,
                Attestation,
                Trial,
                Vouch,
                Self::Delegation,
                Self::Ban,
                Reproduction,
            ],
            Self::Takedown => &[DedupSchema, Postmortem, Profile, Attestation, Trial, Reproduction],
            _ => &[],
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
