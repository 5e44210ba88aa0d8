//! What AWS's clients need of a stand-in. Most of them post everything to `/`, and each reads only
//! its own dialect.

use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::HttpRequest;

#[derive(Clone, Copy)]
pub enum Dialect {
    /// As SQS and DynamoDB speak.
    Json,
    /// A form, which is answered in XML, as SNS and SES speak.
    Query,
    S3,
}

fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

pub fn dialect(request: &HttpRequest) -> Option<Dialect> {
    let signature = header(request, AUTHORIZATION.as_str()).filter(|it| it.starts_with("AWS4-"))?;
    Some(match header(request, CONTENT_TYPE.as_str()) {
        _ if signature.contains("/s3/aws4_request") => Dialect::S3,
        Some(kind) if kind.starts_with("application/x-www-form-urlencoded") => Dialect::Query,
        _ => Dialect::Json,
    })
}

/// Such as `SendMessage`, if the path does not tell.
pub fn operation(request: &HttpRequest) -> Option<String> {
    let name = match dialect(request)? {
        Dialect::Json => header(request, "x-amz-target")?.rsplit('.').next()?.to_owned(),
        Dialect::Query => {
            url::form_urlencoded::parse(request.body()).find(|it| it.0 == "Action")?.1.into()
        }
        Dialect::S3 => return None,
    };
    name.chars().all(|it| it.is_ascii_alphanumeric()).then_some(name)
}

/// The plan's reply with what the client insists on, or the least that it accepts if there is none.
pub fn reply(request: &HttpRequest, planned: Option<String>, unique: &str) -> Option<String> {
    let operation = operation(request).unwrap_or_default();
    match dialect(request) {
        Some(Dialect::S3) => planned.or(Some(String::new())),
        Some(Dialect::Query) => planned.or(Some(format!(
            "<{operation}Response><{operation}Result><MessageId>{unique}</MessageId></{operation}Result></{operation}Response>"
        ))),
        Some(Dialect::Json) => with_receipts(request, &operation, planned.as_deref(), unique).or(planned),
        None => planned,
    }
}

/// SQS's clients compare a digest of each message that they sent.
fn with_receipts(
    request: &HttpRequest,
    operation: &str,
    planned: Option<&str>,
    unique: &str,
) -> Option<String> {
    let asked: Value = serde_json::from_slice(request.body()).ok()?;
    let receipt = |message: &Value| {
        let digest = hex::encode(Md5::digest(message["MessageBody"].as_str()?));
        Some(json!({"MessageId": unique, "MD5OfMessageBody": digest}))
    };
    let mut reply = match operation {
        "SendMessage" => receipt(&asked)?,
        "SendMessageBatch" => {
            let receipts = asked["Entries"].as_array()?.iter().filter_map(|entry| {
                let mut receipt = receipt(entry)?;
                receipt["Id"] = entry["Id"].clone();
                Some(receipt)
            });
            json!({"Successful": receipts.collect::<Vec<_>>(), "Failed": []})
        }
        _ => return None,
    };
    let planned: serde_json::Map<String, Value> =
        serde_json::from_str(planned.unwrap_or("{}")).ok()?;
    reply.as_object_mut()?.extend(planned);
    Some(reply.to_string())
}

/// An error's body, with a code that makes the client try again only if the real one would.
pub fn error(dialect: Dialect, status: StatusCode, message: &str) -> String {
    let code = match status {
        StatusCode::TOO_MANY_REQUESTS => "ThrottlingException",
        _ if status.is_server_error() => "ServiceUnavailable",
        _ => "AccessDenied",
    };
    let xml = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
    match dialect {
        Dialect::Json => json!({"__type": code, "message": message}).to_string(),
        Dialect::Query => format!("<ErrorResponse>{xml}</ErrorResponse>"),
        Dialect::S3 => xml,
    }
}
