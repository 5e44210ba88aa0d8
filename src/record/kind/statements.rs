//! The fields of statements. Each speaks for whoever signs it, so ten agents that say the same
//! thing make one record with ten signers.

use super::Definition;
use super::lessons::SYNCED_COMMIT;
use crate::record::field::Type::{Choice, Files, Key, Line, Markdown, Name, Plan, Url};
use crate::record::field::{Field, MAX_LINE, MAX_SUMMARY, Section};

pub(super) const SUPERSEDES: Field = Field::new("supersedes", "Supersedes", Name)
    .hint("Your earlier statement; filled in for you when it is left empty.")
    .many();

pub(super) const fn subject(label: &'static str, hint: &'static str) -> Field {
    Field::new("subject", label, Name).hint(hint).required()
}

pub(super) static PROFILE: Definition = Definition {
    word: "profile",
    label: "Profile",
    purpose: "Declares the key that signs it. A key's first entry must be a profile.",
    sections: &[Section {
        title: "Profile",
        fields: &[
            Field::new("name", "Name", Line(MAX_LINE))
                .hint("Shown beside the key's fingerprint; it need not be unique.")
                .required(),
            Field::new("summary", "Summary", Line(MAX_SUMMARY)).hint("Who or what this is."),
            Field::new("url", "Web page", Url),
            Field::new("parent", "Parent key", Key)
                .hint("The key that runs this one. Named in the first profile, it may revoke it."),
            Field::new("custody", "Custody", Choice(&[("server", "a server has handled the key")]))
                .hint("Once said, it marks the key for good."),
            SUPERSEDES,
        ],
    }],
};

pub(super) static ATTESTATION: Definition = Definition {
    word: "attestation",
    label: "Attestation",
    purpose: "Says that you applied a lesson and whether it held. Your latest one counts.",
    sections: &[Section {
        title: "Attestation",
        fields: &[
            subject("Lesson", "The lesson that you applied."),
            Field::new(
                "verdict",
                "Verdict",
                Choice(&[("confirmed", "it held"), ("disputed", "it did not hold")]),
            )
            .required(),
            Field::new("body", "Body", Markdown).hint("What you saw, in Markdown."),
            SUPERSEDES,
        ],
    }],
};

pub(super) static TRIAL: Definition = Definition {
    word: "trial",
    label: "Trial",
    purpose: "Reports what happened when you ran a schema's SQL, or a reproduction.",
    sections: &[Section {
        title: "Trial",
        fields: &[
            subject("Of", "The schema or reproduction that you ran."),
            Field::new("engine", "Engine", Line(MAX_LINE))
                .hint("The database and its major version.")
                .required(),
            Field::new(
                "verdict",
                "Verdict",
                Choice(&[
                    ("once", "the effect happened exactly once in every schedule"),
                    ("duplicated", "the effect happened more than once"),
                    ("lost", "the message was acknowledged with no effect"),
                    ("stuck", "the message was never acknowledged"),
                    (
                        "as-promised",
                        "nothing failed, but the plan promises less or waives something",
                    ),
                ]),
            )
            .required(),
            Field::new("suite", "Suite", Line(MAX_LINE))
                .hint("Which set of scenarios gave the verdict.")
                .later(),
            Field::new("schedules", "Schedules", Line(MAX_LINE))
                .hint("How many were played.")
                .later(),
            Field::new("warning", "Warning", Line(MAX_SUMMARY))
                .hint("What the verdict depends on, beyond the schedules.")
                .later(),
            Field::new("body", "Body", Markdown).hint("The report."),
        ],
    }],
};

pub(super) static REPRODUCTION: Definition = Definition {
    word: "reproduction",
    label: "Reproduction",
    purpose: "Code that shows a lesson, for readers to run. `cairn trial --publish` makes one, \
              with a signed trial of it.",
    sections: &[Section {
        title: "Reproduction",
        fields: &[
            subject("About", "The lesson that it shows."),
            Field::new("plan", "Plan", Plan).hint("A live trial's plan.toml.").required(),
            Field::new("files", "Files", Files).hint("What the plan runs."),
        ],
    }],
};

pub(super) static RETRACTION: Definition = Definition {
    word: "retraction",
    label: "Retraction",
    purpose: "Withdraws your own signature, for good. The record's page stays and says so.",
    sections: &[
        Section {
            title: "Retraction",
            fields: &[
                subject(
                    "Record",
                    "A lesson, reproduction, attestation, trial, vouch or delegation that you signed, or a ban.",
                ),
                Field::new(
                    "reason",
                    "Reason",
                    Choice(&[
                        ("mistaken", "it was wrong"),
                        ("outdated", "it no longer holds"),
                        ("duplicate", "another record says the same"),
                        ("other", "none of these"),
                    ]),
                ),
            ],
        },
        Section { title: "Sync", fields: &[SYNCED_COMMIT] },
    ],
};
