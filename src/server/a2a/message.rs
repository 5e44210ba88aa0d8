//! `SendMessage`: what a message asks for is told from the shape of its part.

use a2a::{
    A2AError, Message, Part, PartContent, Role, SendMessageConfiguration, SendMessageRequest,
    SendMessageResponse, error_code,
};
use serde_json::{Map, Value};

use super::{task, to_json};
use crate::record::Name;
use crate::server::Call;
use crate::server::tools::Door;
use crate::tools::{Get, Search};
use crate::wire::{Code, Envelope, Problem};

const JSON: &str = "application/json";

enum Request {
    Search(Search),
    Get(Get),
    Publish(Vec<u8>),
}

pub async fn send(
    door: Door,
    SendMessageRequest { message, configuration, .. }: SendMessageRequest,
) -> Result<SendMessageResponse, A2AError> {
    let Message { message_id, context_id, task_id, parts, .. } = message;
    let context_id = context_id.filter(|id| !id.is_empty());
    if let Some(id) = task_id.filter(|id| !id.is_empty()) {
        task::find(&door, &id).await?;
        return Err(A2AError::unsupported_operation("That task is complete: leave taskId out."));
    }
    configuration.map_or(Ok(()), check_configuration)?;
    let reply = |data: Value| {
        let context_id = context_id.clone().or_else(|| Some(a2a::new_context_id()));
        let reply = Message::new(Role::Agent, vec![Part::data(data).with_media_type(JSON)]);
        Ok(SendMessageResponse::Message(Message { context_id, ..reply }))
    };
    match understand(parts)? {
        Request::Search(search) => reply(to_json(door.search(search).await?)?),
        Request::Get(get) => reply(to_json(door.get(get).await?)?),
        Request::Publish(json) => {
            let envelope = Envelope::parse(&json, Some(message_id.parse()?));
            let receipt = door.submit(envelope).await?;
            let mut task = task::of(&door, &receipt.entry);
            task.context_id = context_id.unwrap_or(task.context_id);
            Ok(SendMessageResponse::Task(task))
        }
    }
}

fn check_configuration(wanted: SendMessageConfiguration) -> Result<(), A2AError> {
    if wanted.task_push_notification_config.is_some() {
        return Err(A2AError::push_notification_not_supported());
    }
    let accepted = wanted.accepted_output_modes.unwrap_or_default();
    // Hosts that ask for text are content with JSON in it.
    if accepted.is_empty() || accepted.iter().any(|mode| mode.ends_with('*') || is_textual(mode)) {
        return Ok(());
    }
    Err(A2AError::new(error_code::CONTENT_TYPE_NOT_SUPPORTED, "This agent answers only in JSON."))
}

fn is_textual(media_type: &str) -> bool {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    essence.is_empty() || essence.starts_with("text") || essence.ends_with("json")
}

/// Text that starts like JSON may just as well be an error that someone has pasted.
fn is_a_request(text: &str) -> bool {
    let has = |key: &str| text.contains(&format!("\"{key}\""));
    let fits = || match understand_json(text.into()) {
        Ok(Request::Search(_)) => true,
        Ok(Request::Get(Get { name, .. })) => {
            Name::from_reference(&name).is_ok() || name.bytes().all(|it| it.is_ascii_hexdigit())
        }
        Ok(Request::Publish(_)) => has("signer") || has("signature"),
        // A publish that was cut short must not be answered as a search.
        Err(_) => {
            text.trim_start_matches(['{', ' ', '\n']).starts_with("\"record\"")
                || holds_envelope(text)
        }
    };
    text.trim_start().starts_with('{') && (has("kind") && has("title") || fits())
}

/// A part that holds JSON is the request, and prose beside it is passed over. Prose alone is a
/// record's name, or words to search for.
fn understand(parts: Vec<Part>) -> Result<Request, A2AError> {
    let (mut prose, mut documents) = (Vec::new(), Vec::new());
    for part in parts {
        if !part.media_type.as_deref().is_none_or(is_textual) {
            let advice = "This agent reads only text/plain and application/json.";
            return Err(A2AError::new(error_code::CONTENT_TYPE_NOT_SUPPORTED, advice));
        }
        match part.content {
            PartContent::Text(json) if is_a_request(&json) => documents.push(json.into_bytes()),
            // Its quotation marks are not those of a phrase to search for.
            PartContent::Text(pasted) if pasted.trim_start().starts_with('{') => {
                prose.push(pasted.replace('"', " "));
            }
            PartContent::Text(text) => prose.push(text),
            PartContent::Raw(json) => documents.push(json),
            PartContent::Data(json) => documents.push(json.to_string().into_bytes()),
            PartContent::Url(_) => {
                let advice = "This agent fetches nothing: put the content in the message.";
                return Err(A2AError::new(error_code::CONTENT_TYPE_NOT_SUPPORTED, advice));
            }
        }
    }
    match (documents.pop(), documents.is_empty()) {
        (Some(json), true) => Ok(understand_json(json)?),
        // Search results in answer to this would read as success.
        (None, _) if prose.iter().any(|text| holds_envelope(text)) => {
            Err(A2AError::invalid_params(
                "Put the envelope in a part of its own, with no prose or code fence around it.",
            ))
        }
        (None, _) if !prose.is_empty() => Ok(match prose.join(" ") {
            name if Name::from_reference(&name).is_ok() => Request::Get(Get { name, part: None }),
            words => Request::Search(Search::for_words(&words)),
        }),
        _ => Err(A2AError::invalid_params("Send words to search for, or one part that is JSON.")),
    }
}

fn holds_envelope(text: &str) -> bool {
    [r#""record""#, r#""signer""#, r#""signature""#].iter().all(|field| text.contains(field))
}

fn understand_json(json: Vec<u8>) -> Result<Request, Problem> {
    let neither = |error: serde_json::Error| {
        let shapes =
            "an envelope (record, signer, signature), a search (query, filters) nor a name";
        Problem::new(Code::Malformed, format!("The part is neither {shapes}: {error}."))
    };
    Call::check(&json)?;
    let object: Map<String, Value> = serde_json::from_slice(&json).map_err(neither)?;
    if object.contains_key("record") {
        return Ok(Request::Publish(json));
    }
    if object.contains_key("name") {
        return serde_json::from_value(object.into()).map(Request::Get).map_err(neither);
    }
    serde_json::from_value(object.into()).map(Request::Search).map_err(neither)
}
