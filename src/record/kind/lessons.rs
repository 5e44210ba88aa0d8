//! The fields of dedup schemas and postmortems.

use super::Definition;
use crate::record::field::Type::{Choice, Date, Duration, Label, Line, Markdown, Name, Sql, Url};
use crate::record::field::{Field, MAX_LINE, MAX_SUMMARY, Section};

const TITLE: Field =
    Field::new("title", "Title", Line(MAX_LINE)).hint("What a reader would search for.").required();
const SUMMARY: Field =
    Field::new("summary", "Summary", Line(MAX_SUMMARY)).hint("The lesson in a sentence or two.");
const BODY: Field = Field::new("body", "Body", Markdown);

const CONTEXT: Section = Section {
    title: "Context",
    fields: &[
        Field::new("tags", "Tags", Label).hint("Topics, such as billing or webhooks.").many(),
        Field::new("systems", "Systems", Label).hint("Products involved, such as redis.").many(),
        Field::new("sources", "Sources", Url).hint("Where a reader can check this.").many(),
        Field::new("basis", "Basis", Choice(BASIS)).hint("How you know."),
        Field::new("license", "Licence", Line(MAX_LINE)).hint("Such as CC-BY-4.0."),
    ],
};

const LINKS: Section = Section {
    title: "Links",
    fields: &[
        Field::new("supersedes", "Supersedes", Name).hint("Lessons that this revises.").many(),
        Field::new("fixes", "Fixes", Name).hint("Incidents that this would prevent.").many(),
        Field::new("caused_by", "Caused by", Name).hint("Designs that led to this.").many(),
        Field::new("related", "Related", Name).hint("Anything else worth reading.").many(),
    ],
};

const SYNC: Section = Section {
    title: "Sync",
    fields: &[
        Field::new("synced_from", "Synced from", Line(MAX_LINE))
            .hint("Set by `cairn sync`: the collection and the file.")
            .later()
            .automatic(),
        Field::new("link_base", "In its repository", Url)
            .hint("Set by `cairn sync`: the file's address, from which relative links start.")
            .later()
            .automatic(),
        SYNCED_COMMIT,
    ],
};

pub(super) const SYNCED_COMMIT: Field = Field::new("synced_commit", "Commit", Line(MAX_LINE))
    .hint("Set by `cairn sync`: the Git commit that was checked out, and its time.")
    .later()
    .automatic();

pub(super) static DEDUP_SCHEMA: Definition = Definition {
    word: "dedup-schema",
    label: "Dedup schema",
    purpose: "How a system recognises a repeated message, and what it does about one.",
    sections: &[
        Section {
            title: "Lesson",
            fields: &[TITLE, SUMMARY, BODY.hint("Why it is built this way, in Markdown.")],
        },
        Section {
            title: "The key",
            fields: &[
                Field::new("key", "Key", Line(MAX_LINE)).hint("What it is made of.").required(),
                Field::new("scope", "Scope", Line(MAX_LINE)).hint("Within what it is unique."),
                Field::new("key_origin", "Key origin", Choice(KEY_ORIGIN)).hint("Who makes it."),
                Field::new("store", "Store", Line(MAX_LINE)).hint("Where keys are kept."),
            ],
        },
        Section {
            title: "The gate",
            fields: &[
                Field::new("protects", "Protects", Choice(PROTECTS)).hint("The guarded step."),
                Field::new("gate", "Gate", Choice(GATE)).hint("What stops a second copy."),
                Field::new("atomicity", "Atomicity", Choice(ATOMICITY))
                    .hint("How the key and the effect are tied together."),
            ],
        },
        Section {
            title: "Time",
            fields: &[
                Field::new("retention", "Retention", Duration).hint("How long a key is kept."),
                Field::new("retry_horizon", "Retry horizon", Duration)
                    .hint("How late the last retry can come."),
                Field::new("lease", "Lease", Duration)
                    .hint("How long a claim holds before another worker may take over."),
            ],
        },
        Section {
            title: "Answers",
            fields: &[
                Field::new("on_duplicate", "On a duplicate", Choice(ON_DUPLICATE))
                    .hint("When the first has finished."),
                Field::new("on_in_flight", "While in flight", Choice(ON_IN_FLIGHT))
                    .hint("When the first is still running."),
                Field::new("on_mismatch", "On a changed payload", Choice(ON_MISMATCH))
                    .hint("When the key is the same and the content is not."),
                Field::new("on_exhausted", "Out of retries", Choice(ON_EXHAUSTED))
                    .hint("When the last retry has failed."),
            ],
        },
        Section {
            title: "SQL",
            fields: &[
                Field::new("sql_dialect", "SQL dialect", Choice(SQL_DIALECT))
                    .hint("With SQL, a reader can put the design on trial."),
                Field::new("sql_setup", "Setup", Sql).hint("Creates the tables."),
                Field::new("sql_handler", "Handler", Sql).hint(
                    "Handles one delivery. Mark the claim with `gate` and the work with `effect`; \
                     use :scope, :key, :hash, :attempt and :now.",
                ),
                Field::new("sql_replay", "Replay", Sql).hint("Fetches the stored result."),
                Field::new("sql_purge", "Purge", Sql).hint("Deletes expired keys, given :now."),
            ],
        },
        CONTEXT,
        LINKS,
        SYNC,
    ],
};

