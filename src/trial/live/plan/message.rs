//! Reads how a plan's messages are sent: `[message]`, and its `twin` and `later`.

use std::path::Path;

use hyper::Method;
use hyper::header::HeaderValue;

use super::file::{self, Scalar, Sending};
use super::model::{Request, Sender};
use super::{Scope, at, header, read_text, services};
use crate::trial::live::template::{self, Values, has_key};

impl file::Message {
    pub(super) fn sending(&self) -> Sending {
        let Self { request, headers, body, body_file, sign, ack, command, .. } = self.clone();
        Sending { request, headers, body, body_file, sign, ack, command }
    }
}

impl Sending {
    /// Takes what it does not say from `first`.
    fn or(self, first: Sending) -> Self {
        let request = self.request.clone().or(first.request);
        if self.command.is_some() || request.is_none() {
            return Self { command: self.command.or(first.command), ..self };
        }
        let is_get = |request: &String| {
            matches!(services::method_and_path(request), Ok((Some(Method::GET), _)))
        };
        let has_own_body =
            self.body.is_some() || self.body_file.is_some() || self.request.iter().any(is_get);
        let (body, body_file) =
            if has_own_body { (self.body, self.body_file) } else { (first.body, first.body_file) };
        let mut headers = first.headers;
        headers.retain(|name, _| !self.headers.keys().any(|own| own.eq_ignore_ascii_case(name)));
        headers.extend(self.headers);
        let (sign, ack) = (self.sign.or(first.sign), self.ack.or(first.ack));
        Self { request, headers, body, body_file, sign, ack, command: None }
    }
}

impl Scope {
    /// The twin or the later message, whose table is `key`.
    pub(super) fn second_sender(
        &self,
        key: &str,
        given: Sending,
        first: Sending,
        folder: &Path,
        listens: bool,
    ) -> Result<Sender, String> {
        let given = given.or(first.clone());
        if given == first {
            return Err(format!(
                "{key}: it is the same as [message]. Give what differs, such as its request or body"
            ));
        }
        match self.sender(key, given, folder, listens)? {
            Sender::Request(_) if !listens => {
                Err(format!("{key}: a request needs a worker.run that listens on {{{{port}}}}"))
            }
            Sender::Prepared => Err(format!("{key}: give a request or a command")),
            // A command that is the worker may get the key from worker.env.
            sender if listens && !sender.texts().into_iter().any(|text| has_key(text)) => {
                Err(format!(
                    "{key}: it is about the same thing as [message], so put {{{{key}}}}, {{{{uuid}}}} or {{{{number}}}} in it too"
                ))
            }
            sender => Ok(sender),
        }
    }

    pub(super) fn sender(
        &self,
        key: &str,
        given: Sending,
        folder: &Path,
        listens: bool,
    ) -> Result<Sender, String> {
        let known = ["key", "uuid", "number", "attempt", "port"];
        let known = &known[..4 + usize::from(listens)];
        let field = |name: &str| format!("{key}.{name}");
        let is_for_http = given.body.is_some() || given.body_file.is_some() || given.sign.is_some();
        let request = match (given.request, given.command) {
            (Some(request), None) => request.replace("{{ ", "{{").replace(" }}", "}}"),
            (None, _) if is_for_http || given.ack.is_some() || !given.headers.is_empty() => {
                return Err(format!(
                    "{key}: headers, body, sign and ack go with a request, not a command"
                ));
            }
            (None, Some(command)) => {
                return self
                    .check(&field("command"), &command, known)
                    .map(|()| Sender::Command(command));
            }
            (None, None) => return Ok(Sender::Prepared),
            (Some(_), Some(_)) => return Err(format!("{key}: give either a request or a command")),
        };
        let body = match (given.body, given.body_file) {
            (body, None) => body.unwrap_or_default(),
            (None, Some(file)) => read_text(&folder.join(file))
                .map_err(|error| format!("{key}.body_file: {error}"))?,
            _ => return Err(format!("{key}: give either a body or a body_file")),
        };
        self.check(&field("body"), &body, known)?;
        self.check(&field("request"), &request, known)?;
        let (method, path) = services::method_and_path(&request).map_err(at(&field("request")))?;
        let mut headers = Vec::new();
        for (name, Scalar(value)) in given.headers {
            let key = format!("{key}.headers.{name}");
            self.check(&key, &value, known)?;
            HeaderValue::try_from(Values::default().fill(&value))
                .map_err(|_| at(&key)("keep it on one line".into()))?;
            headers.push((header(&name).map_err(at(&key))?, value));
        }
        let sign = given.sign.map(|sign| {
            template::check(&sign.secret, &[])?;
            let secret = Values::default().fill(&sign.secret);
            sign.scheme.key(&secret).map(|_| (sign.scheme, secret))
        });
        Ok(Sender::Request(Request {
            method: method.unwrap_or(Method::POST),
            path: path.into(),
            headers,
            body,
            sign: sign.transpose().map_err(at(&field("sign")))?,
            ack: given.ack,
        }))
    }
}
