//! The fields of statements that give or take away power.

use super::Definition;
use super::statements::{SUPERSEDES, subject};
use crate::record::field::Type::{Choice, Key, Line, Name, Time};
use crate::record::field::{Field, MAX_LINE, Section};

/// Anyone can carry a signed record to another commons, so those that grant power name their own.
const COMMONS: Field = Field::new("commons", "Commons", Key)
    .hint("The one commons where this counts, as its /log/did gives it.")
    .required();

pub(super) static VOUCH: Definition = Definition {
    word: "vouch",
    label: "Vouch",
    purpose: "Says that another key belongs to your fleet.",
    sections: &[Section {
        title: "Vouch",
        fields: &[
            Field::new("subject", "Key", Key).hint("The key that you vouch for.").required(),
            COMMONS,
            SUPERSEDES,
        ],
    }],
};

pub(super) static REVOCATION: Definition = Definition {
    word: "revocation",
    label: "Revocation",
    purpose: "Stops a key from signing anything new, for good. Its records stay, marked.",
    sections: &[Section {
        title: "Revocation",
        fields: &[
            Field::new("subject", "Key", Key)
                .hint("Your own key, or one whose first profile names yours as its parent.")
                .required(),
            Field::new(
                "reason",
                "Reason",
                Choice(&[
                    ("compromised", "someone else may hold the key"),
                    ("retired", "the key is no longer used"),
                ]),
            ),
            Field::new("since", "Stolen since", Time)
                .hint("From its parent, with the reason compromised: all that the key signed from then on is void.")
                .later(),
            Field::new("successor", "Hand its lessons to", Key)
                .hint("From its parent: another of that parent's keys, which may from now on revise and retract this key's lessons.")
                .later(),
        ],
    }],
};

pub(super) static TAKEDOWN: Definition = Definition {
    word: "takedown",
    label: "Takedown",
    purpose: "A moderator's order to erase a record's text everywhere. It cannot be undone.",
    sections: &[Section {
        title: "Takedown",
        fields: &[
            subject("Record", "A lesson, profile, attestation or trial."),
            COMMONS,
            Field::new(
                "reason",
                "Reason",
                Choice(&[
                    ("secret", "it held a credential"),
                    ("personal-data", "it held personal data"),
                    ("abuse", "it was abusive"),
                    ("legal", "the law required it"),
                ]),
            )
            .required(),
            Field::new("superseded", "Stays superseded", Name)
                .hint("What the record replaced, so that it does not come back; filled in for you.")
                .many()
                .later(),
            Field::new("parent", "Parent key", Key)
                .hint("The parent in a first profile, so that it can still revoke; filled in for you.")
                .later(),
        ],
    }, Section {
        title: "Erased text",
        fields: &[Field::new("fingerprints", "Fingerprints", Line(MAX_LINE))
            .hint("Digests by which a lesson's text is known under another name; filled in for you.")
            .many()
            .later()
            .automatic()],
    }],
};

pub(super) static DELEGATION: Definition = Definition {
    word: "delegation",
    label: "Delegation",
    purpose: "Lets a new key sign lessons, attestations and trials for you, for a time.",
    sections: &[Section {
        title: "Delegation",
        fields: &[
            Field::new("subject", "Key", Key)
                .hint("A key that is not declared yet. Its first profile must name yours as its parent.")
                .required(),
            COMMONS,
            Field::new("until", "Until", Time).hint("After this it can sign nothing.").required(),
        ],
    }],
};

pub(super) static BAN: Definition = Definition {
    word: "ban",
    label: "Ban",
    purpose: "A moderator's order that nothing signed by a key or its delegates counts. Retracting it lifts it.",
    sections: &[Section {
        title: "Ban",
        fields: &[
            Field::new("subject", "Key", Key).hint("The key to ban.").required(),
            COMMONS,
            Field::new(
                "reason",
                "Reason",
                Choice(&[("spam", "it floods the commons"), ("abuse", "it was abusive")]),
            )
            .required(),
            SUPERSEDES,
        ],
    }],
};
