//! All that a commons says of one record, and its answers to a preview and a batch.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Backing, Brief, Problem, Signer, Standing, Void};
use crate::identity::Key;
use crate::log::{Entry, Time};
use crate::record::{FieldError, Name, Record};
use crate::review::Review;

/// A record, and all that the commons knows about it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Description {
    pub name: Name,
    pub record: Arc<Record>,
    /// Its receipts, oldest first.
    pub entries: Vec<Entry>,
    /// The `cursor` that gives further entries.
    pub next: Option<String>,
    /// Who signed each of those entries, and whether they still stand by it.
    pub signers: Vec<Signature>,
    pub signer_count: u64,
    #[serde(flatten)]
    pub backing: Backing,
    /// Its author's versions of it, this one included, newest first.
    #[serde(default)]
    pub versions: Page<Name>,
    /// Those of them that are current. More than one is a fork.
    #[serde(default)]
    pub current: Vec<Name>,
    /// Other authors' records in its `supersedes`. It does not replace them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proposes_to_revise: Vec<Name>,
    /// The lessons that name this one, by the field in which they do.
    pub links_here: BTreeMap<String, Page<Brief>>,
    /// The lessons that fix this or an earlier version, with the soundest first.
    #[serde(default)]
    pub remedies: Page<Brief>,
    /// Disputes first.
    pub attestations: Page<Attestation>,
    /// The disputes of earlier versions.
    #[serde(default)]
    pub earlier_disputes: Page<Attestation>,
    /// For each verdict, what is known of the keys that say it and are not trusted.
    #[serde(default)]
    pub unknown_keys: Vec<Crowd>,
    /// The worst first.
    pub trials: Page<Trial>,
    /// Code that shows this lesson or an earlier version, with the trusted first.
    #[serde(default)]
    pub reproductions: Page<Reproduced>,
    /// For a dedup schema.
    #[serde(skip_deserializing)]
    pub review: Option<Review>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page.
    pub next: Option<u64>,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { items: Vec::new(), next: None }
    }
}

impl<T> Page<T> {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.next.is_none()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Signature {
    #[serde(flatten)]
    pub signer: Signer,
    pub standing: Standing,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub void: Option<Void>,
}

/// An author's latest word on a lesson.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attestation {
    pub name: Name,
    pub verdict: String,
    /// The start of what the signer wrote.
    pub note: Option<String>,
    pub signer: Signer,
    /// The signer's parent, if the signer is a delegate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<Signer>,
    #[serde(default)]
    pub trusted: bool,
    pub time: Time,
    /// The version that it is about, if that is an earlier one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_version: Option<Name>,
}

/// Keys that give one verdict, and that the commons does not trust.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Crowd {
    pub verdict: String,
    pub keys: u64,
    /// How many were under a day old when they said it.
    pub new_keys: u64,
    /// Of the oldest and of the newest.
    pub first_seen: [Time; 2],
    /// The parent that most of them name, if several name one.
    pub shared_parent: Option<SharedParent>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct SharedParent {
    pub key: Key,
    pub children: u64,
}

/// What some signers say happened when they ran a schema or a reproduction. The server has not run it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub name: Name,
    pub engine: String,
    pub verdict: String,
    /// The first few who stand by it.
    pub signers: Vec<Signer>,
    #[serde(default)]
    pub trusted: bool,
    /// It did not play all of today's scenarios.
    #[serde(default)]
    pub older_suite: bool,
    /// What the verdict depends on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// The version that was tried, if that is an earlier one with the same SQL and facts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_version: Option<Name>,
    /// For a page, which shows the report.
    #[serde(skip)]
    pub record: Option<Arc<Record>>,
}

/// A reproduction in its lesson's list. Its verdicts are about its own code, not about the lesson.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reproduced {
    #[serde(flatten)]
    pub brief: Brief,
    pub language: Option<String>,
    /// The version that it is about, if that is an earlier one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_version: Option<Name>,
}

/// What has been run: the first page of a record's trials, and of its reproductions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    pub trials: Vec<Trial>,
    pub reproductions: Vec<Reproduced>,
}

/// What a static copy says of a record, in place of its description.
#[derive(Serialize, Deserialize)]
pub struct Digest {
    #[serde(flatten)]
    pub backing: Backing,
    #[serde(flatten)]
    pub evidence: Evidence,
}

impl Description {
    /// Whether a lesson that names this one in `supersedes` is someone else's proposal.
    pub(crate) fn is_proposal(&self, revision: &Brief) -> bool {
        !self.backing.is_in_charge(revision.backing.author().key)
            && !self.versions.items.contains(&revision.name)
    }

    pub fn digest(&self) -> Digest {
        let (trials, reproductions) = (self.trials.items.clone(), self.reproductions.items.clone());
        Digest { backing: self.backing.clone(), evidence: Evidence { trials, reproductions } }
    }
}

/// What a draft would become. Nothing is stored.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    pub name: Name,
    /// The text to sign.
    pub canonical: String,
    /// Whether some key has published it here already.
    pub published: bool,
    /// Credentials in the text, for which publishing would be refused.
    pub credentials: Vec<FieldError>,
    /// For a dedup schema.
    #[serde(skip_deserializing)]
    pub review: Option<Review>,
    /// Lessons here that may say the same in other words.
    pub similar: Vec<Brief>,
    /// For a takedown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reach: Option<Reach>,
}

impl Preview {
    /// What a moderator signs so that the preview of a takedown is not rate-limited. It is no
    /// record, so the signature publishes nothing.
    pub(crate) fn request_for(takedown: Name) -> String {
        format!("cairn/1 preview {takedown}")
    }
}

/// How an entry does less than its signer may have meant, as things stand now.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Caveats {
    /// Sentences to show to the signer, gravest first. Their wording may change.
    pub caveats: Vec<String>,
}

/// What a moderator should know of a takedown's subject.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Reach {
    /// Its trials, which may quote it. Each needs a takedown of its own to leave the log. At
    /// most 1,000 are given at a time.
    pub trials: Vec<Name>,
    /// If several authors have signed it, some who would lose it too: those that are trusted or,
    /// of a profile, any. To stop just one signer, ban it.
    pub shared_with: Vec<Signer>,
}

impl Reach {
    /// Why the takedown should wait until its moderator has confirmed it.
    pub fn objection(&self) -> Option<String> {
        let named = self.shared_with.iter().map(|signer| {
            let trusted = if signer.trusted { " (trusted)" } else { "" };
            format!("{}{trusted}", signer.key)
        });
        (!self.shared_with.is_empty()).then(|| {
            format!(
                "several keys have signed this very record, and erasing it takes it from all of \
                 them for good, {} included. To stop an impostor, ban its key instead",
                named.collect::<Vec<_>>().join(", ")
            )
        })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BatchReply {
    /// One for each item, in order.
    pub results: Vec<BatchResult>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum BatchResult {
    Published { status: u16, replayed: bool, receipt: Entry },
    Refused { status: u16, problem: Problem },
}
