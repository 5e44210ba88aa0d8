//! One method of one path, in OpenAPI's terms.

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::JSON;
use crate::wire::Code;

/// What any request may meet.
const EVERYWHERE: &[Code] =
    &[Code::Malformed, Code::ForeignHost, Code::TooLarge, Code::Internal, Code::Unavailable];

pub struct Operation {
    method: &'static str,
    path: &'static str,
    json: Json,
    parameters: Vec<Json>,
    refusals: Vec<Code>,
}

impl Operation {
    pub fn get(path: &'static str, id: &str, summary: &str) -> Self {
        let json = json!({"operationId": id, "summary": summary});
        Self { method: "get", path, json, parameters: Vec::new(), refusals: EVERYWHERE.to_vec() }
    }

    pub fn post(path: &'static str, id: &str, summary: &str) -> Self {
        Self { method: "post", ..Self::get(path, id, summary) }
            .refusals(&[Code::CrossSite, Code::TooSlow])
    }

    pub fn parameter(mut self, place: &str, name: &str, schema: Json) -> Self {
        let required = place == "path";
        self.parameters
            .push(json!({"in": place, "name": name, "required": required, "schema": schema}));
        self
    }

    pub fn takes(mut self, schema: Json) -> Self {
        self.json["requestBody"] = json!({"required": true, "content": {JSON: {"schema": schema}}});
        self
    }

    pub fn gives(mut self, media_type: &str, about: &str, schema: Json) -> Self {
        self.json["responses"]["200"] = response(media_type, about, &schema);
        self
    }

    pub fn gives_text(self, media_type: &str, about: &str) -> Self {
        self.gives(media_type, about, json!({"type": "string"}))
    }

    pub fn creates(mut self, receipt: Json) -> Self {
        let mut created = response(JSON, "The receipt. A repeat gets the same bytes.", &receipt);
        created["headers"] = json!({
            "Location": {"required": true, "schema": {"type": "string"}},
            "Idempotent-Replayed": {
                "description": "Sent if the entry was there before.",
                "schema": {"type": "string", "const": "true"},
            },
        });
        self.json["responses"]["201"] = created;
        self
    }

    pub fn refusals(mut self, codes: &[Code]) -> Self {
        self.refusals.retain(|code| !codes.contains(code));
        self.refusals.extend(codes);
        self
    }

    pub fn add_to(mut self, paths: &mut Json, problem: &Json) {
        self.refusals.sort_by_key(|code| code.status());
        for (status, codes) in &self.refusals.iter().chunk_by(|code| code.status()) {
            let causes = codes.map(|code| format!("`{}`: {}.", code.as_str(), code.title()));
            let mut refusal =
                response("application/problem+json", &causes.format(" ").to_string(), problem);
            if matches!(status, 429 | 503) {
                refusal["headers"]["Retry-After"] =
                    json!({"required": true, "schema": {"type": "integer"}});
            }
            self.json["responses"][status.to_string()] = refusal;
        }
        // These are sent before a request reaches any route, and have no body.
        for status in ["414", "431"] {
            self.json["responses"][status] =
                json!({"description": "The request's head is over 64 KiB."});
        }
        self.json["parameters"] = self.parameters.into();
        paths[self.path][self.method] = self.json;
    }
}

fn response(media_type: &str, about: &str, schema: &Json) -> Json {
    json!({"description": about, "content": {media_type: {"schema": schema}}})
}
