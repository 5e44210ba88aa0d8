use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Code, Problem};
use crate::identity::{Identity, Key, Signature};
use crate::plumbing::spelled::spelled_as_string;
use crate::record::{Draft, MAX_DRAFT_BYTES, Record, without_mark};

/// A record and a signature that is claimed to cover it: what every door hands to the commons.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(with = "Submitted")]
#[non_exhaustive]
pub struct Envelope {
    pub record: Record,
    pub signer: Key,
    pub signature: Signature,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<IdempotencyKey>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
#[serde(deny_unknown_fields, expecting = "an object with record, signer and signature")]
struct Submitted {
    record: Draft,
    /// An Ed25519 public key, as a did:key or in 64 hex digits.
    signer: String,
    /// Over the record's canonical text, in base64.
    signature: String,
    /// An unguessable name for this request. Another record under the same one is refused.
    #[schemars(length(min = 1, max = 255))]
    idempotency_key: Option<String>,
}

impl Envelope {
    pub fn sign(record: Record, identity: &Identity) -> Self {
        let signature = identity.sign(record.as_bytes());
        Self { record, signer: identity.key(), signature, idempotency_key: None }
    }

    /// Reads a request's body and normalises its draft. `key` is an idempotency key that came
    /// beside the body, as a header does. The signature is not checked here.
    pub fn parse(json: &[u8], key: Option<IdempotencyKey>) -> Result<Self, Problem> {
        if json.len() > MAX_DRAFT_BYTES {
            return Err(Problem::too_large("The envelope", MAX_DRAFT_BYTES));
        }
        let malformed = |part: &str, error: &dyn fmt::Display| {
            Problem::new(Code::Malformed, format!("{part}: {error}."))
        };
        let given: Submitted = serde_json::from_slice(without_mark(json))
            .map_err(|error| malformed("The body is not an envelope", &error))?;
        let signer = given.signer.parse().map_err(|error| malformed("signer", &error))?;
        let signature = given.signature.parse().map_err(|error| malformed("signature", &error))?;
        let field = given.idempotency_key.map(|key| key.parse()).transpose()?;
        let idempotency_key = IdempotencyKey::agreed(field, key)?;
        Ok(Self { record: given.record.normalise()?, signer, signature, idempotency_key })
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("an envelope has only strings")
    }

    pub(crate) fn key_digest(&self) -> Option<KeyDigest> {
        let key = self.idempotency_key.as_ref()?;
        let mut hasher = blake3::Hasher::new_derive_key("cairn/1 idempotency key");
        hasher.update(self.signer.as_bytes()).update(key.0.as_bytes());
        Some(KeyDigest(*hasher.finalize().as_bytes()))
    }
}

/// A sender's own name for one request: 1 to 255 characters.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct IdempotencyKey(String);

impl IdempotencyKey {
    /// The key of a request that may carry one in its body, in a header, or in both.
    pub(crate) fn agreed(
        field: Option<Self>,
        header: Option<Self>,
    ) -> Result<Option<Self>, Problem> {
        match (field, header) {
            (Some(field), Some(header)) if field != header => {
                let detail = "Two different idempotency keys came with this request: send one.";
                Err(Problem::new(Code::Malformed, detail))
            }
            (field, header) => Ok(field.or(header)),
        }
    }

    /// Reads the header, which the draft standard quotes and most clients send bare.
    pub(crate) fn from_header(value: &[u8]) -> Result<Self, Problem> {
        let malformed = || {
            Problem::new(Code::Malformed, "Idempotency-Key must be bare text or one quoted string.")
        };
        let value = std::str::from_utf8(value).map_err(|_| malformed())?.trim();
        if !value.starts_with('"') {
            return value.parse();
        }
        // A Structured Field string is a JSON string with fewer escapes.
        serde_json::from_str::<String>(value).map_err(|_| malformed())?.parse()
    }
}

impl FromStr for IdempotencyKey {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if !(1..=255).contains(&text.chars().count()) {
            return Err(Problem::new(
                Code::Malformed,
                "An idempotency key has 1 to 255 characters.",
            ));
        }
        Ok(Self(text.to_owned()))
    }
}

/// A hash of a signer and an idempotency key: all that is stored of the key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct KeyDigest(pub [u8; 32]);

impl fmt::Display for KeyDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

spelled_as_string!(KeyDigest, |text| hex::FromHex::from_hex(text).map(KeyDigest), "^[0-9a-f]{64}$");