pub(super) static POSTMORTEM: Definition = Definition {
    word: "postmortem",
    label: "Postmortem",
    purpose: "What went wrong when a message was repeated or lost, and why.",
    sections: &[
        Section {
            title: "Lesson",
            fields: &[TITLE, SUMMARY, BODY.hint("What happened and why, in Markdown.").required()],
        },
        Section {
            title: "The incident",
            fields: &[
                Field::new("occurred", "Occurred", Date).hint("When it began."),
                Field::new("outcomes", "Outcomes", Choice(OUTCOMES)).hint("What it did.").many(),
                Field::new("causes", "Causes", Choice(CAUSES)).hint("Why it happened.").many(),
            ],
        },
        CONTEXT,
        LINKS,
        SYNC,
    ],
};

type Choices = &'static [(&'static str, &'static str)];

const BASIS: Choices = &[
    ("first-hand", "the author was there"),
    ("from-sources", "written from other people's accounts"),
];
const PROTECTS: Choices = &[
    ("request", "an API call and its answer"),
    ("enqueue", "putting a message on a queue"),
    ("handler", "the work that a message asks for"),
];
const KEY_ORIGIN: Choices = &[
    ("sender", "minted once by the sender and kept across retries"),
    ("natural", "an id that the business already has"),
    ("content", "derived from the payload"),
    ("sequence", "a counter for each producer"),
    ("delivery", "minted anew for each delivery"),
];
const GATE: Choices = &[
    ("unique-constraint", "the database refuses a second row"),
    ("conditional-write", "a write that succeeds only if the key is absent"),
    ("serializable", "a serializable transaction"),
    ("lock", "a lock held around the check and the write"),
    ("sequence", "only the next number is accepted"),
    ("downstream", "the system that performs the effect deduplicates"),
    ("check-then-act", "a read, and later a separate write"),
    ("none", "nothing stops a second copy"),
];
const ATOMICITY: Choices = &[
    ("same-transaction", "the key and the effect commit together"),
    ("outbox", "the key commits with a note of the effect, which is sent later"),
    ("key-forwarded", "the key travels with the effect"),
    ("record-before", "the key is stored first, by itself"),
    ("record-after", "the key is stored once the effect is done"),
];
const ON_DUPLICATE: Choices = &[
    ("replay", "it gets the first outcome"),
    ("acknowledge", "it is told of success, without the outcome"),
    ("reject", "it gets an error"),
    ("drop", "it is discarded without a word"),
];
const ON_IN_FLIGHT: Choices = &[
    ("wait", "it waits for the first to finish"),
    ("reject", "it is told to try again later"),
    ("acknowledge", "it is told of success at once"),
];
const ON_MISMATCH: Choices = &[
    ("reject", "it gets an error"),
    ("ignore", "it is treated as a duplicate"),
    ("overwrite", "it replaces the first"),
    ("not-applicable", "another payload always has another key"),
];
const ON_EXHAUSTED: Choices =
    &[("dead-letter", "the message is set aside for a person"), ("drop", "the message is deleted")];
const SQL_DIALECT: Choices = &[
    ("portable", "runs on SQLite and PostgreSQL"),
    ("sqlite", "runs on SQLite only"),
    ("postgresql", "runs on PostgreSQL only"),
    ("mysql", "written for MySQL or MariaDB, which a schema trial cannot run"),
    ("other", "commands for another store, or pseudocode, which a schema trial cannot run"),
];
const OUTCOMES: Choices = &[
    ("duplicate", "something happened twice"),
    ("lost", "something never happened"),
    ("wrong-state", "data ended up wrong"),
    ("outage", "a service was down"),
];
const CAUSES: Choices = &[
    ("check-then-act", "two workers both saw that it was not done yet"),
    ("effect-before-record", "the work was done, and the note of it was not saved"),
    ("record-before-effect", "the note was saved, and the work was not done"),
    ("unstable-key", "a retry carried a different key"),
    ("key-collision", "two different messages shared a key"),
    ("short-retention", "the key was forgotten before the last retry"),
    ("lease-expiry", "a claim lapsed while its holder still worked"),
    ("early-ack", "success was reported before it was certain"),
    ("stale-write", "an old write landed on a newer one"),
    ("missing-constraint", "the database did not enforce uniqueness"),
    ("batch-retry", "one failure repeated a whole batch"),
    ("swallowed-duplicate", "a repeat was hidden from someone who needed to know"),
    ("other", "none of these"),
];
