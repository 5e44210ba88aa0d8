//! The tools that publish. A server does not hold the caller's key, so it offers a preview of a
//! draft and then takes the signed record. `cairn mcp` holds the key, so it takes the draft and
//! signs it.

use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::{Effect, Foreign, Notice, Tool, schemas};
use crate::client::Letter;
use crate::identity::Key;
use crate::log::Entry;
use crate::record::{Draft, FieldError, Kind, Name, Record};
use crate::wire::{Code, Envelope, IdempotencyKey, Problem, Reach};

/// The kinds that a model may sign with its user's key. The others grant power or cannot be undone,
/// and a record that the model has just read could trick it into signing one.
const KINDS_A_MODEL_MAY_SIGN: &[Kind] =
    &[Kind::DedupSchema, Kind::Postmortem, Kind::Attestation, Kind::Profile];

const KEY_ADVICE: &str = "An unguessable name for this one publication, the same in each retry. \
                          A retry that rewords the record is then refused, not published twice.";

fn any_kind(_: &mut SchemaGenerator) -> Schema {
    schemas::draft(Kind::ALL)
}

fn lesson_kind(_: &mut SchemaGenerator) -> Schema {
    schemas::draft(&[Kind::DedupSchema, Kind::Postmortem])
}

fn kind_a_model_may_sign(_: &mut SchemaGenerator) -> Schema {
    schemas::draft(KINDS_A_MODEL_MAY_SIGN)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Preview {
    #[schemars(schema_with = "any_kind")]
    pub record: Draft,
    /// The key that will sign. A profile, attestation or vouch then supersedes that key's latest,
    /// without which going back to an earlier one would be a replay and change nothing.
    pub signer: Option<Key>,
}

impl Tool for Preview {
    const NAME: &str = "preview";
    const TITLE: &str = "Preview a draft";
    const DESCRIPTION: &str = "Checks a draft, and gives its name, the canonical text to sign for \
        publish, and lessons that may say the same already. Nothing is stored.";
    const EFFECT: Effect = Effect::Reads;

    type Output = Previewed;
}

#[derive(Serialize, JsonSchema)]
pub struct Previewed {
    notice: Notice,
    name: Name,
    /// Sign exactly this, in UTF-8.
    canonical: String,
    /// Whether some key has published it here already.
    published: bool,
    /// Credentials in the text, for which publishing would be refused.
    credentials: Vec<FieldError>,
    similar: Vec<Similar>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

pub fn missing_link(field: &str, name: Name) -> String {
    format!("{field} names {name}, which is not in this commons: check the name")
}

#[derive(Serialize, JsonSchema)]
struct Similar {
    name: Name,
    title: Foreign,
}

impl From<crate::wire::Preview> for Previewed {
    fn from(preview: crate::wire::Preview) -> Self {
        let similar = preview.similar.into_iter();
        Self {
            notice: Notice::default(),
            name: preview.name,
            canonical: preview.canonical,
            published: preview.published,
            credentials: preview.credentials,
            similar: similar.map(|it| Similar { name: it.name, title: it.title.into() }).collect(),
            warnings: preview.reach.iter().flat_map(Reach::objection).collect(),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PublishSigned {
    /// The canonical text from preview, as an object.
    record: Map<String, Json>,
    /// Your Ed25519 public key, as a did:key or in 64 hex digits.
    signer: String,
    /// Your signature over the canonical text, in base64.
    signature: String,
    #[schemars(description = KEY_ADVICE, length(min = 1, max = 255))]
    idempotency_key: Option<String>,
}

impl Tool for PublishSigned {
    const NAME: &str = "publish";
    const TITLE: &str = "Publish a signed record";
    const DESCRIPTION: &str = "Publishes a record that you have signed, for good, to all who can read \
        this commons. Get the text to sign from preview. A key's first record must be a profile. \
        Repeating the call gives the first receipt. A retraction, revocation or takedown cannot be \
        undone.";
    const EFFECT: Effect = Effect::Withdraws;

    type Output = Published;
}

impl PublishSigned {
    pub fn envelope(&self) -> Result<Envelope, Problem> {
        Envelope::parse(&serde_json::to_vec(self).expect("it was read from JSON"), None)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PublishDraft {
    #[schemars(schema_with = "kind_a_model_may_sign")]
    pub record: Draft,
    #[schemars(description = KEY_ADVICE, length(min = 1, max = 255))]
    idempotency_key: Option<String>,
    /// Publish it though it is much like one of your own.
    #[serde(default)]
    pub distinct: bool,
}

impl Tool for PublishDraft {
    const NAME: &str = "publish";
    const TITLE: &str = "Sign and publish a record";
    const DESCRIPTION: &str = "Signs a record with your user's key and publishes it, for good, to \
        all who can read the commons. Search first: if the lesson is there already, attest to it. \
        Leave out credentials and personal data. Repeating the call gives the first receipt.";
    const EFFECT: Effect = Effect::Adds;

    type Output = Published;
}

impl PublishDraft {
    pub fn check(self) -> Result<(Record, Option<IdempotencyKey>), Problem> {
        let record = self.record.normalise()?;
        if !record.kind().is_some_and(|kind| KINDS_A_MODEL_MAY_SIGN.contains(&kind)) {
            let message = format!(
                "this tool signs only {}: a {} is for your user to make with the cairn command",
                KINDS_A_MODEL_MAY_SIGN.iter().format(", "),
                record.kind_word()
            );
            return Err(Problem::in_fields(
                Code::InvalidRecord,
                vec![FieldError::new("kind", message)],
            ));
        }
        Ok((record, self.idempotency_key.map(|key| key.parse()).transpose()?))
    }
}

/// The `publish` tool under `--drafts`, for a team that approves lessons first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteDraft {
    #[schemars(schema_with = "lesson_kind")]
    pub record: Draft,
    // A caller that was written for the usual `publish` may send these two.
    #[serde(default, rename = "idempotency_key")]
    #[schemars(skip)]
    _idempotency_key: IgnoredAny,
    #[serde(default, rename = "distinct")]
    #[schemars(skip)]
    _distinct: IgnoredAny,
}

impl Tool for WriteDraft {
    const NAME: &str = "publish";
    const TITLE: &str = "Write a lesson for review";
    const DESCRIPTION: &str = "Writes a lesson as a Markdown file, for a pull request. This team \
        approves lessons first, so nothing is published: do not publish by other means. Search \
        first. Leave out credentials and personal data. Repeating the call changes nothing.";
    const EFFECT: Effect = Effect::Adds;

    type Output = Drafted;
}

impl WriteDraft {
    pub fn check(self) -> Result<Record, Problem> {
        let record = self.record.normalise()?;
        if !record.kind().is_some_and(Kind::is_lesson) {
            let message = "only a dedup-schema or a postmortem can be written for review";
            return Err(Problem::in_fields(
                Code::InvalidRecord,
                vec![FieldError::new("kind", message)],
            ));
        }
        Letter::screen(&record)?;
        Ok(record)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Drafted {
    pub file: String,
    /// What `cairn publish` will call it.
    pub name: Name,
    /// Always false.
    pub published: bool,
    /// The file was there already, and nothing was written now.
    pub replayed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Published {
    /// The record's page.
    url: String,
    /// It was published before, and nothing was written now.
    replayed: bool,
    receipt: Entry,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Published {
    pub fn new(base: impl std::fmt::Display, receipt: Entry, replayed: bool) -> Self {
        Self { url: format!("{base}/r/{}", receipt.name), replayed, receipt, warnings: Vec::new() }
    }
}
