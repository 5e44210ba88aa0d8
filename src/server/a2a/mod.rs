//! A2A 1.0 over JSON-RPC. Nothing is stored for it: a task is an entry of the log, so it is the
//! same task after a resend, after a restart and on every mirror.

mod card;
mod message;
mod task;

use a2a::{A2AError, JsonRpcId, JsonRpcRequest, JsonRpcResponse, TypedDetail, error_code, methods};
use axum::extract::State;
use axum::http::HeaderMap;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::tools::Door;
use super::{App, Base, Call};
use crate::commons::Address;
use crate::wire::{Code, Problem};

pub fn routes() -> Router<App> {
    Router::new().route("/a2a", post(answer)).route("/.well-known/agent-card.json", get(card::card))
}

async fn answer(
    State(app): State<App>,
    from: Address,
    base: Base,
    headers: HeaderMap,
    Call(body): Call,
) -> Json<JsonRpcResponse> {
    let (id, outcome) = match read(&body) {
        Ok(request) => {
            (request.id.clone(), dispatch(Door::new(&app, from, &base), &headers, request).await)
        }
        Err(error) => (JsonRpcId::Null, Err(error)),
    };
    Json(match outcome {
        Ok(result) => JsonRpcResponse::success(id, result),
        Err(error) => JsonRpcResponse::error(id, error.into()),
    })
}

fn read(body: &[u8]) -> Result<JsonRpcRequest, A2AError> {
    let json: Value = serde_json::from_slice(body)
        .map_err(|error| A2AError::parse_error(format!("The body is not JSON: {error}.")))?;
    let request = Some(json).filter(|json| json["jsonrpc"] == "2.0");
    request.and_then(|json| serde_json::from_value(json).ok()).ok_or_else(|| {
        A2AError::invalid_request(r#"Send one object with "jsonrpc": "2.0", an id and a method."#)
    })
}

async fn dispatch(
    door: Door,
    headers: &HeaderMap,
    JsonRpcRequest { method, params, .. }: JsonRpcRequest,
) -> Result<Value, A2AError> {
    check_version(headers, &method)?;
    match method.as_str() {
        methods::SEND_MESSAGE => to_json(message::send(door, parameters(params)?).await?),
        methods::GET_TASK => {
            let a2a::GetTaskRequest { id, .. } = parameters(params)?;
            to_json(task::find(&door, &id).await?)
        }
        methods::LIST_TASKS => {
            let wanted = parameters(params.or_else(|| Some(serde_json::json!({}))))?;
            to_json(task::list(&door, wanted).await?)
        }
        methods::CANCEL_TASK => {
            let a2a::CancelTaskRequest { id, .. } = parameters(params)?;
            Err(A2AError::task_not_cancelable(&task::find(&door, &id).await?.id))
        }
        methods::CREATE_PUSH_CONFIG
        | methods::GET_PUSH_CONFIG
        | methods::LIST_PUSH_CONFIGS
        | methods::DELETE_PUSH_CONFIG => Err(A2AError::push_notification_not_supported()),
        other if methods::is_valid(other) => Err(A2AError::unsupported_operation(
            "Every task is complete when SendMessage answers, and there is no extended card.",
        )),
        _ => Err(A2AError::new(
            error_code::METHOD_NOT_FOUND,
            "Call SendMessage, GetTask or ListTasks.",
        )),
    }
}

/// No header means 0.3, but a method that only 1.0 has can mean nothing else. Those of 0.3 have a
/// slash in them.
fn check_version(headers: &HeaderMap, method: &str) -> Result<(), A2AError> {
    let is_served = match headers.get(a2a::SVC_PARAM_VERSION).map(|version| version.as_bytes()) {
        None | Some(b"") => !method.contains('/'),
        Some(version) => version == b"1.0" || version.starts_with(b"1.0."),
    };
    let advice = "This agent speaks A2A 1.0: send A2A-Version: 1.0, and call SendMessage.";
    if is_served { Ok(()) } else { Err(A2AError::new(error_code::VERSION_NOT_SUPPORTED, advice)) }
}

fn parameters<T: DeserializeOwned>(params: Option<Value>) -> Result<T, Problem> {
    serde_json::from_value(params.unwrap_or_default())
        .map_err(|error| Problem::new(Code::Malformed, format!("params: {error}.")))
}

fn to_json(value: impl Serialize) -> Result<Value, A2AError> {
    serde_json::to_value(value).map_err(|error| A2AError::internal(error.to_string()))
}

/// A refusal makes no entry, and so no task. The problem goes whole into the error's data.
impl From<Problem> for A2AError {
    fn from(problem: Problem) -> Self {
        let code = if problem.is_temporary() {
            error_code::INTERNAL_ERROR
        } else {
            error_code::INVALID_PARAMS
        };
        let fields = serde_json::to_value(&problem).and_then(serde_json::from_value);
        Self::new(code, problem.to_string())
            .with_details(fields.map(TypedDetail::from_struct).into_iter().collect())
    }
}
