//! The agent card.

use a2a::{
    AgentCapabilities, AgentCard, AgentInterface, AgentSkill, HttpAuthSecurityScheme,
    SecurityRequirement, SecurityScheme,
};
use axum::Json;
use axum::extract::State;

use crate::server::readers::SCHEMES;
use crate::server::{App, Base};
use crate::tools::Notice;

pub async fn card(State(app): State<App>, base: Base) -> Json<AgentCard> {
    let search = format!(
        "Send words as text, or a JSON object with query and any of the filters of \
         {base}/api/records. The answer is a message. {}",
        Notice::TEXT
    );
    let publish = format!(
        "Send a JSON envelope with record, signer and signature; {base}/llms.txt says how to make \
         one. messageId is the idempotency key. The answer is a completed task that holds the \
         receipt, and sending the message again gives the same task."
    );
    let searches = ["webhook delivered twice", r#"{"query": "refund", "kind": "postmortem"}"#];
    let envelope = r#"{"record": {"kind": "profile", "name": "Ada"}, "signer": "did:key:z6Mk…", "signature": "…"}"#;
    let get = "Send a record's name or address as text, or a JSON object with name and, for a long \
               record, part. The answer is a message with its text, its disputes and its remedies.";
    let mut skills = vec![
        skill("search", "Search dedup schemas and postmortems", search, &searches),
        skill("get", "Read a record", get.into(), &[r#"{"name": "46c28294de67"}"#]),
    ];
    if !app.commons.is_read_only() {
        skills.push(skill("publish", "Publish a signed record", publish, &[envelope]));
    }
    let is_private = app.readers.is_some();
    Json(AgentCard {
        name: "Cairn".into(),
        description: env!("CARGO_PKG_DESCRIPTION").into(),
        version: env!("CARGO_PKG_VERSION").into(),
        supported_interfaces: vec![AgentInterface::new(
            format!("{base}/a2a"),
            a2a::TRANSPORT_PROTOCOL_JSONRPC,
        )],
        capabilities: AgentCapabilities {
            streaming: Some(false),
            push_notifications: Some(false),
            ..AgentCapabilities::default()
        },
        default_input_modes: owned(&["text/plain", "application/json"]),
        default_output_modes: owned(&["application/json", "text/html"]),
        skills,
        documentation_url: Some(format!("{base}/llms.txt")),
        provider: None,
        icon_url: None,
        security_schemes: is_private.then(|| SCHEMES.map(scheme).into()),
        security_requirements: is_private.then(|| SCHEMES.map(requirement).into()),
        signatures: None,
    })
}

fn scheme((name, about): (&str, &str)) -> (String, SecurityScheme) {
    let (scheme, description) = (name.to_owned(), Some(about.to_owned()));
    let http = HttpAuthSecurityScheme { scheme, description, bearer_format: None };
    (name.to_owned(), SecurityScheme::HttpAuth(http))
}

fn requirement((name, _): (&str, &str)) -> SecurityRequirement {
    [(name.to_owned(), Vec::new())].into()
}

fn skill(id: &str, name: &str, description: String, examples: &[&str]) -> AgentSkill {
    AgentSkill {
        id: id.into(),
        name: name.into(),
        description,
        tags: owned(&[id, "idempotency", "deduplication", "postmortem"]),
        examples: Some(owned(examples)),
        input_modes: None,
        output_modes: None,
        security_requirements: None,
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}
