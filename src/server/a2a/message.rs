//! `SendMessage`: what a message asks for is told from the shape of its part.

use a2a::{
    A2AError, Message, Part, PartContent, Role, SendMessageRequest, SendMessageResponse, error_code,
};
use serde_json::{Map, Value};

use super::{Call, Door, task, to_json};
use crate::tools::Search;
use crate::wire::{Code, Envelope, Problem};

enum Request {
    Search(Search),
    Publish(Vec<u8>),
}

pub async fn send(
    door: Door,
    SendMessageRequest { message, .. }: SendMessageRequest,
) -> Result<SendMessageResponse, A2AError> {
    let Message { message_id, context_id, task_id, parts, .. } = message;
    let context_id = context_id.filter(|id| !id.is_empty());
    if let Some(id) = task_id.filter(|id| !id.is_empty()) {
        task::find(&door, &id).await?;
        return Err(A2AError::unsupported_operation("That task is complete: leave taskId out."));
    }
    match understand(parts)? {
        Request::Search(search) => {
            let hits = Part::data(to_json(door.search(search).await?)?);
            let context_id = context_id.or_else(|| Some(a2a::new_context_id()));
            let reply = Message::new(Role::Agent, vec![hits.with_media_type("application/json")]);
            Ok(SendMessageResponse::Message(Message { context_id, ..reply }))
        }
        Request::Publish(json) => {
            let envelope = Envelope::parse(&json, Some(message_id.parse()?));
            let receipt = door.submit(envelope).await?;
            let mut task = task::of(&door, &receipt.entry);
            task.context_id = context_id.unwrap_or(task.context_id);
            Ok(SendMessageResponse::Task(task))
        }
    }
}

/// A part that holds JSON is the request, and prose beside it is passed over. Prose alone is
/// words to search for.
fn understand(parts: Vec<Part>) -> Result<Request, A2AError> {
    let (mut prose, mut documents) = (Vec::new(), Vec::new());
    for part in parts {
        match part.content {
            PartContent::Text(text) if !text.trim_start().starts_with('{') => prose.push(text),
            PartContent::Text(json) => documents.push(json.into_bytes()),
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
        (None, _) if !prose.is_empty() => Ok(Request::Search(Search::for_words(prose.join(" ")))),
        _ => Err(A2AError::invalid_params("Send words to search for, or one part that is JSON.")),
    }
}

fn holds_envelope(text: &str) -> bool {
    [r#""record""#, r#""signer""#, r#""signature""#].iter().all(|field| text.contains(field))
}

fn understand_json(json: Vec<u8>) -> Result<Request, Problem> {
    let neither = |error: serde_json::Error| {
        let shapes = "an envelope (record, signer, signature) nor a search (query and filters)";
        Problem::new(Code::Malformed, format!("The part is neither {shapes}: {error}."))
    };
    Call::check(&json)?;
    let object: Map<String, Value> = serde_json::from_slice(&json).map_err(neither)?;
    if object.contains_key("record") {
        return Ok(Request::Publish(json));
    }
    serde_json::from_value(object.into()).map(Request::Search).map_err(neither)
}
