use cairn::identity::{Identity, Key};
use cairn::log::Entry;
use cairn::record::{Draft, Name, Record};
use serde_json::{Value, json};

use super::{Http, Reply, eventually};

/// Someone with a key. One name always gives one key.
#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub identity: Identity,
}

impl Agent {
    pub fn new(name: &str) -> Self {
        let identity = Identity::from_seed(*blake3::hash(name.as_bytes()).as_bytes());
        Self { name: name.to_owned(), identity }
    }

    /// An agent that has published its profile.
    #[track_caller]
    pub fn declared(name: &str, server: &Http) -> Self {
        let agent = Self::new(name);
        agent.publish(server, &agent.profile());
        agent
    }

    pub fn key(&self) -> Key {
        self.identity.key()
    }

    pub fn did(&self) -> String {
        self.key().to_string()
    }

    pub fn profile(&self) -> Value {
        json!({"kind": "profile", "name": self.name})
    }

    pub fn sign(&self, text: &str) -> String {
        self.identity.sign(text.as_bytes()).to_string()
    }

    /// The draft as it is, and a signature over its canonical text.
    #[track_caller]
    pub fn envelope(&self, draft: &Value) -> Value {
        json!({"record": draft, "signer": self.did(), "signature": self.sign(&canonical(draft))})
    }

    /// Signs and posts a draft, whatever comes of it.
    #[track_caller]
    pub fn send(&self, server: &Http, draft: &Value) -> Reply {
        server.post_json("/api/records", &self.envelope(draft))
    }

    /// Signs and posts a draft that must be accepted.
    #[track_caller]
    pub fn publish(&self, server: &Http, draft: &Value) -> Entry {
        self.send(server, draft).receipt()
    }

    /// Publishes as a client should: again, for as long as the answer is 503.
    #[track_caller]
    pub fn insist(&self, server: &Http, draft: &Value) -> Reply {
        let mut reply = None;
        eventually("a publish is answered", || {
            reply.insert(self.send(server, draft)).status != 503
        });
        reply.unwrap().expect(201)
    }

    /// Signs and posts a draft that must get this problem and leave no entry.
    #[track_caller]
    pub fn refused(&self, server: &Http, draft: &Value, status: u16, code: &str) -> Reply {
        server.storing_nothing(|| self.send(server, draft)).problem(status, code)
    }

    /// Publishes many drafts, in order and in batches.
    #[track_caller]
    pub fn publish_all(&self, server: &Http, drafts: impl IntoIterator<Item = Value>) {
        let envelopes: Vec<_> = drafts.into_iter().map(|draft| self.envelope(&draft)).collect();
        publish_envelopes(server, &envelopes);
    }
}

/// Each must be accepted.
#[track_caller]
pub fn publish_envelopes(server: &Http, envelopes: &[Value]) {
    for items in envelopes.chunks(cairn::wire::MAX_BATCH_ITEMS) {
        let reply = server.post_json("/api/batch", &json!({"items": items})).expect(200).json();
        for result in reply["results"].as_array().unwrap() {
            assert_eq!(result["status"], 201, "{result}");
        }
    }
}

pub fn postmortem(title: &str) -> Value {
    json!({"kind": "postmortem", "title": title, "body": "A retry ran the job again."})
}

pub fn schema(title: &str) -> Value {
    json!({"kind": "dedup-schema", "title": title, "key": "order id"})
}

/// The draft with more fields, or other values in them.
pub fn with(mut draft: Value, fields: Value) -> Value {
    draft.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    draft
}

pub fn attestation(subject: Name, verdict: &str) -> Value {
    json!({"kind": "attestation", "subject": subject, "verdict": verdict})
}

pub fn retraction(subject: Name) -> Value {
    json!({"kind": "retraction", "subject": subject})
}

pub fn revocation(subject: &Agent) -> Value {
    json!({"kind": "revocation", "subject": subject.key()})
}

pub fn vouch(commons: &Http, subject: &Agent) -> Value {
    json!({"kind": "vouch", "subject": subject.key(), "commons": commons.log_key().key()})
}

pub fn takedown(commons: &Http, subject: Name) -> Value {
    let commons = commons.log_key().key();
    json!({"kind": "takedown", "subject": subject, "commons": commons, "reason": "personal-data"})
}

/// Shaped like a GitHub token. Put together here so that no scanner takes this file for a leak.
pub fn made_up_token() -> String {
    format!("ghp_{}", "Q7".repeat(18))
}

#[track_caller]
pub fn record(draft: &Value) -> Record {
    serde_json::from_value::<Draft>(draft.clone()).unwrap().normalise().unwrap()
}

#[track_caller]
pub fn canonical(draft: &Value) -> String {
    record(draft).as_str().to_owned()
}

#[track_caller]
pub fn name_of(draft: &Value) -> String {
    record(draft).name().to_string()
}
